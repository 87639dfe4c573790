"""Writing content streams."""

import pikepdf
from pikepdf import Stream

from fastexec.pdf._worker.reading.inventory import Content
from fastexec.pdf._worker.reading.objects import Obj


def replace_instructions(pdf: pikepdf.Pdf, content: Content, instructions: list[Obj]) -> None:
    """An instruction is one that was parsed, or a pair of operands and an operator's name."""
    data = pikepdf.unparse_content_stream(instructions)
    if isinstance(content.owner, Stream):
        content.owner.write(data)
    else:
        content.owner.Contents = Stream(pdf, data)


def operator_of(instruction: Obj) -> str:
    """In damaged content it may be any bytes, which str() would refuse."""
    return str(instruction.operator.unparse().decode("latin-1"))


def operands(*numbers: float) -> str:
    return " ".join(f"{number:.4f}" for number in numbers)


def set_color(components: list[float], *, stroke: bool) -> str:
    """An instruction, or nothing if that is not a colour."""
    operator = {1: "g", 3: "rg", 4: "k"}.get(len(components))
    return f"{operands(*components)} {operator.upper() if stroke else operator}" if operator else ""

"""Name templates, such as {name}/page-{page:04}."""

import re
import string
from typing import Any

DEFAULT = "{name}/page-{page:04}"

# Other specs could give two documents, or two pages, the same text.
_PAGE_SPEC = r"(0|[0_ -]?>)?\d{0,2}d?"
_NAME_SPEC = r"([^/.{}]?[<>^])?\d{0,3}s?"


def check(value: Any) -> str | None:
    """None stands for the default."""
    if not isinstance(value, str):
        raise TypeError(f"a template is text, not {type(value).__name__}")
    shape = ""  # with a letter for each name, and a digit for each page number
    fields = set()
    for text, field, spec, conversion in string.Formatter().parse(value):
        shape += text
        if field is None:
            continue
        if field not in ("name", "stem", "page"):
            raise ValueError(f"{{{field}}} is not one of {{name}}, {{stem}} and {{page}}")
        if conversion or not re.fullmatch(
            _PAGE_SPEC if field == "page" else _NAME_SPEC, spec or ""
        ):
            raise ValueError(f"the format of {{{field}}} must only pad it, as in {{page:04}}")
        shape += "\0" if field == "page" else "\1"
        fields.add(field)
    if "page" not in fields or fields == {"page"}:
        raise ValueError(f"pages would collide: {value!r} needs {{page}}, and {{name}} or {{stem}}")
    if re.search(r"\x00\d*\x01|\x01\d*\x00", shape):
        raise ValueError(f"pages could collide: in {value!r}, put - or / between name and page")
    if not value.isprintable() or {"", ".", ".."} & set(shape.split("/")):
        raise ValueError(f"{value!r} is not a plain path below the output folder")
    if re.search(r"\.(png|jpe?g|webp|tiff?|ppm)$", value, re.IGNORECASE):
        raise ValueError(f"leave the extension out of {value!r}: each file gets its own")
    return None if value == DEFAULT else value


def ends_with_a_name(template: str) -> bool:
    return list(string.Formatter().parse(template))[-1][1] in ("name", "stem")


def with_name(template: str, name: str, stem: str) -> str:
    """The template for one document, in which only {page} is left."""
    values = {"name": name, "stem": stem}
    pattern = ""
    for text, field, spec, _ in string.Formatter().parse(template):
        text += format(values[field], spec or "") if field in values else ""
        pattern += text.replace("{", "{{").replace("}", "}}")
        pattern += f"{{page:{spec}}}" if field == "page" else ""
    return pattern

"""A page's text."""

import re

from fastexec.pdf._worker.drawing.pdfium import LoadedPage, View
from fastexec.pdf._worker.fonts.scripts import mirror

_BROKEN_WORD = "\x02"  # PDFium's stand-in for a hyphen and the line break after it
RIGHT_TO_LEFT = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_CLOSING = ")]}"
_BRACKET = re.compile(r"[()\[\]{}]")


def read_text(page: LoadedPage, view: View | None) -> str:
    """The text inside the view, or else the page, in the order in which the page has it."""
    text = page.text(view)
    return with_brackets_righted(text.replace("\r\n", "\n").replace(_BROKEN_WORD, "-\n"))


def with_brackets_righted(text: str) -> str:
    """In right-to-left text, some writers store a bracket's look and others its meaning.

    PDFium mirrors both kinds. A line shows which it has by whether it closes before it opens,
    and one that does not show goes by the rest of the page.
    """
    if not re.search(RIGHT_TO_LEFT, text):
        return text
    lines = text.split("\n")
    verdicts = {
        n: _backwardness(line) for n, line in enumerate(lines) if re.search(RIGHT_TO_LEFT, line)
    }
    overall = sum(verdicts.values())
    for number, verdict in verdicts.items():
        if (verdict or overall) > 0:
            lines[number] = _BRACKET.sub(lambda bracket: mirror(bracket[0]), lines[number])
    return "\n".join(lines)


def _backwardness(line: str) -> int:
    """1 if its outermost brackets face away from each other, -1 if they face in, and else 0."""
    brackets = _BRACKET.findall(line)
    return ((brackets[0] in _CLOSING) - (brackets[-1] in _CLOSING)) if brackets else 0

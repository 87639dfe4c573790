"""A page's text."""

import contextlib
import re

from fastexec.pdf._storage.sources import Contents
from fastexec.pdf._worker.drawing.pdfium import LoadedPage, LoadedPdf
from fastexec.pdf._worker.fonts.scripts import mirror

_BROKEN_WORD = "\x02"  # PDFium's stand-in for a hyphen and the line break after it
_RIGHT_TO_LEFT = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_CLOSING = ")]}"
_BRACKET = re.compile(r"[()\[\]{}]")


def read_text(page: LoadedPage) -> str:
    """The text inside the page's visible box, in the order in which the page has it."""
    text = page.text()
    return _with_brackets_righted(text.replace("\r\n", "\n").replace(_BROKEN_WORD, "-\n"))


def read_texts(document: bytes) -> list[str]:
    """That of each page of a copy that the mender has made."""
    with contextlib.closing(LoadedPdf(Contents(None, document), b"")) as loaded:
        pages = map(loaded.load_page, range(1, loaded.page_count + 1))
        return ["" if page is None else read_text(page) for page in pages]


def _with_brackets_righted(text: str) -> str:
    """In right-to-left text, some writers store a bracket's look and others its meaning.

    PDFium mirrors both kinds. A line shows which it has by whether it closes before it opens,
    and one that does not show goes by the rest of the page.
    """
    if not re.search(_RIGHT_TO_LEFT, text):
        return text
    lines = text.split("\n")
    verdicts = {
        n: _backwardness(line) for n, line in enumerate(lines) if re.search(_RIGHT_TO_LEFT, line)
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

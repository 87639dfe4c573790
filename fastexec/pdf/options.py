"""What to render and how. Each option is defined and checked here, once."""

import math
import re
from typing import NamedTuple

# Word processors and phones turn a typed hyphen into a dash.
_RANGE = re.compile(r"(\d+)?\s*(?:([-\u2010-\u2015\u2212])\s*(\d+)?)?")


class PageSelection(NamedTuple):
    """Page numbers, from 1, as sorted spans that do not overlap. A span's end may be infinite."""

    spans: tuple[tuple[int, float], ...] = ((1, math.inf),)

    @classmethod
    def parse(cls, text: str) -> "PageSelection":
        """Read a selection such as `1-3,7,10-`."""
        spans: list[tuple[int, float]] = []
        for first, last in sorted(_parse_span(part) for part in text.split(",") if part.strip()):
            if spans and first <= spans[-1][1]:
                spans[-1] = (spans[-1][0], max(spans[-1][1], last))
            else:
                spans.append((first, last))
        if not spans:
            raise ValueError("no pages are named; write them as in 1-3,7,10-")
        return cls(tuple(spans))

    def within(self, page_count: int) -> list[range]:
        """The selected pages of a document this long."""
        return [
            range(first, int(min(last, page_count)) + 1)
            for first, last in self.spans
            if first <= page_count
        ]


def _parse_span(text: str) -> tuple[int, float]:
    text = text.strip()
    match = _RANGE.fullmatch(text)
    if match is None or match[1] is None:
        raise ValueError(f"{text!r} is not a page or a range; write them as in 1-3,7,10-")
    first = int(match[1])
    last = first if match[2] is None else math.inf if match[3] is None else int(match[3])
    if first < 1:
        raise ValueError("pages are numbered from 1")
    if last < first:
        raise ValueError(f"the range {text} runs backwards")
    return first, last


class Appearance(NamedTuple):
    """The options that decide an image's bytes."""

    dpi: float = 150.0
    draft: bool = False


class Options(NamedTuple):
    appearance: Appearance = Appearance()
    pages: PageSelection = PageSelection()
    passwords: tuple[str, ...] = ()
    timeout: float = 60.0

    def __repr__(self) -> str:  # passwords stay out of logs and tracebacks
        return f"Options({self.appearance}, {self.pages}, timeout={self.timeout})"

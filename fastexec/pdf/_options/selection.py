"""Which pages of a document are wanted."""

import math
import operator
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

# Word processors and phones turn a typed hyphen into a dash.
_RANGE = re.compile(r"(\d+)\s*(?:([-\u2010-\u2015\u2212])\s*(\d+)?)?")
_HINT = "write them as in 1-3,7,10-"


class PageSelection(NamedTuple):
    """Page numbers, from 1, as sorted spans that do not touch. A span's end may be infinite."""

    spans: tuple[tuple[int, float], ...] = ((1, math.inf),)

    @classmethod
    def of(cls, pages: Any) -> PageSelection:
        """From a page number, several of them, or text such as `1-3,7,10-`."""
        spans: Iterable[tuple[int, float]]
        if isinstance(pages, PageSelection):
            return pages
        if isinstance(pages, str):
            spans = [_parse_span(part.strip()) for part in re.split("[,;]", pages) if part.strip()]
        elif isinstance(pages, range) and pages.step == 1 and pages:
            spans = [(pages[0], pages[-1])]
        else:
            numbers = map(operator.index, pages if isinstance(pages, Iterable) else [pages])
            spans = ((number, number) for number in numbers)
        merged = _merge(spans)
        if not merged:
            raise ValueError(f"no pages are named; {_HINT}")
        if merged[0][0] < 1:
            raise ValueError("pages are numbered from 1")
        return cls(merged)

    def within(self, page_count: int) -> Iterator[int]:
        """The selected pages of a document this long, in order."""
        for first, last in self.spans:
            yield from range(first, int(min(last, page_count)) + 1)

    def __str__(self) -> str:
        return ",".join(
            str(first) if first == last else f"{first}-{'' if last == math.inf else last}"
            for first, last in self.spans
        )


def _parse_span(text: str) -> tuple[int, float]:
    match = _RANGE.fullmatch(text)
    if match is None:
        raise ValueError(f"{text!r} is not a page or a range; {_HINT}")
    first = int(match[1])
    last = first if match[2] is None else math.inf if match[3] is None else int(match[3])
    if last < first:
        raise ValueError(f"the range {text} runs backwards")
    return first, last


def _merge(spans: Iterable[tuple[int, float]]) -> tuple[tuple[int, float], ...]:
    merged: list[tuple[int, float]] = []
    for first, last in sorted(spans):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(merged[-1][1], last))
        else:
            merged.append((first, last))
    return tuple(merged)

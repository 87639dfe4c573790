"""Which step comes next in a batch. It does no I/O and holds no lock.

Opening a document and loading its fonts is work that each worker repeats. So a worker stays
with its document, then takes a new one, and only when none is left helps with another's.
"""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fastexec.pdf.sources import Source


class Document:
    """A source, and its selected pages that nobody has started."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.remaining = 0
        self.pages: Iterator[int] = iter(())
        self.strikes = 0  # timeouts and crashes in a row


class Step(NamedTuple):
    document: Document
    page: int | None
    """None for the first step, which counts the pages."""


class Plan:
    def __init__(self, sources: Iterable[Source]) -> None:
        self._unopened = deque(sources)
        self._unfinished: set[Document] = set()
        self._source_count = len(self._unopened)
        self._counted_sources = 0
        self._counted_pages = 0

    def next_step(self, current: Document | None) -> Step | None:
        """Take the best step for a worker that has `current` open, if any step can start now."""
        if current is None or not current.remaining:
            if self._unopened:
                return Step(Document(self._unopened.popleft()), None)
            if not self._unfinished:
                return None
            current = max(self._unfinished, key=lambda document: document.remaining)
        current.remaining -= 1
        if not current.remaining:
            self._unfinished.remove(current)
        return Step(current, next(current.pages))

    def add_pages(self, document: Document, pages: list[range]) -> None:
        """Note the outcome of a document's first step. A failed one has no pages."""
        document.pages = itertools.chain(*pages)
        document.remaining = sum(map(len, pages))
        if document.remaining:
            self._unfinished.add(document)
        self._counted_sources += 1
        self._counted_pages += document.remaining

    def abandon(self, document: Document) -> int:
        """Drop its remaining pages, and return how many they were."""
        dropped, document.remaining = document.remaining, 0
        self._unfinished.discard(document)
        self._counted_pages -= dropped
        return dropped

    def expected_pages(self) -> int:
        """The size of the batch, taking unopened sources to be like the opened ones."""
        return self._counted_pages * self._source_count // max(self._counted_sources, 1)

"""Which pages make up the next chunk of a batch. It does no I/O.

Opening a document and loading its fonts is work that each worker repeats. So the oldest
documents are kept supplied, each enough for one worker. A new one is opened only when they are,
and only when none is left do workers help with another's.
"""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fastexec import Task
from fastexec.pdf._backends import ChunkPolicy
from fastexec.pdf._batch.multipage import PageSpool
from fastexec.pdf._batch.resume import ClaimedPages
from fastexec.pdf._failures import FailureCount
from fastexec.pdf._storage.discovery import NamedSource
from fastexec.pdf._storage.sources import Identity, Source
from fastexec.pdf.results import Record

_FIRST_GUESS = 0.02  # seconds a page
_WEIGHT_OF_LATEST = 0.2

_document_numbers = itertools.count()


class OpenDocument:
    """One version of a source that has work left."""

    def __init__(self, named: NamedSource, identity: Identity) -> None:
        self.named = named
        self.identity = identity
        self.version = identity.version
        self.source = named.source.at(self.version)
        self.reviewed: list[Record | int] = []  # by the page count that an earlier run found
        self.fetching: Task[Source] | None = None
        self.claimed: ClaimedPages | None = None
        self.started: set[int] = set()  # the pages to remove if the source changes
        self.spool: PageSpool | None = None  # of a multi-page file, until a page fails
        self.has_changed = False
        self.is_given_up = False  # its multi-page file has lost a page, so the rest are of no use
        self.pages: deque[int | None] = deque()  # not handed out; None stands for counting them
        self.is_waiting = False  # whether it is in the plan's heap
        self.chunks_under_way = 0
        self.failures = FailureCount()
        self.seconds_per_page: float | None = None
        self._number = next(_document_numbers)

    def __lt__(self, other: OpenDocument) -> bool:
        return self._number < other._number

    def has_room(self, limit: float) -> bool:
        """Whether it has pages left, and fewer chunks than that under way."""
        if self.failures.in_a_row:  # so that no page is queued behind the failure that ends it
            limit = min(limit, self.failures.tries_left)
        return bool(self.pages) and self.chunks_under_way < limit


class PlannedPage(NamedTuple):
    document: OpenDocument
    page: int | None


class Plan:
    def __init__(self, open_next: Callable[[], OpenDocument | None]) -> None:
        self._open_next = open_next
        self._has_opened_all = False
        self._waiting: list[OpenDocument] = []  # a heap of those that may have room, oldest first
        self.documents: dict[OpenDocument, None] = {}  # an ordered set
        self._seconds_per_page = _FIRST_GUESS

    def take(self, policy: ChunkPolicy) -> list[PlannedPage]:
        """The pages of one chunk, or none if there is nothing to start now."""
        if self._oldest_with_room(policy) is None:
            self._open_documents(policy.openings)
        budget = self._budget(policy)
        if self._oldest_with_room(policy) is None:
            helpable = [document for document in self.documents if document.has_room(math.inf)]
            longest = max(helpable, key=self._seconds_left_each, default=None)
            return [] if longest is None else self._take_from(longest, budget)
        chunk: list[PlannedPage] = []
        while budget > 0 and (document := self._oldest_with_room(policy)) is not None:
            taken = self._take_from(document, budget)
            budget -= sum(self._cost(planned, policy) for planned in taken)
            chunk += taken
        return chunk

    def settle(self, chunk: Sequence[PlannedPage], done: range) -> list[OpenDocument]:
        """A chunk has ended, with the pages at those places done. Return the finished documents."""
        for document, page in reversed([*chunk[: done.start], *chunk[done.stop :]]):
            document.pages.appendleft(page)
        ended = []
        for document in dict.fromkeys(planned.document for planned in chunk):
            document.chunks_under_way -= 1
            if document.has_changed or document.is_given_up:
                document.pages.clear()
            if document.pages and document.failures.tries_left:
                self._let_wait(document)
            elif document.chunks_under_way == 0:
                del self.documents[document]
                ended.append(document)
        return ended

    def seconds_for(self, pages: int) -> float:
        return pages * self._seconds_per_page

    def note_duration(self, document: OpenDocument, seconds: float) -> None:
        self._seconds_per_page += _WEIGHT_OF_LATEST * (seconds - self._seconds_per_page)
        earlier = document.seconds_per_page or seconds
        document.seconds_per_page = earlier + _WEIGHT_OF_LATEST * (seconds - earlier)

    def _oldest_with_room(self, policy: ChunkPolicy) -> OpenDocument | None:
        while self._waiting and not self._waiting[0].has_room(policy.chunks_per_document):
            heapq.heappop(self._waiting).is_waiting = False
        return self._waiting[0] if self._waiting else None

    def _let_wait(self, document: OpenDocument) -> None:
        if not document.is_waiting:
            document.is_waiting = True
            heapq.heappush(self._waiting, document)

    def _open_documents(self, count: int) -> None:
        for _ in range(count):
            document = self._open_next()
            self._has_opened_all = document is None
            if document is None:
                return
            self.documents[document] = None
            self._let_wait(document)

    def _budget(self, policy: ChunkPolicy) -> float:
        """Chunks shrink towards the end, so that all workers finish together."""
        seconds = policy.seconds
        if self._has_opened_all:
            share = sum(map(self._seconds_left, self.documents)) / (2 * policy.chunks)
            seconds = min(max(share, policy.least_seconds), seconds)
        return seconds

    def _take_from(self, document: OpenDocument, budget: float) -> list[PlannedPage]:
        count = min(math.ceil(budget / self._page_seconds(document)), len(document.pages))
        count = 1 if document.failures.in_a_row else count
        document.chunks_under_way += 1
        return [PlannedPage(document, document.pages.popleft()) for _ in range(count)]

    def _cost(self, planned: PlannedPage, policy: ChunkPolicy) -> float:
        if planned.page is None:
            return policy.seconds / policy.openings
        return self._page_seconds(planned.document)

    def _page_seconds(self, document: OpenDocument) -> float:
        return max(document.seconds_per_page or self._seconds_per_page, 1e-3)

    def _seconds_left(self, document: OpenDocument) -> float:
        return len(document.pages) * self._page_seconds(document)

    def _seconds_left_each(self, document: OpenDocument) -> float:
        return self._seconds_left(document) / (document.chunks_under_way + 1)

"""Pages on their way to object storage, while the workers draw the next."""

from collections import deque
from collections.abc import Callable, Iterator

import fastexec
from fastexec import CancellationToken, Task
from fastexec.pdf._batch.plan import OpenDocument
from fastexec.pdf._protocol import UnwrittenPage, WritePage
from fastexec.pdf._storage.transfers import start_transfer
from fastexec.pdf._urls import CONNECTIONS
from fastexec.pdf._writing import write_page
from fastexec.pdf.results import Record

_MOST_BYTES = 32 << 20


class Uploads:
    def __init__(self, wake: Callable[[], object], give_up: CancellationToken) -> None:
        self._wake = wake
        self._give_up = give_up
        self._under_way: dict[Task[Record], tuple[OpenDocument, int]] = {}  # with its size
        self._finished: deque[Task[Record]] = deque()
        self._bytes = 0

    def __bool__(self) -> bool:
        return bool(self._under_way)

    @property
    def is_full(self) -> bool:
        return len(self._under_way) >= CONNECTIONS or self._bytes >= _MOST_BYTES

    def start(self, document: OpenDocument, request: WritePage, page: UnwrittenPage) -> None:
        size = sum(len(piece) for pieces in page.contents.values() for piece in pieces)
        task = start_transfer(write_page, request, page, token=self._give_up, reply=self._on_done)
        self._under_way[task] = document, size
        self._bytes += size

    def take_finished(self, *, wait: bool = False) -> Iterator[tuple[OpenDocument, Task[Record]]]:
        if wait:
            fastexec.wait(self._under_way)
            self._finished += self._under_way
        while self._finished:
            if (entry := self._under_way.pop(task := self._finished.popleft(), None)) is not None:
                self._bytes -= entry[1]
                yield entry[0], task

    def _on_done(self, task: Task[Record]) -> None:
        self._finished.append(task)
        self._wake()

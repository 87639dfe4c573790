"""Pages in memory, drawn a few ahead of their reader."""

import contextlib
import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import TracebackType
from typing import Any, Self, cast
lazy import asyncio

import fastexec
from fastexec import (
    CancellationToken,
    CancellationTokenSourceEx,
    ExecutorShutdown,
    OperationCancelled,
    Priority,
    QueueFull,
    Task,
)
from fastexec.pdf._backends import ROOM_INTERVAL, Backend
from fastexec.pdf._failures import NOT_TRIED, FailureCount
from fastexec.pdf._options import Options
from fastexec.pdf._protocol import CountPages, DrawPage, PageCount, Request
from fastexec.pdf._storage.sources import Source
from fastexec.pdf.errors import RenderError
from fastexec.pdf.results import Page

_NOT_READY, _ENDED = object(), object()


class _Document:
    """One source on its way through a stream."""

    def __init__(self, key: object, source: Source | RenderError) -> None:
        self.key = key
        self.source = source
        self.opening: Task[Any] | None = None  # which counts its pages
        self.first_failure: RenderError | None = None  # of the page that was to count them
        self.numbers: Iterator[int] | None = None  # those yet to be submitted, once it is counted
        self.pages: deque[Task[Page] | RenderError] = deque()
        self.is_submitted = False
        self.failures = FailureCount()


class PageStream[Item]:
    """An iterator of pages, for `for` or `async for`. Closing or dropping it cancels the rest.

    It takes sources, and submits pages, only while it is being read. So a slow reader holds them
    back. It is also a context manager, of either kind, which closes it.
    """

    def __init__(
        self,
        backend: Backend,
        sources: Iterable[tuple[object, Source | RenderError]],
        options: Options,
        priority: Priority,
        token: CancellationToken | None,
        *,
        is_batch: bool,
        ordered: bool = True,
    ) -> None:
        """A batch yields its errors, and looks further ahead. Any other raises them."""
        backend.check_open()
        self._process = os.getpid()
        self._stop = CancellationTokenSourceEx(*([] if token is None else [token]))
        self._backend = backend
        self._sources: Iterator[tuple[object, Source | RenderError]] | None = iter(sources)
        self._last_error: Exception | None = None  # raised after the pages before it
        self._options = options
        self._priority = priority
        self._is_batch = is_batch
        self._is_ordered = ordered
        self._documents: list[_Document] = []
        self._is_queue_full = self._is_closed = False
        self._advancing = threading.RLock()
        self._waker = _Waker()
        self._on_close: list[Callable[[], object]] = []

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Item:
        with self._closing_on_error():
            while (item := self._advance()) is _NOT_READY:
                with fastexec.blocking():
                    self._waker.event.wait(self._longest_wait())
        if item is _ENDED:
            raise StopIteration
        return cast(Item, item)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Item:
        loop = asyncio.get_running_loop()
        woken = asyncio.Event()
        self._waker.loops.add(wake := lambda: loop.call_soon_threadsafe(woken.set))
        try:
            while (item := self._advance()) is _NOT_READY:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(self._longest_wait()):
                        await woken.wait()
                woken.clear()
        except Exception:  # a read that is cancelled, as by a timeout, has lost nothing
            self.close()
            raise
        finally:
            self._waker.loops.discard(wake)
        if item is _ENDED:
            raise StopAsyncIteration
        return cast(Item, item)

    def close(self) -> None:
        """Cancel the pages that have not been read. Any thread may call this."""
        self._is_closed, self._last_error = True, None
        self._stop.cancel()
        self._waker(None)
        self._sources, self._documents = None, []  # with no lock, as a reader may be in `sources`
        while self._on_close:
            self._on_close.pop()()

    async def aclose(self) -> None:
        """Like close()."""
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        exc_type: type[BaseException] | None,
        exc_value: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_on_close"):  # or it was given bad arguments
            self.close()

    def _then_call(self, callback: Callable[[], object]) -> Self:
        self._on_close.append(callback)
        return self

    @contextlib.contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    def _longest_wait(self) -> float | None:
        return ROOM_INTERVAL if self._is_queue_full else None

    def _advance(self) -> object:
        """The next item, if one is ready. It never waits for a worker."""
        if self._process != os.getpid() and self._documents:
            raise RuntimeError(
                "this stream is being read by the process that this one was forked from"
            )
        with self._advancing:
            self._process = os.getpid()
            self._waker.event.clear()
            try:
                item = _ENDED if self._is_closed else self._next_item()
            except OperationCancelled:
                if not self._is_closed:
                    raise
            if self._is_closed or item is _ENDED:
                error = None if self._is_closed else self._last_error
                self.close()
                if error is not None:
                    raise error
                return _ENDED
        if isinstance(item, RenderError) and not self._is_batch:
            raise item
        return item

    def _next_item(self) -> object:
        self._stop.token.throw_if_cancelled()
        self._submit_more()
        if (item := self._take_item()) is not _NOT_READY:
            self._submit_more()  # so that the workers are busy while the reader is
        return (
            _ENDED if item is _NOT_READY and not self._documents and self._sources is None else item
        )

    # Going out

    def _submit_more(self) -> None:
        """Earlier documents come first, and later ones get the room that is left."""
        window = (4 if self._is_batch else 2) * self._backend.count_workers()
        documents = self._documents  # which close() may replace at any moment
        ahead, total = 0, sum(map(_load_of, documents))
        self._is_queue_full = False
        try:
            for index in itertools.count():
                if index == len(documents):
                    if max(ahead, total) >= window or not self._take_source(documents):
                        break
                    total += 1
                self._open(document := documents[index])
                # A document may have turned out long after those behind it took their room.
                while not document.is_submitted and document.numbers is not None:
                    if ahead + len(document.pages) >= window or (ahead and total >= 2 * window):
                        break
                    total += self._submit_page(document)
                ahead += _load_of(document)
        except QueueFull:
            self._is_queue_full = True
        except ExecutorShutdown as error:  # the pages that were submitted before it are drawn
            self._sources, self._last_error = None, error
            for document in documents[index:]:
                document.is_submitted = True
            del documents[index + 1 :]
        documents[:] = [each for each in documents if each.pages or not each.is_submitted]

    def _take_source(self, documents: list[_Document]) -> bool:
        try:
            keyed = None if (sources := self._sources) is None else next(sources, None)
        except Exception as error:
            keyed, self._last_error = None, error
        if keyed is None:
            self._sources = None
            return False
        documents.append(_Document(*keyed))
        return True

    def _open(self, document: _Document) -> None:
        """Take it as far toward knowing its pages as can be done without waiting."""
        source, opening = document.source, document.opening
        if document.numbers is not None or document.is_submitted:
            return
        if isinstance(source, RenderError):
            _end_with(document, source)
        elif opening is None:
            # Among many small files, a separate request for the count would cost as much again.
            if self._is_batch and document.first_failure is None:
                first = self._options.document.pages.spans[0][0]
                document.opening = self._submit(DrawPage(source, self._options, first))
            else:
                document.opening = self._submit(CountPages(source, self._options))
        elif opening.done():
            self._note_opening(document, source, opening)

    def _note_opening(self, document: _Document, source: Source, opening: Task[Any]) -> None:
        document.opening = None
        if isinstance(outcome := _outcome_of(opening), RenderError):
            if not self._is_batch or document.first_failure is not None:
                _end_with(document, outcome)
            else:  # the count will show whether that is the page's failure or the document's
                document.first_failure = outcome
                self._open(document)
            return
        count, version = outcome[:2] if isinstance(outcome, PageCount) else outcome._count
        try:
            self._options.check_pages(source.name, count)
        except RenderError as error:
            _end_with(document, error)
            return
        document.source = source.at(version)
        document.numbers = self._options.document.pages.within(count)
        if self._is_batch:
            next(document.numbers)
            document.pages.append(document.first_failure or opening)

    def _submit_page(self, document: _Document) -> bool:
        assert document.numbers is not None
        assert not isinstance(document.source, RenderError)
        if (number := next(document.numbers, None)) is None:
            document.is_submitted = True
        elif not document.failures.tries_left:
            document.pages.append(RenderError(document.source.name, number, NOT_TRIED))
        else:
            try:
                document.pages.append(
                    self._submit(DrawPage(document.source, self._options, number))
                )
            except QueueFull:
                document.numbers = itertools.chain([number], document.numbers)
                raise
        return number is not None

    def _submit(self, request: Request[Any]) -> Task[Any]:
        return self._backend.submit(request, self._priority, self._stop.token, self._waker)

    # Coming back

    def _take_item(self) -> object:
        for document in self._documents[:1] if self._is_ordered else self._documents:
            for entry in itertools.islice(document.pages, 1 if self._is_ordered else None):
                if isinstance(entry, RenderError) or entry.done():
                    document.pages.remove(entry)
                    return _labelled(document, _outcome_of(entry))
        return _NOT_READY


class _Waker:
    """The tasks' reply. It does not refer to its stream, so that dropping the stream closes it."""

    def __init__(self) -> None:
        self.event = fastexec.Event()
        self.loops: set[Callable[[], object]] = set()  # a way to wake each reader that awaits

    def __call__(self, task: object) -> None:
        self.event.set()
        for wake in list(self.loops):
            with contextlib.suppress(RuntimeError):  # the loop has closed
                wake()


def _load_of(document: _Document) -> int:
    return len(document.pages) + (document.numbers is None and not document.is_submitted)


def _end_with(document: _Document, error: RenderError) -> None:
    document.pages.append(error)
    document.is_submitted = True


def _outcome_of(entry: Task[Any] | RenderError) -> Any:
    """Its result, or its RenderError. Any other error is raised."""
    error = entry if isinstance(entry, RenderError) else entry.exception()
    return error if isinstance(error, RenderError) else cast(Task[Any], entry).result()


def _labelled(document: _Document, outcome: Page | RenderError) -> Page | RenderError:
    document.failures.note(outcome)
    if isinstance(outcome, RenderError):
        return type(outcome)(document.key, outcome.page, outcome.cause)
    for page in (outcome, *outcome.variants.values()):
        page.source = document.key
    return outcome

"""A running map(): which items to take, how to chunk them, and what to yield next."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

from fastexec._core.engine import (
    CancellationToken,
    CancellationTokenSourceEx,
    ItemIterator,
    Signal,
    Task,
    blocking,
    has_no_spare,
    run_item,
    run_items,
    take_items,
)
from fastexec._core.errors import OperationCancelled, QueueFull
from fastexec._core.values import CancelReason

_QUICK = 100e-6  # seconds an item
_PROOF = 16  # quick items in a row, before any are chunked
_CHUNK_SECONDS = 2e-3
_LONGEST_CHUNK_SECONDS = 5e-3  # after which it gives back its other items
_LARGEST_CHUNK = 16384
_ITEMS_PER_WORKER, _CHUNKS_PER_WORKER = 4, 2  # under way by default. Items vary more in length.
_ROOM_INTERVAL = 0.05  # how late a cancellation is noticed while the queue is full

type Call = tuple[Callable[..., Any], tuple[object, ...]]


class Ran(NamedTuple):
    """What became of the first few of a chunk's items."""

    results: list[Any]
    errors: dict[int, BaseException]
    """By position."""
    seconds: float


class ChunkRunner:
    """How items become a task, and its outcome their results. This one is for threads."""

    def __init__(self, worker: Callable[..., object], stops_at_error: bool) -> None:
        self._worker = worker
        self._stops_at_error = stops_at_error

    def call_for_one(self, item: object) -> Call:
        """It returns the result and its seconds, or raises."""
        return run_item, (self._worker, item)

    def call_for_many(self, items: list[object], seconds: float) -> Call:
        return run_items, (self._worker, items, self._stops_at_error, seconds)

    def outcome_of_many(self, task: Task[Any], count: int) -> Ran:
        return Ran(*task.result())


class Plan(NamedTuple):
    submit: Callable[..., Task[Any]]
    """Called with a body, `args`, `reply`, `token` and `queue_timeout`."""
    runner: ChunkRunner
    workers: int
    ordered: bool
    window: int | None
    chunksize: int | None
    return_exceptions: bool


class _Chunk:
    __slots__ = ("items", "seconds_to_submit", "task")

    def __init__(self, items: list[object]) -> None:
        self.items = items
        self.task: Task[Any] | None = None
        self.seconds_to_submit = 0.0  # on processes that is pickling, which shows large items


class _Arrivals:
    """The tasks that have ended. It is apart from the iterator, so that they do not keep that."""

    def __init__(self, are_kept: bool) -> None:
        self.tasks: deque[Task[Any]] = deque(maxlen=None if are_kept else 0)
        self.signal = Signal()

    def add(self, task: Task[Any]) -> None:
        self.tasks.append(task)
        self.signal.set()


class MapIterator[T](ItemIterator[T]):
    """The results of a map(), for `for` or `async for`. Closing or dropping it cancels the rest."""

    def __init__(
        self, plan: Plan, items: Iterable[object], token: CancellationToken | None
    ) -> None:
        self._stop = CancellationTokenSourceEx(*([] if token is None else [token]))
        self._plan = plan
        self._source: Iterator[object] | None = iter(items)
        self._chunks: deque[_Chunk] = deque()  # in order, if it is ordered
        self._unsent: deque[_Chunk] = deque()
        self._sent: dict[Task[Any], _Chunk] = {}
        self._arrivals = _Arrivals(are_kept=not plan.ordered)
        self._taken = 0  # items that have not been yielded
        self._quick_in_a_row = 0
        self._is_source_slow = False
        self._size = plan.chunksize or 1
        self._error: BaseException | None = None  # to raise after the results that are held
        self._error_of_source: Exception | None = None
        self._is_closed = False
        self._refilling = threading.RLock()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        import asyncio  # slow to import

        try:
            while not self._holds_items():  # on a thread, since taking an item may block
                if not await asyncio.to_thread(self._try_refill):
                    raise StopAsyncIteration
        except asyncio.CancelledError:
            self.close()
            raise
        return next(self)

    def close(self) -> None:
        """Cancel the items that are under way, and yield no more. Any thread may call it."""
        self._is_closed = True
        self._hold([])
        self._stop.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def __del__(self) -> None:
        if getattr(self, "_sent", None):
            self._stop.cancel()

    def _refill(self) -> None:
        if not self._try_refill():
            raise StopIteration

    def _try_refill(self) -> bool:
        """Return False at the end."""
        if not self._refilling.acquire(blocking=False):
            with blocking():  # the other reader may be waiting for this worker's slot
                self._refilling.acquire()
        try:
            has_results = self._holds_items() or (not self._is_closed and self._hold_next_results())
            if has_results and not self._is_closed:
                return True
        except BaseException as error:
            was_closed = self._is_closed
            self._end()
            if isinstance(error, StopIteration | StopAsyncIteration):  # it would end a loop unseen
                raise RuntimeError(f"map()'s worker raised {type(error).__name__}") from error
            if not (was_closed and isinstance(error, OperationCancelled)):
                raise
            return False
        else:
            self._end()
            return False
        finally:
            self._refilling.release()

    def _end(self) -> None:
        self.close()
        self._source = self._error = self._error_of_source = None
        for chunks in (self._chunks, self._unsent, self._sent, self._arrivals.tasks):
            chunks.clear()

    def _hold_next_results(self) -> bool:
        if self._error is not None:
            raise self._error
        self._send_more()
        if not self._taken:
            if self._error_of_source is not None:
                raise self._error_of_source
            return False
        chunk = self._await_chunk()
        ran = self._outcome_of(chunk)
        self._taken -= len(ran.results)
        self._adapt(ran, chunk)
        self._put_back(chunk.items[len(ran.results) :], one_by_one=not ran.results)
        self._hold(self._results_in(ran))
        if self._error is None and len(ran.results) < len(chunk.items):
            self._error = _cancellation_of(chunk)
        return True

    # Going out

    def _send_more(self) -> None:
        plan = self._plan
        each = _ITEMS_PER_WORKER if self._size == 1 else _CHUNKS_PER_WORKER
        most_chunks = each * plan.workers if plan.window is None else math.inf
        while self._unsent or (len(self._sent) < most_chunks and self._take_chunk()):
            self._stop.token.throw_if_cancelled()
            if not self._send(self._unsent[0]):
                if self._chunks[0].task if plan.ordered else self._sent:
                    return
                for task in self._sent:  # they hold the room, and may need this thread to run
                    task.wait_for()
                continue
            self._unsent.popleft()
            if self._is_source_slow and self._has_result():  # which should not wait for more items
                return
        self._stop.token.throw_if_cancelled()

    def _take_chunk(self) -> bool:
        window = math.inf if self._plan.window is None else self._plan.window
        count = int(min(self._size, window - self._taken))
        if self._source is None or count < 1:
            return False
        items: list[object] = []
        began, seconds = time.monotonic(), math.inf if self._plan.chunksize else _CHUNK_SECONDS
        try:
            if not take_items(self._source, count, seconds, items):
                self._source = None
        except Exception as error:
            self._source, self._error_of_source = None, error
        self._is_source_slow = time.monotonic() - began > _CHUNK_SECONDS
        if items:
            self._taken += len(items)
            self._unsent.append(chunk := _Chunk(items))
            if self._plan.ordered:
                self._chunks.append(chunk)
        return bool(items)

    def _send(self, chunk: _Chunk) -> bool:
        """Return False if the queue is full."""
        plan = self._plan
        if len(chunk.items) == 1:
            body, args = plan.runner.call_for_one(chunk.items[0])
        else:
            seconds = math.inf if plan.chunksize else _LONGEST_CHUNK_SECONDS
            body, args = plan.runner.call_for_many(chunk.items, seconds)
        began = time.monotonic()
        try:
            chunk.task = plan.submit(
                body,
                self._arrivals.add,
                args=args,
                token=self._stop.token,
                queue_timeout=_ROOM_INTERVAL if self._has_nothing_under_way() else 0,
            )
        except QueueFull:
            return False
        chunk.seconds_to_submit = time.monotonic() - began
        self._sent[chunk.task] = chunk
        return True

    def _put_back(self, items: list[object], one_by_one: bool) -> None:
        size = 1 if one_by_one else self._size
        chunks = [_Chunk(items[start : start + size]) for start in range(0, len(items), size)]
        self._unsent.extendleft(reversed(chunks))
        if self._plan.ordered:
            self._chunks.extendleft(reversed(chunks))

    # Coming back

    def _has_nothing_under_way(self) -> bool:
        return not self._has_result() and all(task.done() for task in self._sent)

    def _has_result(self) -> bool:
        if not self._plan.ordered:
            return bool(self._arrivals.tasks)
        task = self._chunks[0].task if self._chunks else None
        return task is not None and task.done()

    def _await_chunk(self) -> _Chunk:
        if self._plan.ordered:
            task = self._chunks.popleft().task
            assert task is not None
            task.wait_for()
        else:
            while not self._arrivals.tasks:
                # A worker that has no spare must run one itself. In a forked child, this raises.
                next(iter(self._sent)).wait_for(None if has_no_spare() else 0)
                self._arrivals.signal.wait()
            task = self._arrivals.tasks.popleft()
        return self._sent.pop(task)

    def _outcome_of(self, chunk: _Chunk) -> Ran:
        assert chunk.task is not None
        if len(chunk.items) > 1:
            return self._plan.runner.outcome_of_many(chunk.task, len(chunk.items))
        try:
            error = chunk.task.exception()
        except OperationCancelled as cancellation:
            error = cancellation
        if error is not None:
            return Ran([None], {0: error}, math.inf)
        result, seconds = chunk.task.result()
        return Ran([result], {}, seconds)

    def _results_in(self, ran: Ran) -> list[Any]:
        for position, error in ran.errors.items():
            if not (self._plan.return_exceptions and self._is_the_items_own(error)):
                self._error = error
                self._stop.cancel()
                return ran.results[:position]
            ran.results[position] = error
        return ran.results

    def _is_the_items_own(self, error: BaseException) -> bool:
        if isinstance(error, OperationCancelled):
            return error.reason is CancelReason.TIMEOUT and not self._stop.token.is_cancelled
        return isinstance(error, Exception)

    def _adapt(self, ran: Ran, chunk: _Chunk) -> None:
        """Chunks grow with the results that have been read, so that read-ahead does too."""
        if self._plan.chunksize or not ran.results:
            return
        each = ran.seconds / len(ran.results)
        if len(chunk.items) > 1:
            each += chunk.seconds_to_submit / len(chunk.items)
        self._quick_in_a_row = (self._quick_in_a_row + len(ran.results)) * (each < _QUICK)
        limits = [self._quick_in_a_row * 2, _CHUNK_SECONDS / max(each, 1e-9), _LARGEST_CHUNK]
        if self._plan.window is not None:
            limits.append(self._plan.window / (2 * self._plan.workers))
        self._size = max(int(min(limits)), 1) if self._quick_in_a_row >= _PROOF else 1


def _cancellation_of(chunk: _Chunk) -> OperationCancelled | None:
    """A chunk that is signalled ends early, and yet succeeds."""
    assert chunk.task is not None
    snapshot = chunk.task.snapshot()
    reason, message = snapshot.cancellation_reason, snapshot.cancellation_message
    return None if reason is None else OperationCancelled(reason, message or "")

"""wait() and as_completed() that pump replies. They take any mix of futures."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ALL_COMPLETED, FIRST_COMPLETED, FIRST_EXCEPTION, Future
from typing import Any

from fastexec._compat import DoneAndNotDoneFutures
from fastexec._core.engine import (
    FinishedFutures,
    Task,
    add_waiter,
    deadline_after,
    is_announced,
    remove_waiter,
)


class _Completions[F: Future[Any]]:
    """Hands over futures as they finish."""

    def __init__(self, futures: Iterable[F]) -> None:
        self.pending = dict.fromkeys(futures)
        self._waiter = FinishedFutures()
        self._finished: deque[F] = self._waiter.futures
        self._watched: set[F] = set()

    def start(self) -> None:
        for future in self.pending:
            if not _is_done(future) and add_waiter(future, self._waiter):
                self._watched.add(future)
            else:
                self._finished.append(future)

    def stop(self) -> None:
        while self._watched:
            remove_waiter(self._watched.pop(), self._waiter)

    def take(self, deadline: float) -> F | None:
        """The next future to finish, or None if the deadline passes first."""
        while not self._finished:
            if not self._waiter.signal.wait(deadline):
                return None
        future = self._finished.popleft()
        del self.pending[future]
        if future in self._watched:
            self._watched.remove(future)
            remove_waiter(future, self._waiter)
        return future


def wait[T](
    fs: Iterable[Future[T]], timeout: float | None = None, return_when: str = ALL_COMPLETED
) -> DoneAndNotDoneFutures[T]:
    """concurrent.futures.wait(), but on the main thread it pumps replies meanwhile.

    Args:
        fs: Any mix of tasks and standard futures.
        timeout: The most seconds to wait, or None for no limit.
        return_when: ALL_COMPLETED, FIRST_COMPLETED or FIRST_EXCEPTION.

    Returns:
        The sets `done` and `not_done`, as a named tuple.

    Raises:
        ValueError: `return_when` is none of those.
    """
    if return_when not in (ALL_COMPLETED, FIRST_COMPLETED, FIRST_EXCEPTION):
        raise ValueError(f"Invalid return condition: {return_when!r}")
    deadline = deadline_after(timeout)
    futures = set(fs)
    completions = _Completions(futures)
    try:
        completions.start()
        while completions.pending and (future := completions.take(deadline)) is not None:
            if return_when == FIRST_COMPLETED or (
                return_when == FIRST_EXCEPTION and _has_failed(future)
            ):
                break
    finally:
        completions.stop()
    not_done = {future for future in completions.pending if not _is_done(future)}
    return DoneAndNotDoneFutures(futures - not_done, not_done)


def as_completed[F: Future[Any]](fs: Iterable[F], timeout: float | None = None) -> Iterator[F]:
    """concurrent.futures.as_completed(), but on the main thread it pumps replies meanwhile.

    It yields each of `fs` as it finishes. The iterator raises TimeoutError if some are unfinished
    `timeout` seconds after this call.
    """
    return _each_completed(_Completions(fs), deadline_after(timeout))


def _each_completed[F: Future[Any]](completions: _Completions[F], deadline: float) -> Iterator[F]:
    total = len(completions.pending)

    def take() -> F:  # so that this frame never holds a future that it has handed over
        future = completions.take(deadline)
        if future is None:
            raise TimeoutError(f"{len(completions.pending)} (of {total}) futures unfinished")
        return future

    try:
        completions.start()
        while completions.pending:
            yield take()
    finally:
        completions.stop()


def _has_failed(future: Future[Any]) -> bool:
    return not future.cancelled() and future.exception() is not None


def _is_done(future: Future[Any]) -> bool:
    return future.done() if type(future) is Task else is_announced(future)

"""What the thread and process adapters share."""

import contextlib
import itertools
import logging
import math
import os
import time
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from fastexec._core.engine import StandardFace, deadline_after
from fastexec._executor import SchedulerControls

T = TypeVar("T")


class Adapter(SchedulerControls, StandardFace):
    _max_workers: int

    def map(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
    ) -> Iterator[T]:
        """Like the built-in map(), with the calls made concurrently.

        Every call is submitted at once, unless `buffersize` limits how far they run ahead of the
        results. `timeout` counts from this call. `chunksize` matters only to processes.
        """
        if buffersize is not None and not isinstance(buffersize, int):
            raise TypeError("buffersize must be an integer or None")
        if buffersize is not None and buffersize < 1:
            raise ValueError("buffersize must be None or > 0")
        deadline = None if timeout is None else deadline_after(timeout)
        if buffersize is None:  # through the attribute, which tqdm and subclasses replace
            submitted = map(self.submit, itertools.repeat(fn), *iterables) if iterables else ()
            return _results_in_order(deque(submitted), None, deadline)
        more = _submit_each(weakref.ref(self), fn, zip(*iterables, strict=False))
        return _results_in_order(deque(itertools.islice(more, buffersize)), more, deadline)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Accept no more calls and, if `wait`, block until all are done and the workers joined.

        `cancel_futures` cancels those that have not started.
        """
        self._scheduler.shutdown(cancel_queued=cancel_futures, signal_running=False, wait=wait)

    def _leave(self, failed: bool) -> None:
        self.shutdown(wait=True)

    # Private in the standard classes, and read by other people's code all the same.

    @property
    def _broken(self) -> str | bool:
        return self._scheduler.failure is not None and str(self._scheduler.failure)


def _submit_each(
    executor: "weakref.ref[Adapter]", fn: Callable[..., T], calls: Iterator[tuple[Any, ...]]
) -> Iterator[Future[T]]:
    """Results that nobody reads must not keep the executor alive."""

    def submit_next() -> Future[T] | None:
        if (alive := executor()) is None or (args := next(calls, None)) is None:
            return None
        return alive.submit(fn, *args)

    return iter(submit_next, None)


def _results_in_order(
    futures: deque[Any], more: Iterator[Future[T]] | None, deadline: float | None
) -> Generator[T]:
    try:
        while futures:
            if more is not None:
                futures.extend(itertools.islice(more, 1))
            # Waited for in place, so that a timeout cancels it too. No variable keeps its result.
            futures[0].result(None if deadline is None else deadline - time.monotonic())
            yield futures.popleft().result()
    finally:
        while futures:
            futures.pop().cancel()


def checked_max_workers(max_workers: int | None, default: int) -> int:
    if max_workers is None:
        return default
    if max_workers <= 0:
        raise ValueError("max_workers must be greater than 0")
    return math.ceil(max_workers)  # the standard thread pool takes os.cpu_count() / 2


def standard_cpu_count() -> int:
    """os.process_cpu_count(), which Python has from 3.13."""
    if hasattr(os, "process_cpu_count"):
        return os.process_cpu_count() or 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def logging_initializer_failure() -> Iterator[None]:
    try:
        yield
    except BaseException:
        logging.getLogger("concurrent.futures").critical("Exception in initializer:", exc_info=True)
        raise

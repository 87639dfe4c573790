"""What the thread and process adapters share."""

import contextlib
import itertools
import logging
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from types import TracebackType
from typing import Any, ClassVar, Self

from fastexec._core.engine import (
    ExecutorBase,
    Overridable,
    Scheduler,
    StandardExecutorBase,
    deadline_after,
    scheduler_of,
    seconds_left,
    use_standard_submit,
)
from fastexec._core.values import ExecutorStats
from fastexec._executor import leave_with_block
from fastexec.futures._standard import is_original, standard_member


class Workers:
    """A pool's own state, kept in a separate object so that a subclass may use any name.

    The three sets group the standard pool's private names by what assigning to one requires.
    _standard.py explains the ways in which a pool can run.
    """

    closed_flag: ClassVar[str]
    settings: ClassVar[frozenset[str]]
    """Our workers are reconfigured when one of these is assigned."""
    state: ClassVar[frozenset[str]]
    """The standard `submit` uses these."""
    code: ClassVar[frozenset[str]]
    """Only the standard workers would use these."""

    replaced_by: str | None = None
    """What the program has replaced, if the standard workers run instead of ours."""

    def attach(self, pool: Adapter, scheduler: Scheduler, standard_class: type) -> None:
        submit = standard_member(pool, "submit")
        StandardExecutorBase.__init__(
            pool, scheduler, standard_class, is_original(submit) and submit
        )
        self.configure(pool)
        pool._fastexec = self

    def configure(self, pool: Any) -> None:
        """Apply the pool's settings to our workers."""
        raise NotImplementedError

    def on_assignment(self, pool: Any, name: str) -> None:
        if name in self.settings:
            try:
                self.configure(pool)
            except AttributeError, TypeError, ValueError:  # our workers cannot use that value
                self.use_standard_workers(pool, name)
        elif name in self.state:
            use_standard_submit(pool)
        elif name in self.code:
            self.use_standard_workers(pool, name)

    def use_standard_workers(self, pool: Any, replaced: str) -> None:
        """Leave all later calls to the standard workers. Ours finish what they have, and end."""
        self.replaced_by = replaced
        scheduler_of(pool).close(False)
        use_standard_submit(pool)

    def shut_down(self, pool: Any, wait: bool, cancel: bool) -> None:
        raise NotImplementedError

    def interrupt(self, pool: Any) -> None:
        """Ctrl-C has come in the pool's `with` block."""
        scheduler_of(pool).shutdown(cancel_queued=True, signal_running=True, wait=False)
        pool.shutdown(wait=True)


class Adapter(StandardExecutorBase):
    _fastexec: Workers = None  # type: ignore[assignment]  # until __init__ has run

    def map[T](
        self,
        fn: Callable[..., T],
        *iterables: Iterable[object],
        timeout: float | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
    ) -> Iterator[T]:
        """Like the built-in map(), with the calls made concurrently.

        Args:
            fn: Called with one item from each iterable.
            iterables: The arguments.
            timeout: Seconds from this call, after which the iterator raises TimeoutError.
            chunksize: How many calls go to a worker process at a time. Threads ignore it.
            buffersize: How far calls may run ahead of the results. By default all are submitted.

        Raises:
            TypeError, ValueError: `buffersize` is not a positive integer.
            RuntimeError: The pool is shut down or broken.
        """
        if not is_original(standard_member(self, "map")):
            options = {} if buffersize is None else {"buffersize": buffersize}
            return as_standard(self).map(  # type: ignore[no-any-return]
                fn, *iterables, timeout=timeout, chunksize=chunksize, **options
            )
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
        workers = self._fastexec
        vars(self)[workers.closed_flag] = True
        workers.shut_down(self, wait and not workers.replaced_by, cancel_futures)
        if workers.replaced_by or not is_original(standard_member(self, "shutdown")):
            waits = wait and not scheduler_of(self).is_busy_here()
            as_standard(self).shutdown(waits, cancel_futures=cancel_futures)
            if wait:
                scheduler_of(self).shutdown(cancel_queued=False, signal_running=False, wait=True)

    def get_stats(self) -> ExecutorStats:
        """The counters, all taken at one instant.

        Raises RuntimeError if the pool runs on the standard workers, which keep no counts.
        """
        return _own_scheduler(self).stats()

    def wait_for_idle(self, timeout: float | None = None) -> bool:
        """Block until nothing is queued or running (True), or `timeout` seconds pass (False).

        Raises:
            RuntimeError: The caller is the pool's own call, or the pool runs on standard workers.
            ValueError: `timeout` is negative.
        """
        return _own_scheduler(self).wait_for_idle(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        exc_type: type[BaseException] | None,
        exc_value: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        leave_with_block(
            exc_value, lambda: self.shutdown(wait=True), lambda: self._fastexec.interrupt(self)
        )

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if (workers := self._fastexec) is not None:
            workers.on_assignment(self, name)

    _broken: Any = Overridable(property(lambda self: _failure_of(self)))


def as_standard(pool: Adapter) -> Any:
    """The pool, with the standard class's methods in place of ours."""
    return super(ExecutorBase, pool)


def _failure_of(pool: Adapter) -> str | bool:
    failure = scheduler_of(pool).failure
    return failure is not None and str(failure)


def _own_scheduler(pool: Adapter) -> Scheduler:
    if replaced := pool._fastexec.replaced_by:
        raise RuntimeError(
            f"this pool runs on the standard library's workers, which keep no counts, "
            f"because the program replaces its {replaced}"
        )
    return scheduler_of(pool)


def _submit_each[T](
    executor: weakref.ref[Adapter], fn: Callable[..., T], calls: Iterator[tuple[Any, ...]]
) -> Iterator[Future[T]]:
    """Submit a call for each item taken. The reference is weak so that the pool can be dropped."""

    def submit_next() -> Future[T] | None:
        if (alive := executor()) is None or (args := next(calls, None)) is None:
            return None
        return alive.submit(fn, *args)

    return iter(submit_next, None)


def _results_in_order[T](
    futures: deque[Any], more: Iterator[Future[T]] | None, deadline: float | None
) -> Generator[T]:
    try:
        while futures:
            if more is not None:
                futures.extend(itertools.islice(more, 1))
            # Wait before popping, so that a timeout cancels this future too. No variable holds the
            # result, so that the caller can free it.
            futures[0].result(None if deadline is None else seconds_left(deadline))
            yield futures.popleft().result()
    finally:
        while futures:
            futures.pop().cancel()


@contextlib.contextmanager
def logging_initializer_failure() -> Iterator[None]:
    try:
        yield
    except BaseException:
        logging.getLogger("concurrent.futures").critical("Exception in initializer:", exc_info=True)
        raise

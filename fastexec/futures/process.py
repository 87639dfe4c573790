"""ProcessPoolExecutor."""

import functools
import itertools
import multiprocessing
import multiprocessing.util
import signal
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.context import BaseContext
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from fastexec._core.engine import Face, Scheduler
from fastexec._default import default_executor
from fastexec._executor import bind_initializer
from fastexec._exit import importable_at_exit
from fastexec._process.crew import Crew
from fastexec._process.runner import ProcessRunner
from fastexec.futures._adapter import Adapter, checked_max_workers, standard_cpu_count
from fastexec.futures._contexts import ContextLauncher, ContextProcess, has_interrupted_a_launch

with importable_at_exit():
    from concurrent.futures import process as standard
    from concurrent.futures.process import BrokenProcessPool

__all__ = ["BrokenProcessPool", "ProcessPoolExecutor"]

T = TypeVar("T")


# Other code tells a process pool by the standard class. None of its code runs.
class ProcessPoolExecutor(Adapter, standard.ProcessPoolExecutor):  # type: ignore[misc]
    """concurrent.futures.ProcessPoolExecutor, except that a crash fails only its own call."""

    def __init__(
        self,
        max_workers: int | None = None,
        mp_context: BaseContext | None = None,
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[Any] = (),
        *,
        max_tasks_per_child: int | None = None,
    ) -> None:
        self._max_workers = checked_max_workers(max_workers, standard_cpu_count())
        if mp_context is None:
            mp_context = multiprocessing.get_context(
                None if max_tasks_per_child is None else "spawn"
            )
        if max_tasks_per_child is not None:
            _check_max_tasks(max_tasks_per_child, mp_context)
        self._mp_context = mp_context
        initialize = bind_initializer(initializer, initargs)
        launcher = ContextLauncher(mp_context, initialize, self._max_workers)
        self._crew = Crew(launcher, max_tasks=max_tasks_per_child)
        scheduler = Scheduler(
            self._max_workers,
            idle_timeout=None,  # programs keep state in their workers
            make_runner=functools.partial(ProcessRunner, self._crew),
            covers_waits=False,
            executor_after=default_executor,
        )
        Face.__init__(self, scheduler)
        # A child of multiprocessing joins its own children before our exit hook has run.
        multiprocessing.util.Finalize(self, scheduler.shutdown, (False,) * 3, exitpriority=0)

    def map(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
    ) -> Iterator[T]:
        """Like the built-in map(), sending the calls to the workers `chunksize` at a time."""
        if chunksize < 1:
            raise ValueError("chunksize must be >= 1.")
        if chunksize == 1:
            return super().map(fn, *iterables, timeout=timeout, buffersize=buffersize)
        calls = zip(*iterables, strict=False)
        chunks = iter(lambda: list(itertools.islice(calls, chunksize)), [])
        call_each = functools.partial(_call_each, fn)
        return _flatten(super().map(call_each, chunks, timeout=timeout, buffersize=buffersize))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Accept no more calls and, if `wait`, block until all are done and the workers joined.

        `cancel_futures` cancels those that wait behind others. As in the standard pool, a call
        that waits only for its worker to start counts as running.
        """
        wait = wait and not has_interrupted_a_launch()
        self._scheduler.shutdown(cancel_futures, False, wait, keep=self._max_workers)

    def terminate_workers(self) -> None:
        """Shut down at once: cancel what is queued, and send each worker SIGTERM."""
        self._disband(signal.SIGTERM)

    def kill_workers(self) -> None:
        """Shut down at once: cancel what is queued, and send each worker SIGKILL."""
        self._disband(signal.SIGKILL)

    def _disband(self, signal_number: int) -> None:
        try:
            super().shutdown(wait=False, cancel_futures=True)
        finally:
            self._crew.disband(signal_number)

    def _interrupt(self) -> None:
        self._crew.kill_after_grace()
        super()._interrupt()

    @property
    def _processes(self) -> dict[int, BaseProcess]:  # type: ignore[override]
        processes = (worker.process for worker in list(self._crew.members))
        return {each.pid: each.wrapped for each in processes if isinstance(each, ContextProcess)}


def _check_max_tasks(max_tasks_per_child: int, context: BaseContext) -> None:
    if not isinstance(max_tasks_per_child, int):
        raise TypeError("max_tasks_per_child must be an integer")
    if max_tasks_per_child < 1:
        raise ValueError("max_tasks_per_child must be >= 1")
    if context.get_start_method() == "fork":
        raise ValueError("max_tasks_per_child needs an mp_context other than 'fork'")


def _call_each(fn: Callable[..., T], calls: list[tuple[Any, ...]]) -> list[T]:
    return [fn(*args) for args in calls]


def _flatten(chunks: Iterator[list[T]]) -> Iterator[T]:
    for chunk in chunks:
        chunk.reverse()
        while chunk:
            yield chunk.pop()  # so that no result is kept once it has been handed over

"""ProcessPoolExecutor."""

import functools
import itertools
import math
import multiprocessing
import multiprocessing.util
import os
import signal
import weakref
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.context import BaseContext
from multiprocessing.process import BaseProcess
from typing import Any

from fastexec._compat import importable_at_exit
from fastexec._core.engine import Overridable, Scheduler, scheduler_of, use_standard_submit
from fastexec._process.process_set import ProcessSet
from fastexec._process.runner import process_scheduler
from fastexec.futures._adapter import Adapter, Workers, as_standard
from fastexec.futures._contexts import ContextLauncher, ContextProcess, has_interrupted_a_launch
from fastexec.futures._standard import find_replaced_code, is_original, standard_member
from fastexec.futures._work_items import (
    LAZY_ATTRIBUTES,
    add_standard_attributes,
    run_new_work_items,
)

with importable_at_exit():
    from concurrent.futures import process as standard
    from concurrent.futures.process import BrokenProcessPool

__all__ = ["BrokenProcessPool", "ProcessPoolExecutor"]


_StandardPool = standard.ProcessPoolExecutor  # a program may go on to put ours in its place


class ProcessPoolExecutor(Adapter, standard.ProcessPoolExecutor):
    """concurrent.futures.ProcessPoolExecutor, except that a crash fails only its own call.

    Args:
        max_workers: How many processes. The default is the CPUs that this process may use.
        mp_context: The multiprocessing context that starts them.
        initializer: Called in each new process. If it raises, the pool is broken.
        initargs: The initializer's arguments.
        max_tasks_per_child: Calls after which a process is replaced. With it, the default context
            is "spawn".

    Raises:
        TypeError: `initializer` is not callable, or `max_tasks_per_child` is not an integer.
        ValueError: A count is not positive, or `max_tasks_per_child` is given with "fork".
    """

    _fastexec: _ProcessWorkers
    _initializer: Callable[..., Any] | None

    def __init__(
        self,
        max_workers: int | None = None,
        mp_context: BaseContext | None = None,
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[object] = (),
        *,
        max_tasks_per_child: int | None = None,
    ) -> None:
        self._fastexec = None  # type: ignore[assignment]  # a program may call this to restart
        replaced = find_replaced_code(self, standard, _ProcessWorkers.code)
        if replaced is None and not is_original(standard_member(self, "__init__")):
            replaced = "__init__"
        if replaced:
            as_standard(self).__init__(
                max_workers,
                mp_context,
                initializer,
                initargs,
                max_tasks_per_child=max_tasks_per_child,
            )
        else:
            for name in (*LAZY_ATTRIBUTES, "_processes", "_broken"):  # from an earlier __init__
                vars(self).pop(name, None)
            self._max_workers = _checked_max_workers(max_workers)
            self._mp_context = _checked_context(mp_context, max_tasks_per_child)
            if initializer is not None and not callable(initializer):
                raise TypeError("initializer must be a callable")
            self._initializer, self._initargs = initializer, tuple(initargs)
            self._max_tasks_per_child = max_tasks_per_child
            self._shutdown_thread = False
        workers = _ProcessWorkers(self)
        # Its workers never retire, since programs keep state in them.
        scheduler = process_scheduler(workers.process_set)(1, idle_timeout=None, covers_waits=False)
        workers.attach(self, scheduler, _StandardPool)
        if replaced:
            workers.use_standard_workers(self, replaced)
        # A child of multiprocessing joins its own children before our exit hook has run.
        multiprocessing.util.Finalize(self, _close, (weakref.ref(scheduler),), exitpriority=0)

    def map[T](
        self,
        fn: Callable[..., T],
        *iterables: Iterable[object],
        timeout: float | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
    ) -> Iterator[T]:
        """Like the built-in map(), sending the calls to the workers `chunksize` at a time.

        The arguments and errors are ThreadPoolExecutor.map()'s. A `chunksize` under 1 is a
        ValueError.
        """
        if chunksize < 1:
            raise ValueError("chunksize must be >= 1.")
        if chunksize == 1 or not is_original(standard_member(self, "map")):
            return super().map(
                fn, *iterables, timeout=timeout, chunksize=chunksize, buffersize=buffersize
            )
        calls = zip(*iterables, strict=False)
        chunks = iter(lambda: list(itertools.islice(calls, chunksize)), [])
        call_each = functools.partial(_call_each, fn)
        return _flatten(super().map(call_each, chunks, timeout=timeout, buffersize=buffersize))

    def terminate_workers(self) -> None:
        """Shut down at once: cancel what is queued, and send each worker SIGTERM."""
        self._fastexec.terminate(self, signal.SIGTERM)

    def kill_workers(self) -> None:
        """Shut down at once: cancel what is queued, and send each worker SIGKILL."""
        self._fastexec.terminate(self, signal.SIGKILL)

    # Private in the standard class, and used by its `submit` or by other people's code.

    def __getattr__(self, name: str) -> Any:
        if name in LAZY_ATTRIBUTES and self._fastexec is not None:
            use_standard_submit(self)
            add_standard_attributes(self, _StandardPool)
        return super().__getattribute__(name)

    _processes: Any = Overridable(property(lambda self: self._fastexec.processes()))

    def _start_executor_manager_thread(self) -> None:
        if self._fastexec.replaced_by:
            as_standard(self)._start_executor_manager_thread()
        elif self._work_ids.empty() and not self._safe_to_dynamically_spawn_children:
            self._launch_processes()  # the program is asking for the forks to be made now
        else:
            run_new_work_items(self)

    def _adjust_process_count(self) -> None:
        if self._fastexec.replaced_by:
            as_standard(self)._adjust_process_count()
        elif self._work_ids.empty():
            self._spawn_process()

    def _launch_processes(self) -> None:
        if self._fastexec.replaced_by:
            as_standard(self)._launch_processes()
        else:
            scheduler_of(self).spawn_workers(math.ceil(self._max_workers))

    def _spawn_process(self) -> None:
        if self._fastexec.replaced_by:
            as_standard(self)._spawn_process()
        else:
            stats = scheduler_of(self).stats()
            scheduler_of(self).spawn_workers(stats.thread_count - stats.running_count + 1)


class _ProcessWorkers(Workers):
    closed_flag = "_shutdown_thread"
    settings = frozenset(
        {"_max_workers", "_mp_context", "_initializer", "_initargs", "_max_tasks_per_child"}
    )
    state = (LAZY_ATTRIBUTES - {"_call_queue", "_result_queue"}) | {"_broken", "_shutdown_thread"}
    code = frozenset(
        {"_start_executor_manager_thread", "_adjust_process_count", "_launch_processes"}
        | {"_spawn_process", "_call_queue", "_result_queue", "_process_worker", "_sendback_result"}
        | {"_ExecutorManagerThread", "_WorkItem", "_CallItem", "_ExceptionWithTraceback"}
    )

    def __init__(self, pool: Any) -> None:
        self.process_set = ProcessSet(
            _launcher_for(pool), max_tasks=None, abort_signals={signal.SIGTERM}
        )

    def configure(self, pool: Any) -> None:
        self.process_set.launcher = _launcher_for(pool)
        self.process_set.max_tasks = pool._max_tasks_per_child
        scheduler_of(pool).resize(math.ceil(pool._max_workers))

    def on_assignment(self, pool: Any, name: str) -> None:
        if not (pool._shutdown_thread and name in self.code):  # the standard `shutdown` clears them
            super().on_assignment(pool, name)

    def use_standard_workers(self, pool: Any, replaced: str) -> None:
        super().use_standard_workers(pool, replaced)
        vars(pool).setdefault("_processes", {})

    def processes(self) -> dict[int, BaseProcess]:
        """The pool's `_processes`. A program that reads it may mean to abort the pool by a kill."""
        self.process_set.abort_signals.add(signal.SIGKILL)
        processes = (worker.process for worker in list(self.process_set.members))
        wrapped = {each.pid: each.wrapped for each in processes if isinstance(each, ContextProcess)}
        for process in wrapped.values():
            vars(process)["terminate"] = functools.partial(self.process_set.abort, signal.SIGTERM)
            vars(process)["kill"] = functools.partial(self.process_set.abort, signal.SIGKILL)
        return wrapped

    def shut_down(self, pool: Any, wait: bool, cancel: bool) -> None:
        # As in the standard pool, a call that waits only for its worker to start is not cancelled.
        scheduler = scheduler_of(pool)
        wait = wait and not has_interrupted_a_launch()
        scheduler.shutdown(cancel, False, wait, keep=scheduler.stats().worker_count)

    def interrupt(self, pool: Any) -> None:
        try:
            super().interrupt(pool)
        except KeyboardInterrupt:  # a second one, for a call that will not stop
            self.process_set.kill_after(0)
            scheduler_of(pool).shutdown(cancel_queued=True, signal_running=True, wait=True)
            raise

    def terminate(self, pool: Any, signal_number: int) -> None:
        standard_workers = list((pool._processes or {}).values()) if self.replaced_by else []
        try:
            scheduler_of(pool).shutdown(cancel_queued=True, signal_running=False, wait=False)
            pool.shutdown(wait=False, cancel_futures=True)
        finally:
            self.process_set.terminate(signal_number)
            for process in standard_workers:
                (process.kill if signal_number == signal.SIGKILL else process.terminate)()


def _launcher_for(pool: Any) -> ContextLauncher:
    initializer = pool._initializer
    initialize = None if initializer is None else functools.partial(initializer, *pool._initargs)
    return ContextLauncher(pool._mp_context, initialize, math.ceil(pool._max_workers))


def _close(scheduler: weakref.ref[Scheduler]) -> None:
    if (alive := scheduler()) is not None:
        alive.shutdown(cancel_queued=False, signal_running=False, wait=False)


def _checked_max_workers(max_workers: int | None) -> int:
    if max_workers is None:
        return os.process_cpu_count() or 1
    if max_workers <= 0:
        raise ValueError("max_workers must be greater than 0")
    return max_workers


def _checked_context(context: BaseContext | None, max_tasks_per_child: int | None) -> BaseContext:
    if max_tasks_per_child is None:
        return context or multiprocessing.get_context()
    context = context or multiprocessing.get_context("spawn")
    if not isinstance(max_tasks_per_child, int):
        raise TypeError("max_tasks_per_child must be an integer")
    if max_tasks_per_child < 1:
        raise ValueError("max_tasks_per_child must be >= 1")
    if context.get_start_method() == "fork":
        raise ValueError("max_tasks_per_child needs an mp_context other than 'fork'")
    return context


def _call_each[T](fn: Callable[..., T], calls: list[tuple[Any, ...]]) -> list[T]:
    return [fn(*args) for args in calls]


def _flatten[T](chunks: Iterator[list[T]]) -> Iterator[T]:
    for chunk in chunks:
        chunk.reverse()
        while chunk:
            yield chunk.pop()  # so that no result is kept once it has been handed over

"""The native executor, on threads."""

import contextlib
import functools
import os
from collections.abc import Buffer, Callable, Iterable
from types import CapsuleType, TracebackType
from typing import Self

from fastexec._compat import importable_at_exit
from fastexec._core.engine import (
    CancellationToken,
    NativeExecutorBase,
    Runner,
    Scheduler,
    Task,
    check_function,
    checked_count,
    scheduler_of,
    submit_loop,
)
from fastexec._core.errors import describe
from fastexec._core.values import Dispatch, ExecutorStats, Priority
from fastexec._kernels import address_of_kernel, pinned
from fastexec._mapping import Mapper, MapSettings
from fastexec._reactor.group import TriggerFactory
from fastexec._reactor.member import Parent
from fastexec._resources import usable_cpu_count
from fastexec._tracing import tracing

_CHUNKS_PER_WORKER = 64


class Executor(NativeExecutorBase, TriggerFactory, Mapper):
    """Runs `worker(token, *args)` on threads, most urgent first.

    Leaving `with executor:` drains it; leaving by an exception cancels what is pending.

    Args:
        worker_count: How many tasks may run at once. The default is usable_cpu_count().
        queue_capacity: How many tasks may wait. The default is no limit.
        min_workers: How many threads stay when idle. Threads start only on demand or by start().
        idle_timeout: Seconds after which any other idle thread ends, or None for never.
        max_spare_workers: How many extra threads may take the places of blocked tasks.
        name: The start of its threads' names.
        initializer: Called on each new thread. If it raises, every later task fails with
            BrokenThreadPool.
        initargs: The initializer's arguments.
        continue_on: The executor of its tasks' continuations. The default is this one.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: A number is negative, `worker_count` is 0, or `min_workers` exceeds it.
    """

    def __init__(
        self,
        worker_count: int | None = None,
        queue_capacity: int | None = None,
        *,
        min_workers: int = 0,
        idle_timeout: float | None = 60.0,
        max_spare_workers: int = 256,
        name: str | None = None,
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[object] = (),
        continue_on: Executor | None = None,
    ) -> None:
        super().__init__(
            Scheduler(
                usable_cpu_count() if worker_count is None else worker_count,
                queue_capacity,
                min_workers=min_workers,
                idle_timeout=idle_timeout,
                max_spare_workers=max_spare_workers,
                name=name,
                executor_after=None if continue_on is None else lambda: continue_on,
                make_runner=functools.partial(
                    thread_runner, bind_initializer(initializer, initargs)
                ),
            )
        )

    def parallel_for(
        self,
        function: object,
        count: int,
        *,
        data: Buffer | CapsuleType | None = None,
        grain: int | None = None,
        priority: Priority = Priority.NORMAL,
        token: CancellationToken | None = None,
        timeout: float | None = None,
        reply: Callable[[Task[None]], object] | None = None,
        dispatch: Dispatch = Dispatch.WORKER,
    ) -> Task[None]:
        """Run a C function over `range(count)`, in chunks, on workers that do not take the GIL.

        It is one task. Between chunks, workers heed its token, its timeout and more urgent lanes.
        A chunk that returns other than 0 fails it with KernelError. The rest is as in submit().

        Args:
            function: `int f(void *data, size_t start, size_t stop)`, from ctypes, cffi, a Numba
                cfunc or a capsule.
            count: How many indices.
            data: A contiguous buffer, which is kept until the task is done, or a capsule.
            grain: The indices in a chunk. The default makes 64 chunks for each worker.

        Raises:
            TypeError, ValueError: An argument is invalid, or the workers are processes.
            QueueFull, ExecutorShutdown: As for submit().
        """
        scheduler = scheduler_of(self)
        if scheduler.in_processes:
            raise TypeError("parallel_for() needs an executor on threads")
        count = checked_count(count, "count", 0)
        if grain is None:
            grain = max(count // (_CHUNKS_PER_WORKER * scheduler.stats().worker_count), 1)
        grain = min(checked_count(grain, "grain", 1), max(count, 1))
        kernel, (address, kept) = address_of_kernel(function), pinned(data)
        name = str(getattr(function, "__name__", "parallel_for"))
        options = reply, priority, dispatch, token, timeout, name
        return submit_loop(scheduler, kernel, address, (function, kept), count, grain, *options)

    def trace(self, path: str | os.PathLike[str]) -> contextlib.AbstractContextManager[None]:
        """Write each task that ends within the `with` block to `path`, as Chrome trace JSON.

        Raises:
            OSError: The file cannot be written.
            RuntimeError: It is being traced already.
        """
        return tracing(scheduler_of(self), path)

    def get_stats(self) -> ExecutorStats:
        """The counters, all taken at one instant."""
        return scheduler_of(self).stats()

    def wait_for_idle(self, timeout: float | None = None) -> bool:
        """Block until all tasks and replies have run (True), or `timeout` seconds pass (False).

        Raises:
            RuntimeError: The caller is this executor's own task or reply, so it could never end.
            ValueError: `timeout` is negative.
        """
        return scheduler_of(self).wait_for_idle(timeout)

    def start(self, count: int | None = None) -> None:
        """Start workers until there are `count`, by default all, so that no task waits for one.

        It does not wait for their initializers. They retire when idle, like any others.
        Raises ValueError if `count` is negative.
        """
        scheduler = scheduler_of(self)
        stats = scheduler.stats()
        wanted = stats.worker_count if count is None else checked_count(count, "count", 0)
        if not scheduler.closed:
            scheduler.spawn_workers(wanted - stats.running_count)

    def resize(self, worker_count: int) -> None:
        """Let `worker_count` tasks run at once. Running ones are never interrupted.

        Raises ValueError if it is less than 1.
        """
        scheduler_of(self).resize(worker_count)

    def shutdown(self, cancel_pending: bool = False, *, wait: bool = True) -> None:
        """Accept no more tasks. It is safe to call twice, from any thread or signal handler.

        Args:
            cancel_pending: Cancel queued tasks and signal running ones, with SHUTDOWN.
            wait: Block until idle, and join the workers. It is ignored in the executor's own task
                or reply.
        """
        scheduler_of(self).shutdown(cancel_pending, cancel_pending, wait)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        exc_type: type[BaseException] | None,
        exc_value: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        failed = exc_type is not None
        leave_with_block(
            exc_value, lambda: scheduler_of(self).shutdown(failed, failed, True), self._interrupt
        )

    def _interrupt(self) -> None:
        scheduler_of(self).shutdown(cancel_queued=True, signal_running=True, wait=True)

    def _map_settings(self, token: CancellationToken | None) -> MapSettings:
        return MapSettings(self.get_stats().worker_count, token, has_timeout=False)

    def _as_parent(self) -> Parent:
        scheduler = scheduler_of(self)
        return Parent(self, scheduler, None, scheduler.dependents)


def leave_with_block(
    error: BaseException | None, shut_down: Callable[[], None], interrupt: Callable[[], None]
) -> None:
    """Shut an executor down or, after Ctrl-C in the block or in that wait, interrupt it."""
    if isinstance(error, KeyboardInterrupt):
        interrupt()
        return
    try:
        shut_down()
    except KeyboardInterrupt:  # most of a `with` block's time is spent in this wait
        interrupt()
        raise


def bind_initializer(
    initializer: Callable[..., object] | None, initargs: Iterable[object]
) -> functools.partial[object] | None:
    if initializer is None:
        return None
    check_function(initializer, "initializer")
    return functools.partial(initializer, *initargs)


def thread_runner(initialize: Callable[[], object] | None) -> Runner:
    return Runner() if initialize is None else _InitializingRunner(initialize)


class _InitializingRunner(Runner):
    def __init__(self, initialize: Callable[[], object]) -> None:
        self._initialize = initialize

    def prepare(self) -> bool:
        try:
            self._initialize()
        except BaseException as error:
            with importable_at_exit():
                from concurrent.futures.thread import BrokenThreadPool

            raise BrokenThreadPool(f"a worker's initializer failed: {describe(error)}") from error
        return True

"""ThreadPoolExecutor."""

import math
import queue
from collections.abc import Callable, Iterable
from typing import Any

from fastexec._compat import importable_at_exit
from fastexec._core.engine import Runner, Scheduler, scheduler_of
from fastexec._executor import thread_runner
from fastexec.futures._adapter import (
    Adapter,
    Workers,
    as_standard,
    logging_initializer_failure,
)
from fastexec.futures._standard import find_replaced_code
from fastexec.futures._work_queue import SchedulerQueue

with importable_at_exit():
    from concurrent.futures import thread as standard
    from concurrent.futures.thread import BrokenThreadPool

__all__ = ["BrokenThreadPool", "ThreadPoolExecutor"]

_StandardPool = standard.ThreadPoolExecutor  # a program may go on to put ours in its place


class ThreadPoolExecutor(Adapter, standard.ThreadPoolExecutor):
    """concurrent.futures.ThreadPoolExecutor, with get_stats() and wait_for_idle() added.

    Args:
        max_workers: How many threads. The default is the standard pool's.
        thread_name_prefix: The start of their names.
        initializer: Called on each new thread. If it raises, the pool is broken.
        initargs: The initializer's arguments.
        context_options: Passed on to the standard class.

    Raises:
        TypeError: `initializer` is not callable.
        ValueError: `max_workers` is not positive.
    """

    _work_queue: Any

    def __init__(
        self,
        max_workers: int | None = None,
        thread_name_prefix: str = "",
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[object] = (),
        **context_options: object,
    ) -> None:
        self._fastexec = None  # type: ignore[assignment]  # a program may call this to restart
        as_standard(self).__init__(
            max_workers, thread_name_prefix, initializer, initargs, **context_options
        )
        workers = _ThreadWorkers()
        # Its workers never retire, since programs keep connections in thread-local storage.
        scheduler = Scheduler(
            1, idle_timeout=None, make_runner=workers.make_runner, covers_waits=False
        )
        del self._broken  # in favour of the property
        self._work_queue = SchedulerQueue(scheduler)
        workers.attach(self, scheduler, _StandardPool)
        if replaced := find_replaced_code(self, standard, workers.code):
            workers.use_standard_workers(self, replaced)

    def _adjust_thread_count(self) -> None:
        if self._fastexec.replaced_by:
            super()._adjust_thread_count()


class _ThreadWorkers(Workers):
    closed_flag = "_shutdown"
    settings = frozenset(
        {"_max_workers", "_thread_name_prefix", "_threads", "_initializer", "_initargs"}
    )
    state = frozenset({"_idle_semaphore", "_broken", "_shutdown", "_shutdown_lock"})
    code = frozenset(
        {"_adjust_thread_count", "_initializer_failed", "_worker", "_WorkItem"}
        | {"prepare_context", "WorkerContext", "_create_worker_context", "_resolve_work_item_task"}
    )

    def make_runner(self) -> Runner:
        return thread_runner(self._initialize)

    def configure(self, pool: Any) -> None:
        scheduler = scheduler_of(pool)
        initialize = _initializer_of(pool)
        self._initialize = initialize and logging_initializer_failure()(initialize)
        if not isinstance(pool._threads, set):
            raise TypeError("_threads must be a set")
        scheduler.thread_set.name = str(pool._thread_name_prefix)
        scheduler.thread_set.started = pool._threads
        scheduler.resize(math.ceil(pool._max_workers))  # programs pass os.cpu_count() / 2

    def on_assignment(self, pool: Any, name: str) -> None:
        if name == "_work_queue" and not isinstance(pool._work_queue, SchedulerQueue):
            self.use_standard_workers(pool, name)
        super().on_assignment(pool, name)

    def use_standard_workers(self, pool: Any, replaced: str) -> None:
        super().use_standard_workers(pool, replaced)
        if isinstance(pool._work_queue, SchedulerQueue):
            vars(pool)["_work_queue"] = queue.SimpleQueue()
        if isinstance(pool._threads, set):  # or the standard code would count our threads as its
            pool._threads.difference_update(scheduler_of(pool).thread_set.unjoined)

    def shut_down(self, pool: Any, wait: bool, cancel: bool) -> None:
        scheduler = scheduler_of(pool)
        # Emptying `_threads` is the usual way to keep the standard pool from waiting.
        is_waited_for = bool(pool._threads) or scheduler.stats().thread_count == 0
        scheduler.shutdown(cancel, signal_running=False, wait=wait and is_waited_for)


def _initializer_of(pool: Any) -> Callable[[], object] | None:
    context = pool._create_worker_context()
    return None if getattr(context, "initializer", None) is None else context.initialize

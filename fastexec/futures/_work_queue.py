"""A thread pool's `_work_queue`, which is where the standard `submit` hands over to our workers."""

import functools
import queue
import sys
from concurrent.futures import Future
from types import SimpleNamespace
from typing import Any

from fastexec._core.engine import Scheduler, submit_call
from fastexec._exit import importable_at_exit
from fastexec.futures._standard import copy_outcome, link

with importable_at_exit():
    from concurrent.futures import thread as standard

if sys.version_info >= (3, 14):  # an item is run in a context. Our workers have run its initializer
    _RUN_ARGUMENTS = (standard.WorkerContext(None, ()),)
else:
    _RUN_ARGUMENTS = ()


class SchedulerQueue:
    """The scheduler's own queue, with a SimpleQueue's methods."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def qsize(self) -> int:
        return self._scheduler.stats().queued_count

    def empty(self) -> bool:
        return self.qsize() == 0

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        if item is None:  # how the standard `shutdown` tells its workers to end
            self._scheduler.close(False)
            return
        task = submit_call(self._scheduler, _run, (item,), None)
        if isinstance(getattr(item, "future", None), Future):
            link(item.future, task)

    def get(self, block: bool = True, timeout: float | None = None) -> SimpleNamespace:
        """The oldest call that waits behind others, which taking it cancels. This never waits."""
        while not self.empty():
            # As many as there are workers have started, or are about to.
            ahead = self._scheduler.stats().running_count
            for task in self._scheduler.unfinished_tasks(ahead + 1)[-1:]:
                if task.cancel():
                    return SimpleNamespace(future=task)
        raise queue.Empty

    put_nowait, get_nowait = put, get


def run_next_item_of(work_queue: Any, scheduler: Scheduler) -> None:
    """For a queue that is the program's own: have a worker take an item from it, and run that."""
    task = submit_call(scheduler, _run_next, (work_queue,), None)
    task.add_done_callback(functools.partial(_end_next_if_not_run, work_queue, scheduler))


def _run_next(work_queue: Any) -> object:
    return _run(item) if (item := _take(work_queue)) is not None else None


def _end_next_if_not_run(work_queue: Any, scheduler: Scheduler, task: Future[Any]) -> None:
    was_run = not task.cancelled() and (
        scheduler.failure is None or type(task.exception()) is not type(scheduler.failure)
    )
    if not was_run and (item := _take(work_queue)) is not None:
        copy_outcome(item.future, task)


def _take(work_queue: Any) -> Any:
    try:
        while (item := work_queue.get_nowait()) is None:
            pass
    except queue.Empty:  # the program has taken it
        return None
    return item


def _run(item: Any) -> object:
    """It ends as the item's future does, so that its task and the stats tell the truth."""
    item.run(*_RUN_ARGUMENTS)
    future = getattr(item, "future", None)
    try:
        return future.result() if future is not None and future.done() else None
    finally:
        del item, future  # or they would be in a cycle with the exception's traceback

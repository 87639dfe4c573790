"""A thread pool's `_work_queue`, which is where the standard `submit` hands over to our workers."""

import queue
from concurrent.futures import Future
from typing import Any

from fastexec._compat import importable_at_exit, thread_work_item
from fastexec._core.engine import Scheduler, submit_call, take_out_call
from fastexec.futures._standard import link

with importable_at_exit():
    from concurrent.futures import thread as standard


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
        if type(getattr(item, "future", None)) is Future:
            link(item.future, task)

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        """The work item of the oldest call that waits behind others. This never waits."""
        while not self.empty():
            ahead = self._scheduler.stats().running_count  # started, or about to
            for task in self._scheduler.unfinished_tasks(ahead + 1)[-1:]:
                if (call := take_out_call(task)) is not None:
                    return thread_work_item(task, call)
        raise queue.Empty

    put_nowait, get_nowait = put, get


# Our workers have already run the initializer.
_CONTEXT = standard.WorkerContext(lambda: None, ())


def _run(item: Any) -> object:
    """Run a work item, and end as its future did, so that the task and the stats agree with it."""
    item.run(_CONTEXT)
    future = getattr(item, "future", None)
    try:
        return future.result() if future is not None and future.done() else None
    finally:
        del item, future  # or they would be in a cycle with the exception's traceback

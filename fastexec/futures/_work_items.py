"""A process pool's standard attributes, where the standard `submit` hands over to our workers."""

import contextlib
import functools
import itertools
import queue
from concurrent.futures import Future
from types import SimpleNamespace
from typing import Any

from fastexec._core.engine import scheduler_of, submit_call
from fastexec.futures._standard import link

LAZY_ATTRIBUTES = frozenset(
    {"_pending_work_items", "_work_ids", "_queue_count", "_call_queue", "_result_queue"}
    | {"_executor_manager_thread", "_executor_manager_thread_wakeup", "_idle_worker_semaphore"}
    | {"_shutdown_lock", "_cancel_pending_futures", "_force_shutting_down"}
    | {"_safe_to_dynamically_spawn_children"}
)
"""These hold pipes and semaphores, so they are made only once something asks for one."""


def add_standard_attributes(pool: Any, standard_class: Any) -> None:
    """Add the lazy attributes that the pool lacks, with a work item for each unfinished call."""
    model = object.__new__(standard_class)
    standard_class.__init__(model, 1, pool._mp_context)
    for name in LAZY_ATTRIBUTES & vars(model).keys():
        vars(pool).setdefault(name, vars(model)[name])
    pending = pool._pending_work_items
    if pending is model._pending_work_items:  # otherwise another thread or the program set it first
        for number, task in zip(itertools.count(-1, -1), scheduler_of(pool).unfinished_tasks()):
            pending[number] = SimpleNamespace(future=task)
            task.add_done_callback(functools.partial(_forget, pending, number))


def run_new_work_items(pool: Any) -> None:
    """Do what the standard pool's manager thread would with the calls just submitted."""
    pending = pool._pending_work_items
    pool._executor_manager_thread_wakeup.clear()
    with contextlib.suppress(queue.Empty):
        while True:
            item = pending[number := pool._work_ids.get_nowait()]
            try:
                task = submit_call(scheduler_of(pool), item.fn, item.args, item.kwargs)
            except BaseException:
                del pending[number]
                raise
            task.add_done_callback(functools.partial(_forget, pending, number))
            link(item.future, task)


def _forget(pending: dict[int, object], number: int, task: Future[Any]) -> None:
    pending.pop(number, None)

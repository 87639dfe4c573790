"""ThreadPoolExecutor."""

import itertools
import threading
from collections.abc import Callable, Iterable
from typing import Any

from fastexec._core.engine import Face, Scheduler
from fastexec._executor import bind_initializer, thread_runners
from fastexec._exit import importable_at_exit
from fastexec.futures._adapter import (
    Adapter,
    checked_max_workers,
    logging_initializer_failure,
    standard_cpu_count,
)

with importable_at_exit():
    from concurrent.futures import thread as standard
    from concurrent.futures.thread import BrokenThreadPool

__all__ = ["BrokenThreadPool", "ThreadPoolExecutor"]

_pool_numbers = itertools.count()


# asyncio's set_default_executor() insists on the standard class. None of its code runs.
class ThreadPoolExecutor(Adapter, standard.ThreadPoolExecutor):  # type: ignore[misc]
    """concurrent.futures.ThreadPoolExecutor, with get_stats() and wait_for_idle() added."""

    def __init__(
        self,
        max_workers: int | None = None,
        thread_name_prefix: str = "",
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[Any] = (),
    ) -> None:
        self._max_workers = checked_max_workers(max_workers, min(32, standard_cpu_count() + 4))
        self._thread_name_prefix = thread_name_prefix or f"ThreadPoolExecutor-{next(_pool_numbers)}"
        initialize = bind_initializer(initializer, initargs)
        scheduler = Scheduler(
            self._max_workers,
            idle_timeout=None,  # programs keep connections and the like in thread-local storage
            name=str(self._thread_name_prefix),
            make_runner=thread_runners(initialize and logging_initializer_failure()(initialize)),
            covers_waits=False,
        )
        Face.__init__(self, scheduler)

    @property
    def _threads(self) -> set[threading.Thread]:  # type: ignore[override]
        return set(self._scheduler.roster.unjoined)

    @property
    def _shutdown(self) -> bool:  # type: ignore[override]
        return self._scheduler.closed

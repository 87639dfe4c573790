"""concurrent.futures on fastexec's scheduler. Change the import, and nothing else."""

import concurrent.futures
import importlib
from concurrent.futures import (
    ALL_COMPLETED,
    FIRST_COMPLETED,
    FIRST_EXCEPTION,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    InvalidStateError,
    TimeoutError,
)
from typing import TYPE_CHECKING

from fastexec._waiting import as_completed, wait
from fastexec.futures.thread import ThreadPoolExecutor

__all__ = [
    "ALL_COMPLETED",
    "FIRST_COMPLETED",
    "FIRST_EXCEPTION",
    "BrokenExecutor",
    "CancelledError",
    "Executor",
    "Future",
    "InvalidStateError",
    "ProcessPoolExecutor",
    "ThreadPoolExecutor",
    "TimeoutError",
    "as_completed",
    "wait",
]

if TYPE_CHECKING:
    from fastexec.futures.process import ProcessPoolExecutor
else:

    def __getattr__(name):
        # multiprocessing is slow to import, so the standard package puts it off too.
        if name in ("process", "ProcessPoolExecutor"):
            process = importlib.import_module("fastexec.futures.process")
            return process if name == "process" else process.ProcessPoolExecutor
        if name in concurrent.futures.__all__:  # those of newer Pythons
            return getattr(concurrent.futures, name)
        raise AttributeError(f"module 'fastexec.futures' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})

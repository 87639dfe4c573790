"""A compiled task executor with priorities, replies and cancellation."""

import importlib
from typing import TYPE_CHECKING

from fastexec._core.engine import (
    CancellationRegistration,
    CancellationToken,
    CancellationTokenEx,
    CancellationTokenSource,
    CancellationTokenSourceEx,
    Event,
    Task,
    blocking,
    check_synchronize,
    current_token,
    defer,
    fork,
    managed_block,
    may_run_long,
    next_step,
    synchronize_fileno,
)
from fastexec._core.errors import ExecutorShutdown, KernelError, OperationCancelled, QueueFull
from fastexec._core.retry import Retry
from fastexec._core.values import (
    CancelReason,
    Dispatch,
    ExecutorStats,
    Percentiles,
    Priority,
    TaskSnapshot,
    TaskState,
)
from fastexec._default import default_executor, run, run_ex
from fastexec._executor import Executor
from fastexec._exit import finish_work_at_exit
from fastexec._map_iterator import MapIterator
from fastexec._on_demand import OnDemand
from fastexec._reactor.group import Group
from fastexec._reactor.io import IO
from fastexec._reactor.timer import Timer
from fastexec._reactor.watch import Watch
from fastexec._reactor.work import Work
from fastexec._resources import usable_cpu_count, usable_memory
from fastexec._tracing import span
from fastexec._waiting import as_completed, wait

__version__ = "0.1.0"

__all__ = [
    "IO",
    "CancelReason",
    "CancellationRegistration",
    "CancellationToken",
    "CancellationTokenEx",
    "CancellationTokenSource",
    "CancellationTokenSourceEx",
    "Dispatch",
    "Event",
    "Executor",
    "ExecutorShutdown",
    "ExecutorStats",
    "Group",
    "KernelError",
    "MapIterator",
    "OnDemand",
    "OperationCancelled",
    "Percentiles",
    "Priority",
    "ProcessExecutor",
    "QueueFull",
    "Retry",
    "Task",
    "TaskSnapshot",
    "TaskState",
    "Timer",
    "Watch",
    "Work",
    "WorkerCrashed",
    "as_completed",
    "blocking",
    "check_synchronize",
    "current_token",
    "default_executor",
    "defer",
    "fork",
    "managed_block",
    "may_run_long",
    "next_step",
    "run",
    "run_ex",
    "span",
    "synchronize_fileno",
    "usable_cpu_count",
    "usable_memory",
    "wait",
]

# Loaded on first use, so that programs on threads need not import subprocess and pickle.
_LAZY = {
    "ProcessExecutor": "fastexec._process.executor",
    "WorkerCrashed": "fastexec._process.errors",
}

if TYPE_CHECKING:
    from fastexec._process.errors import WorkerCrashed
    from fastexec._process.executor import ProcessExecutor
else:

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module 'fastexec' has no attribute {name!r}")
        return getattr(importlib.import_module(_LAZY[name]), name)

    def __dir__():
        return sorted({*globals(), *_LAZY})


finish_work_at_exit()
del finish_work_at_exit

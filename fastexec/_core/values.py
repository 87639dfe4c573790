"""The enums and immutable records of the public API."""

from collections.abc import Mapping
from enum import Enum, IntEnum
from typing import NamedTuple


class Priority(IntEnum):
    """A queue lane. Lanes are strict: a lower one waits until every higher one is empty."""

    LOW = 0
    NORMAL = 1
    HIGH = 2
    CRITICAL = 3


class Dispatch(Enum):
    """Where a task's reply runs."""

    WORKER = 0
    """On the worker or, for a task cancelled in the queue, on the thread that cancelled it."""
    QUEUE = 1
    """On the main thread, while the worker moves on."""
    SYNCHRONIZE = 2
    """On the main thread, while the worker waits for it."""


class TaskState(Enum):
    """Where a task is in its life. The last three states are final."""

    QUEUED = 0
    RUNNING = 1
    SUCCEEDED = 2
    FAILED = 3
    CANCELLED = 4


class CancelReason(Enum):
    """Why a token was cancelled."""

    USER = 0
    TIMEOUT = 1
    SHUTDOWN = 2
    SUPERSEDED = 3


class Percentiles(NamedTuple):
    """Seconds, to within 7%, over all the tasks that workers have finished. 0 if there are none."""

    p50: float
    p90: float
    p99: float


class ExecutorStats(NamedTuple):
    """An executor's counters at one instant.

    submitted = queued + running + blocked + succeeded + failed + cancelled, always.
    `rejected_count` counts the submits that were refused, and is not part of that sum.
    `retry_count` counts the attempts after tasks' first, and `restart_count` the worker processes
    that crashed, were killed or were recycled.
    """

    worker_count: int
    queue_capacity: int | None
    thread_count: int
    queued_count: int
    queued_by_priority: Mapping[Priority, int]
    running_count: int
    blocked_count: int
    submitted_count: int
    succeeded_count: int
    failed_count: int
    cancelled_count: int
    rejected_count: int
    retry_count: int
    restart_count: int
    queue_wait: Percentiles
    run_time: Percentiles


class TaskSnapshot(NamedTuple):
    """A task at one instant. Times are on `time.monotonic()`; what does not apply is None."""

    id: int
    state: TaskState
    priority: Priority
    queued_at: float
    started_at: float | None
    finished_at: float | None
    cancellation_reason: CancelReason | None
    cancellation_message: str | None
    error_message: str | None
    reply_error_message: str | None

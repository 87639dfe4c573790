"""The exceptions that executors, tasks and tokens raise."""

import queue
from concurrent.futures import CancelledError

from fastexec._core.values import CancelReason


class OperationCancelled(CancelledError):
    """A token or task was cancelled. A body that raises this ends as CANCELLED.

    The arguments, `reason` and `message`, are also its attributes. Raises TypeError unless they
    are a CancelReason and a str.
    """

    def __init__(self, reason: CancelReason = CancelReason.USER, message: str = "") -> None:
        if not isinstance(reason, CancelReason) or not isinstance(message, str):
            raise TypeError("OperationCancelled takes a CancelReason and then a message")
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return f"{self.reason.name}: {self.message}" if self.message else self.reason.name


class QueueFull(queue.Full):
    """The executor's queue had no room for the task."""


class ExecutorShutdown(RuntimeError):
    """The executor has been shut down and accepts no more tasks."""


class KernelError(RuntimeError):
    """A chunk of a parallel_for() returned this `code`, which is not 0."""

    def __init__(self, code: int) -> None:
        super().__init__(code)
        self.code = code

    def __str__(self) -> str:
        return f"a chunk returned {self.code}"


class Crash(Exception):
    """What Retry knows WorkerCrashed by, without importing the process layer."""


def describe(error: BaseException) -> str:
    """The error's type and message, as on the last line of a traceback."""
    name = type(error).__name__
    try:
        message = str(error)
    except Exception:
        return name
    return f"{name}: {message}" if message else name

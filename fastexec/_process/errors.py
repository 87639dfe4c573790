"""The errors of process workers. Importing them loads multiprocessing, so it is done late."""

from fastexec._compat import importable_at_exit
from fastexec._core.errors import Crash

with importable_at_exit():
    from concurrent.futures.process import BrokenProcessPool

__all__ = ["BrokenProcessPool", "WorkerCrashed"]


class WorkerCrashed(BrokenProcessPool, Crash):
    """A task's worker process died or was over its memory limit. Other tasks are unharmed.

    Args:
        pid: The worker's process id. Each argument is also an attribute.
        exitcode: Its exit code, which is negative for a signal, as in subprocess.
        cause: What happened, in words.
        over_memory_limit: Whether it was killed for passing `memory_limit`.
    """

    def __init__(
        self, pid: int, exitcode: int, cause: str, over_memory_limit: bool = False
    ) -> None:
        super().__init__(pid, exitcode, cause, over_memory_limit)
        self.pid = pid
        self.exitcode = exitcode
        self.cause = cause
        self.over_memory_limit = over_memory_limit

    def __str__(self) -> str:
        return f"worker process {self.pid} {self.cause}"

"""The errors of process workers. Importing them loads multiprocessing, so it is done late."""

from fastexec._exit import importable_at_exit

with importable_at_exit():
    from concurrent.futures.process import BrokenProcessPool
    from concurrent.futures.process import _RemoteTraceback as RemoteTraceback

__all__ = ["BrokenProcessPool", "RemoteTraceback", "WorkerCrashed"]


class WorkerCrashed(BrokenProcessPool):
    """A task's worker process died or was over its memory limit. Other tasks are unharmed.

    `exitcode` is negative for a signal, as in subprocess. `cause` says what happened.
    """

    def __init__(self, pid: int, exitcode: int, cause: str) -> None:
        super().__init__(pid, exitcode, cause)
        self.pid = pid
        self.exitcode = exitcode
        self.cause = cause

    def __str__(self) -> str:
        return f"worker process {self.pid} {self.cause}"

"""All the worker processes of one executor, and the limits that they share."""

import contextlib
import math
import os
import time
from collections import deque

from fastexec._core.engine import checked_count, checked_seconds
from fastexec._process.handle import WorkerProcess
from fastexec._process.launch import Launcher

_EXIT_PATIENCE = 5.0  # for a dismissed worker's own exit hooks


class Crew:
    def __init__(
        self,
        launcher: Launcher,
        *,
        max_tasks: int | None,
        memory_limit: int | None = None,
        kill_grace: float = 1.0,
    ) -> None:
        self.launcher = launcher
        self.codec = launcher.codec
        self.max_tasks = _optional_count(max_tasks, "max_tasks_per_worker")
        self.memory_limit = _optional_count(memory_limit, "memory_limit")
        self.kill_grace = checked_seconds(kill_grace, "kill_grace")
        self.kill_at = math.inf
        self.disbanded = False
        self._reset()

    def _reset(self) -> None:
        self._owner = os.getpid()
        self._hired_before = False
        # Several threads use these, each through one atomic operation at a time.
        self.members: set[WorkerProcess] = set()
        self._standby: deque[WorkerProcess] = deque()

    def hire(self) -> WorkerProcess:
        worker = WorkerProcess(self.launcher.launch)
        self.members.add(worker)
        return worker

    def hire_early(self) -> WorkerProcess | None:
        """For a new worker thread: its first process, if the submitter has to start that."""
        if self._owner != os.getpid():  # forked, and those workers are the parent's
            self._reset()
        if not self._hired_before:
            try:
                for _ in range(self.launcher.launches_at_submit):
                    self._standby.append(self.hire())
            except BaseException:
                self.dismiss_standby()
                raise
            self._hired_before = True
        try:
            return self._standby.popleft()
        except IndexError:
            return self.hire() if self.launcher.launches_at_submit else None

    def dismiss(self, worker: WorkerProcess, patience: float = _EXIT_PATIENCE) -> int:
        """End a worker, and return its exit code."""
        try:
            return worker.dismiss(patience)
        finally:
            self.members.discard(worker)

    def dismiss_standby(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self.dismiss(self._standby.popleft())

    def kill_after_grace(self) -> None:
        """Have every worker that is still busy by then killed."""
        self.kill_at = min(self.kill_at, time.monotonic() + self.kill_grace)

    def disband(self, signal_number: int) -> None:
        """Signal every worker, and replace none."""
        self.disbanded = True
        if self._owner == os.getpid():
            for worker in list(self.members):
                worker.send_signal(signal_number)


def _optional_count(value: int | None, name: str) -> int | None:
    return None if value is None else checked_count(value, name, 1)

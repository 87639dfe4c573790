"""All the worker processes of one executor, and the limits that they share."""

import contextlib
import errno
import math
import os
import time
from collections import deque
from collections.abc import Iterable

from fastexec._core.engine import checked_count, checked_seconds, deadline_after, seconds_left
from fastexec._process.handle import WorkerProcess
from fastexec._process.launch import Launcher

_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.ENOMEM, errno.ENOSPC)
_SHORTAGE_PATIENCE = 5.0  # how long tasks wait while no worker at all can start
_SHORTAGE_GAP = 3.0  # a refusal this long after the last belongs to a new shortage
_RETIREMENT_PATIENCE = 1.0  # how long a replacement waits for the worker before it to exit
_KILL_CHECK_INTERVAL = 0.05
_ABORT_WINDOW = 0.1  # workers that are killed within it were killed together


class OutOfResources(Exception):
    """The system has no room for a process just now. Its argument is the error that said so."""


class ProcessSet:
    def __init__(
        self,
        launcher: Launcher,
        *,
        max_tasks: int | None,
        memory_limit: int | None = None,
        kill_grace: float = 1.0,
        kill_on_cancel: bool = False,
        abort_signals: Iterable[int] = (),
    ) -> None:
        self.launcher = launcher
        self.max_tasks = _optional_count(max_tasks, "max_tasks_per_worker")
        self.memory_limit = _optional_count(memory_limit, "memory_limit")
        if memory_limit is not None and not os.path.exists("/proc/self"):
            raise ValueError("memory_limit needs /proc, which is not mounted")
        self.kill_grace = checked_seconds(kill_grace, "kill_grace")
        self.kill_on_cancel = kill_on_cancel
        self.kill_at = math.inf
        self.abort_signals = set(abort_signals)
        self.is_terminated = self._is_aborted = False
        self._reset()

    def _reset(self) -> None:
        self._owner = os.getpid()
        self._has_launched = False
        self._shortage_ends_at = self._give_up_at = self._abort_window_ends_at = -math.inf
        # Several threads use these, each through one atomic operation at a time.
        self.members: set[WorkerProcess] = set()
        self.serving: set[WorkerProcess] = set()  # those that have started, and take tasks
        self._standby: deque[WorkerProcess] = deque()
        self._retiring: deque[WorkerProcess] = deque()
        self._signalled: set[WorkerProcess] = set()  # lately, by one of `abort_signals`

    # Starting

    def acquire(self) -> WorkerProcess:
        """A worker for a thread to serve tasks with. Raises OutOfResources or OSError."""
        with contextlib.suppress(IndexError):
            return self._standby.popleft()
        return self._launch()

    def acquire_at_submit(self) -> WorkerProcess | None:
        """For a new worker thread: its first process, if the submitter has to start that.

        If the system refuses, the thread tries for itself.
        """
        if self._owner != os.getpid():  # forked, and those workers are the parent's
            self._reset()
        try:
            if not self._has_launched:
                self._has_launched = True
                for _ in range(self.launcher.launches_at_submit):
                    self._standby.append(self._launch())
        except OutOfResources:
            pass
        except BaseException:
            self._has_launched = False
            self.stop()
            raise
        with contextlib.suppress(OutOfResources):
            if self._standby or self.launcher.launches_at_submit:
                return self.acquire()
        return None

    def _launch(self) -> WorkerProcess:
        try:
            worker = WorkerProcess(self.launcher, measures_memory=self.memory_limit is not None)
        except (OSError, MemoryError, EOFError) as error:
            # A fork server that is short of something drops the connection.
            is_other = isinstance(error, OSError) and not isinstance(error, ConnectionError)
            if is_other and getattr(error, "errno", None) not in _SHORTAGES:
                raise
            raise OutOfResources(error) from None
        self.members.add(worker)
        return worker

    def note_start(self, worker: WorkerProcess) -> None:
        self.serving.add(worker)
        self._shortage_ends_at = -math.inf

    def may_retry_start(self, others_will_do: bool) -> bool:
        """Record a failed start. Return False once they have gone on so long that tasks fail."""
        if seconds_left(self._shortage_ends_at) < 0 or (others_will_do and self.serving):
            self._give_up_at = deadline_after(_SHORTAGE_PATIENCE)
        self._shortage_ends_at = deadline_after(_SHORTAGE_GAP)
        return seconds_left(self._give_up_at) > 0 and not self.is_time_to_kill()

    def make_way_for(self, priority: int) -> None:
        """Ask each less urgent task that runs in steps to return after the present one."""
        for worker in list(self.serving):
            if worker.priority < priority:
                worker.bridge.ask_to_yield()

    # Ending

    def end(self, worker: WorkerProcess) -> int:
        """Kill a worker unless it has exited, and return its exit code."""
        self.serving.discard(worker)
        try:
            return worker.end()
        finally:
            if worker.outside_signal() in self.abort_signals:
                self._note_signalled(worker)
            self.members.discard(worker)

    def retire(self, worker: WorkerProcess) -> None:
        """Let a worker exit in its own time, which does not hold up the one that replaces it."""
        self.serving.discard(worker)
        worker.close_requests()
        worker.wait_for_exit(_RETIREMENT_PATIENCE)
        self._retiring.append(worker)
        with contextlib.suppress(IndexError):
            for _ in range(len(self._retiring)):
                if (oldest := self._retiring.popleft()).has_exited():
                    self.end(oldest)
                else:
                    self._retiring.append(oldest)

    def stop(self, *workers: WorkerProcess) -> None:
        """Have these workers exit, and also the unused ones and those that are still retiring."""
        leaving = list(workers)
        for spares in (self._standby, self._retiring):
            with contextlib.suppress(IndexError):
                while True:
                    leaving.append(spares.popleft())
        for worker in leaving:  # all first, so that they exit at the same time
            self.serving.discard(worker)
            worker.close_requests()
        with contextlib.ExitStack() as endings:
            for worker in leaving:
                endings.callback(self.end, worker)
            for worker in leaving:  # it may still be flushing a queue, or running a thread
                while not worker.wait_for_exit(_KILL_CHECK_INTERVAL) and not self.is_time_to_kill():
                    pass

    def kill_after(self, seconds: float) -> None:
        """Have every worker that is still busy by then killed."""
        self.kill_at = min(self.kill_at, deadline_after(seconds))

    def is_time_to_kill(self) -> bool:
        return seconds_left(self.kill_at) <= 0

    def terminate(self, signal_number: int) -> None:
        """Signal every worker, and replace none."""
        self.is_terminated = True
        if self._owner == os.getpid():
            for worker in list(self.members):
                worker.send_signal(signal_number)

    # Killing every worker is how programs, and job schedulers, abort a standard pool.

    def abort(self, signal_number: int) -> None:
        self._is_aborted = True
        self.terminate(signal_number)

    def is_aborted(self) -> bool:
        """Whether every worker was killed at once. A single signalled worker is only a crash."""
        if (wait := seconds_left(self._abort_window_ends_at)) > 0 and not self._is_aborted:
            time.sleep(wait)
            workers = self._signalled | self.members
            self._is_aborted |= len(workers) > 1 and all(
                worker.outside_signal() in self.abort_signals for worker in workers
            )
        return self._is_aborted

    def _note_signalled(self, worker: WorkerProcess) -> None:
        if seconds_left(self._abort_window_ends_at) <= 0:
            self._signalled = set()
            self._abort_window_ends_at = deadline_after(_ABORT_WINDOW)
        self._signalled.add(worker)


def _optional_count(value: int | None, name: str) -> int | None:
    return None if value is None else checked_count(value, name, 1)

"""Supervision: one scheduler worker runs its tasks in one child, and replaces it as needed."""

import math
import signal
import time
from typing import Any

from fastexec._core.engine import CancellationTokenEx, Runner, Task
from fastexec._core.errors import OperationCancelled, describe
from fastexec._core.values import CancelReason
from fastexec._process.channel import ChannelBroken
from fastexec._process.crew import Crew
from fastexec._process.handle import WorkerProcess, describe_exit

_WATCH_INTERVAL = 0.02  # how late a busy worker's deadline, memory or silent death is noticed
_START_ATTEMPTS = 3


class _Overdue(ChannelBroken):
    pass


class _OverMemory(ChannelBroken):
    pass


class ProcessRunner(Runner):
    def __init__(self, crew: Crew) -> None:
        self._crew = crew
        self._hired = crew.hire_early()
        self._worker: WorkerProcess | None = None
        self._tasks_run = 0
        self._task: Task[Any] | None = None
        self._kill_at = math.inf

    def prepare(self) -> None:
        self._dismiss()
        # A write to a dead worker must fail with an error, whatever the program does on SIGPIPE.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGPIPE})
        for _ in range(_START_ATTEMPTS):
            try:
                _, error = self._start()
            except _Overdue:
                self._discard()
                return
            except ChannelBroken as reason:
                cause: BaseException = self._crash(reason)
                if self._crew.disbanded:
                    break
            except OSError as refusal:
                cause = refusal
            else:
                if error is None:
                    return
                self._dismiss()
                raise _broken("a worker's initializer failed", error.unpack())
        raise _broken("worker processes cannot start", cause)

    def run(self, task: Task[Any], token: CancellationTokenEx) -> Any:
        request = self._crew.codec.dump_call(*task._call())
        self._task = task
        self._kill_at = time.monotonic() + task._timeout + self._crew.kill_grace
        try:
            result, error = self._ask(request, token)
        except _Overdue:
            self._discard()
            raise OperationCancelled(CancelReason.TIMEOUT) from None
        except ChannelBroken as reason:
            raise self._crash(reason) from None
        finally:
            self._task = None
            self._kill_at = math.inf
            self._tasks_run += 1
            if self._tasks_run == self._crew.max_tasks:
                self.ready = False
        if error is not None:
            raise error.unpack()
        return result

    def close(self) -> None:
        self._dismiss()
        if self._hired is not None:
            self._crew.dismiss(self._hired)
        self._crew.dismiss_standby()

    def _dismiss(self) -> None:
        if self._worker is not None:
            self._crew.dismiss(self._worker)
            self._worker = None

    def _start(self) -> Any:
        self._worker = worker = self._hired or self._crew.hire()
        self._hired = None
        self._tasks_run = 0
        worker.channel.supervise(self._watch, _WATCH_INTERVAL)
        worker.channel.exchange(self._crew.launcher.greeting)
        return worker.channel.load()

    def _ask(self, request: list[Any], token: CancellationTokenEx) -> Any:
        if self._worker is not None:
            try:
                return self._exchange(self._worker, request, token)
            except ChannelBroken as reason:
                if type(reason) is not ChannelBroken or self._worker.bridge.was_received:
                    raise
                if self._crew.disbanded:
                    raise
        # The worker died while it was idle, which is no fault of this task.
        self.prepare()
        if self._worker is None:
            raise _Overdue
        return self._exchange(self._worker, request, token)

    def _exchange(
        self, worker: WorkerProcess, request: list[Any], token: CancellationTokenEx
    ) -> Any:
        mirror = worker.bridge.attach(token, worker.doorbell)
        try:
            worker.channel.exchange(request)
            reply = worker.channel.load()
        finally:
            mirror.detach()
        self._check_memory(worker)
        return reply

    def _watch(self) -> None:
        """Called while the channel waits. It raises to end the wait."""
        assert self._worker is not None
        if self._worker.has_exited():  # a process that it forked may be holding the pipe open
            raise ChannelBroken
        self._check_memory(self._worker)
        now = time.monotonic()
        if self._task is not None and now >= self._crew.kill_at:
            self._task.kill()
        if now >= min(self._kill_at, self._crew.kill_at) or (
            self._task is not None and self._task._kill_requested
        ):
            raise _Overdue

    def _check_memory(self, worker: WorkerProcess) -> None:
        limit = self._crew.memory_limit
        if limit is not None and (used := worker.peak_memory()) > limit:
            raise _OverMemory(f"passed its memory limit: {used:,} bytes against {limit:,}")

    def _discard(self) -> None:
        if self._worker is not None:
            self._crew.dismiss(self._worker, patience=0)
        self._worker = None
        self.ready = False

    def _crash(self, reason: ChannelBroken) -> Exception:
        from fastexec._process.errors import WorkerCrashed

        worker = self._worker
        assert worker is not None
        self._worker = None
        self.ready = False
        if isinstance(reason, _OverMemory):
            return WorkerCrashed(worker.pid, self._crew.dismiss(worker, patience=0), str(reason))
        exitcode = self._crew.dismiss(worker)  # with patience, to get its code and not our signal
        return WorkerCrashed(worker.pid, exitcode, describe_exit(exitcode))


def _broken(what: str, cause: BaseException) -> Exception:
    from fastexec._process.errors import BrokenProcessPool

    error = BrokenProcessPool(f"{what}: {describe(cause)}")
    error.__cause__ = cause
    return error

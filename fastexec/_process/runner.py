"""Supervision: one scheduler worker runs its tasks in one child, and replaces it as needed."""

import functools
import os
import signal
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fastexec._compat import count_level_changes
from fastexec._core.engine import (
    CancellationTokenEx,
    Runner,
    Scheduler,
    Task,
    count_restart,
    deadline_after,
    error_translator,
    is_native,
    priority_of,
    seconds_left,
    stop_request_of,
    take_request,
    threads_are_green,
    trace_here,
)
from fastexec._core.errors import OperationCancelled, describe
from fastexec._core.values import CancelReason
from fastexec._default import default_executor
from fastexec._on_demand import Demand
from fastexec._process.channel import ChannelBroken
from fastexec._process.exits import describe_exit
from fastexec._process.handle import WorkerProcess
from fastexec._process.pickling import PackedError
from fastexec._process.process_set import OutOfResources, ProcessSet
from fastexec._process.reports import Report, configure, logging_levels

if TYPE_CHECKING:
    from fastexec._process.errors import WorkerCrashed

_WATCH_INTERVAL = 0.02  # how late a busy worker's deadline, memory or silent death is noticed
_LONGEST_WATCH_INTERVAL = 0.1  # a longer gap was a pause, and does not count towards kill_grace
_START_ATTEMPTS = 3
_FIRST_RETRY_INTERVAL, _LONGEST_RETRY_INTERVAL = 0.05, 0.5
_CRASH_PATIENCE = 5.0  # for a worker that has closed its pipes to exit, and give its own code
_KILL_AFTER_GRACE, _KILL = 1, 2  # from stop_request_of()


class _Overdue(ChannelBroken):
    pass


class _OverMemory(ChannelBroken):
    pass


def process_scheduler(process_set: ProcessSet) -> Callable[..., Scheduler]:
    """The Scheduler class, with the arguments that have its tasks run on these processes."""
    return functools.partial(
        Scheduler,
        make_runner=functools.partial(ProcessRunner, process_set),
        executor_after=default_executor,
        on_urgent_task=process_set.make_way_for,
        pickle_call=lambda *call: process_set.launcher.codec.dump_call(*call),
    )


class ProcessRunner(Runner):
    def __init__(self, process_set: ProcessSet) -> None:
        self._process_set = process_set
        self._acquired = process_set.acquire_at_submit()
        self._worker: WorkerProcess | None = None
        self._tasks_run = self._step = 0
        self._task: Task[Any] | None = None
        self._token: CancellationTokenEx | None = None
        self._retry_interval = _FIRST_RETRY_INTERVAL
        self._grace_left = 0.0
        self._configured: tuple[int, bool] | None = None  # how its worker reports
        self._grace_counted_at: float | None = None

    def prepare(self) -> bool:
        if not threads_are_green():  # or the mask would be the whole program's
            # A write to a dead worker must fail with an error, whatever the program's handler.
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGPIPE})
        try:
            self._replace_worker()
        except OSError:
            pass  # each task tries again, and fails with the cause
        except OutOfResources:
            # Other threads' workers take the tasks meanwhile. With none, run() has to fail them.
            return not self._wait_to_retry(others_will_do=True)
        return True

    def run(self, task: Task[Any], token: CancellationTokenEx) -> Any:
        self._step = 0
        try:
            return self._run(task, token)
        except BaseException as error:
            if self._step:
                vars(error)["step"] = self._step
            if (translate := error_translator(task)) is None:
                raise
            translated = translate(error)
        try:
            raise translated  # outside the handler, so that it keeps nothing of the original
        finally:
            del translated

    def _run(self, task: Task[Any], token: CancellationTokenEx) -> Any:
        request, leading_args = take_request(task)
        if leading_args:
            request = self._process_set.launcher.codec.dump_continuation(request, leading_args)
        self._task, self._token = task, token
        self._grace_counted_at = None
        try:
            result, error = self._ask(request, token)
        except _Overdue:
            self._discard_worker()
            reason = token.reason or CancelReason.TIMEOUT
            raise OperationCancelled(reason, token.cancellation_message or "") from None
        except ChannelBroken as reason:
            raise self._crash(reason) from None
        finally:
            self._task = self._token = None
            self._tasks_run += 1
            if self._tasks_run == self._process_set.max_tasks:
                self.ready = False
            if not self.ready:
                count_restart()
        if error is not None:
            raise error.unpack()
        return result

    def close(self) -> None:
        own = [worker for worker in (self._worker, self._acquired) if worker is not None]
        self._worker = self._acquired = None
        self._process_set.stop(*own)

    # Starting a worker

    def _replace_worker(self) -> None:
        """Raises BrokenProcessPool if no worker can ever start, or what acquire() does."""
        self._retire_worker()
        if self._process_set.is_aborted():
            raise _broken("its workers were killed, and so the pool is no longer usable", None)
        for _ in range(_START_ATTEMPTS):
            try:
                _, error = self._start_worker()
            except _Overdue:
                self._discard_worker()
                return
            except ChannelBroken as reason:
                crash = self._crash(reason)
                if self._process_set.is_terminated:
                    break
                if crash.exitcode == os.EX_TEMPFAIL:
                    raise OutOfResources(crash) from None
            else:
                if error is None:
                    assert self._worker is not None
                    self._process_set.note_start(self._worker)
                    self._retry_interval = _FIRST_RETRY_INTERVAL
                    return
                self._retire_worker()
                raise _broken("a worker's initializer failed", error.unpack())
        # If others are running, then starting works at times, and is worth another try later.
        if self._process_set.serving and not self._process_set.is_terminated:
            raise OutOfResources(crash)
        raise _broken("worker processes cannot start", crash)

    def _start_worker(self) -> Any:
        self._worker = worker = self._acquired or self._process_set.acquire()
        self._acquired = None
        self._tasks_run, self._configured = 0, None
        worker.channel.supervise(self._watch, _WATCH_INTERVAL)
        worker.channel.exchange(self._process_set.launcher.first_message)
        return worker.channel.load()

    def _wait_to_retry(self, *, others_will_do: bool) -> bool:
        if not self._process_set.may_retry_start(others_will_do):
            return False
        time.sleep(self._retry_interval)
        self._retry_interval = min(2 * self._retry_interval, _LONGEST_RETRY_INTERVAL)
        return True

    def _replace_worker_for_task(self) -> WorkerProcess:
        while True:
            try:
                self._replace_worker()
            except (OutOfResources, OSError) as refusal:
                is_shortage = isinstance(refusal, OutOfResources)
                if is_shortage and self._wait_to_retry(others_will_do=False):
                    continue
                self.ready = False
                cause = refusal.args[0] if is_shortage else refusal
                raise _broken("worker processes cannot start", cause) from cause
            if self._worker is None:
                raise _Overdue
            return self._worker

    # Running a task

    def _ask(self, request: list[Any], token: CancellationTokenEx) -> Any:
        if (worker := self._worker) is not None:
            try:
                return self._configure_and_exchange(worker, request, token)
            except ChannelBroken as reason:
                if type(reason) is not ChannelBroken or worker.bridge.was_received:
                    raise
                if self._process_set.is_terminated:
                    raise
            count_restart()
        # The worker died while it was idle, which is no fault of this task.
        return self._configure_and_exchange(self._replace_worker_for_task(), request, token)

    def _configure_and_exchange(
        self, worker: WorkerProcess, request: list[Any], token: CancellationTokenEx
    ) -> Any:
        assert self._task is not None
        wanted = count_level_changes(), trace_here() is not None
        if wanted != self._configured and is_native(self._task):
            call = self._process_set.launcher.codec.dump_call(
                configure, (logging_levels(), wanted[1]), None
            )
            if self._exchange(worker, call, token)[1] is None:
                self._configured = wanted
        return self._exchange(worker, request, token)

    def _exchange(
        self, worker: WorkerProcess, request: list[Any], token: CancellationTokenEx
    ) -> Any:
        assert self._task is not None
        worker.priority = priority_of(self._task)
        mirror = worker.bridge.attach(token, worker.cancel_socket)
        try:
            worker.channel.exchange(request)
            request.clear()  # to make room for the result
            if type(reply := worker.channel.load()) is not tuple:
                reply = self._converse(worker, reply)
        except BaseException as error:
            # Only under a monkey patch can Ctrl-C be raised here, and leave the pipes out of step.
            if worker.channel.broken and not isinstance(error, ChannelBroken):
                self._discard_worker()
            raise
        finally:
            mirror.detach()
            self._step = worker.bridge.step
        self._check_memory(worker)
        return reply

    def _converse(self, worker: WorkerProcess, message: Any) -> Any:
        """Answer a running task's messages, until its reply comes."""
        watch_at = deadline_after(_WATCH_INTERVAL)
        while type(message) is not tuple:
            try:
                answer = self._answer(message)
            except BaseException:  # it would take the next task for that answer
                self._discard_worker()
                raise
            if seconds_left(watch_at) <= 0:  # the channel watches only a worker that is silent
                self._watch()
                watch_at = deadline_after(_WATCH_INTERVAL)
            worker.channel.exchange(answer)
            message = worker.channel.load()
        return message

    def _answer(self, message: Demand | Report) -> list[Any]:
        codec = self._process_set.launcher.codec
        try:
            if isinstance(message, Report):
                message.deliver()
                return codec.dump(None, to_worker=True)
            return codec.dump((message.look_up(), None), to_worker=True)
        except Exception as error:
            return codec.dump((None, PackedError.of(error, codec)), to_worker=True)

    def _watch(self) -> None:
        """Called while the channel waits. It raises to end the wait."""
        assert self._worker is not None
        if self._worker.has_exited():  # a process that it forked may be holding the pipe open
            raise ChannelBroken
        self._check_memory(self._worker)
        if self._process_set.is_time_to_kill():
            if self._task is not None:
                Task.kill(self._task)
            raise _Overdue
        request = 0 if self._task is None else stop_request_of(self._task)
        if (
            self._process_set.kill_on_cancel
            and self._token is not None
            and self._token.is_cancelled
        ):
            request = max(request, _KILL_AFTER_GRACE)
        if request == _KILL or (request == _KILL_AFTER_GRACE and self._is_grace_over()):
            raise _Overdue

    def _is_grace_over(self) -> bool:
        if self._grace_counted_at is None:
            self._grace_left = self._process_set.kill_grace
        else:
            self._grace_left -= min(-seconds_left(self._grace_counted_at), _LONGEST_WATCH_INTERVAL)
        self._grace_counted_at = deadline_after(0)
        return self._grace_left <= 0

    def _check_memory(self, worker: WorkerProcess) -> None:
        limit = self._process_set.memory_limit
        if limit is not None and (used := worker.peak_memory()) > limit:
            raise _OverMemory(f"passed its memory limit: {used:,} bytes against {limit:,}")

    # Ending a worker

    def _retire_worker(self) -> None:
        if self._worker is not None:
            self._process_set.retire(self._worker)
            self._worker = None

    def _discard_worker(self) -> None:
        if self._worker is not None:
            self._process_set.end(self._worker)
        self._worker = None
        self.ready = False

    def _crash(self, reason: ChannelBroken) -> WorkerCrashed:
        worker = self._worker
        assert worker is not None
        self._worker = None
        self.ready = False
        if not isinstance(reason, _OverMemory):
            worker.close_requests()
            worker.wait_for_exit(_CRASH_PATIENCE)
        exitcode = self._process_set.end(worker)

        # Imported only now, since that needs a descriptor and ending the worker has freed some.
        from fastexec._process.errors import WorkerCrashed

        if isinstance(reason, _OverMemory):
            return WorkerCrashed(worker.pid, exitcode, str(reason), over_memory_limit=True)
        return WorkerCrashed(worker.pid, exitcode, describe_exit(exitcode))


def _broken(what: str, cause: BaseException | None) -> Exception:
    from fastexec._process.errors import BrokenProcessPool

    error = BrokenProcessPool(what if cause is None else f"{what}: {describe(cause)}")
    error.__cause__ = cause
    return error

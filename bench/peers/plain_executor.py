"""The native API as one would write it in plain Python: the baseline for the compiled one.

It has what the benchmarks exercise: lanes, capacity, stats, tokens, context copies,
timestamps, futures, and replies on the worker or queued for `wait_for_idle`.
Leaving the rest out only makes it faster.
"""

import contextvars
import itertools
import logging
import threading
import time
from collections import Counter, deque
from concurrent.futures import Future

from fastexec import (
    CancelReason,
    Dispatch,
    ExecutorShutdown,
    OperationCancelled,
    Priority,
    QueueFull,
)

_ids = itertools.count(1)


class Token:
    def __init__(self):
        self._lock = threading.Lock()
        self._callbacks = []
        self.is_cancelled = False
        self.reason = self.cancellation_message = self.cancelled_at = None

    def throw_if_cancelled(self):
        if self.is_cancelled:
            raise OperationCancelled(self.reason, self.cancellation_message)

    def register(self, callback):
        with self._lock:
            if not self.is_cancelled:
                self._callbacks.append(callback)
                return
        callback(self)

    def cancel(self, reason=CancelReason.USER, message=""):
        with self._lock:
            if self.is_cancelled:
                return False
            self.reason, self.cancellation_message = reason, message
            self.cancelled_at = time.monotonic()
            self.is_cancelled = True
        for callback in self._callbacks:
            callback(self)
        return True


class Task(Future):
    def __init__(self, worker, args, reply, priority, dispatch):
        super().__init__()
        self.id = next(_ids)
        self.token = Token()
        self.priority = priority
        self.dispatch = dispatch
        self.queued_at = time.monotonic()
        self.started_at = self.finished_at = self.reply_error_message = None
        self._worker, self._args, self._reply = worker, args, reply
        self._context = contextvars.copy_context()

    def cancel(self):
        self.token.cancel()
        return super().cancel()

    def run(self):
        """Run the body, and return the name of the outcome."""
        outcome = self._run_body() if self.set_running_or_notify_cancel() else "cancelled"
        self._worker = self._args = self._context = None
        return outcome

    def run_reply(self):
        if self._reply is not None:
            try:
                self._reply(self)
            except Exception as error:
                self.reply_error_message = str(error)
                logging.exception("a reply raised")

    def _run_body(self):
        self.started_at = time.monotonic()
        try:
            result = self._context.run(self._worker, self.token, *self._args)
        except BaseException as error:
            self.finished_at = time.monotonic()
            self.set_exception(error)
            return "cancelled" if isinstance(error, OperationCancelled) else "failed"
        self.finished_at = time.monotonic()
        self.set_result(result)
        return "succeeded"


class Executor:
    def __init__(self, worker_count, queue_capacity=None):
        self._limit = float("inf") if queue_capacity is None else worker_count + queue_capacity
        self._lock = threading.Lock()
        self._work_arrived = threading.Condition(self._lock)
        self._became_idle = threading.Condition(self._lock)
        self._lanes = [deque() for _ in Priority]
        self._mailbox = deque()
        self._counts = Counter()
        self._queued = self._running = 0
        self._closed = False
        self._threads = [threading.Thread(target=self._work) for _ in range(worker_count)]
        for thread in self._threads:
            thread.start()

    def submit(
        self, worker, reply=None, priority=Priority.NORMAL, dispatch=Dispatch.WORKER, *, args=()
    ):
        if not callable(worker):
            raise TypeError("worker must be callable")
        task = Task(worker, args, reply, priority, dispatch)
        with self._lock:
            if self._closed or self._queued + self._running >= self._limit:
                self._counts["rejected"] += 1
                raise ExecutorShutdown if self._closed else QueueFull
            self._lanes[priority].append(task)
            self._queued += 1
            self._counts["submitted"] += 1
            self._work_arrived.notify()
        return task

    def get_stats(self):
        with self._lock:
            return dict(self._counts, queued=self._queued, running=self._running)

    def wait_for_idle(self, timeout=None):
        with self._lock:
            idle = self._became_idle.wait_for(lambda: not self._queued + self._running, timeout)
        while self._mailbox:
            self._mailbox.popleft().run_reply()
        return idle

    def shutdown(self):
        with self._lock:
            self._closed = True
            self._work_arrived.notify_all()
        for thread in self._threads:
            thread.join()

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.shutdown()

    def _work(self):
        while (task := self._take()) is not None:
            outcome = task.run()
            if task.dispatch is Dispatch.WORKER:
                task.run_reply()
            else:
                self._mailbox.append(task)
            with self._lock:
                self._running -= 1
                self._counts[outcome] += 1
                if not self._queued + self._running:
                    self._became_idle.notify_all()

    def _take(self):
        with self._lock:
            while not self._queued and not self._closed:
                self._work_arrived.wait()
            for lane in reversed(self._lanes):
                if lane:
                    self._queued -= 1
                    self._running += 1
                    return lane.popleft()
        return None

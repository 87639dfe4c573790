"""A task whose body does nothing until it is told to."""

import queue
import threading

import fastexec
from fastexec import CancelReason, OperationCancelled, TaskState
from support.kernels import Gate

BLOCK, UNBLOCK, FORK = "block", "unblock", "fork"
FORKS = 3


class Puppet:
    def __init__(self):
        self.task = None
        self.runs = 0
        self.replies = ()
        self._orders = queue.SimpleQueue()

    def tell(self, order):
        """An order is BLOCK, UNBLOCK, FORK, or the state to end in."""
        self._orders.put(order)

    def body(self, token):
        self.runs += 1
        order = self._orders.get()
        while order in (BLOCK, UNBLOCK, FORK):
            if order == FORK:
                for child in [fastexec.fork(lambda token: None) for _ in range(FORKS)]:
                    child.join()
            if order == BLOCK:
                with fastexec.blocking():
                    order = self._orders.get()
            else:
                order = self._orders.get()
        if order is TaskState.FAILED:
            raise LookupError("as told")
        if order is TaskState.CANCELLED:
            token.throw_if_cancelled()
            raise OperationCancelled(CancelReason.USER)

    def reply(self, task):
        assert task.done()
        on_main = threading.current_thread() is threading.main_thread()
        self.replies += ("main" if on_main else "worker",)

    def observe(self):
        # Not through task.token, which would keep the worker from reusing its token.
        snapshot = self.task.snapshot()
        return snapshot.state, snapshot.cancellation_reason, self.runs, self.replies


class LoopPuppet(Puppet):
    """A parallel loop of one chunk."""

    def __init__(self):
        super().__init__()
        self.gate = Gate()

    def tell(self, order):
        self.gate.failing_start = 0 if order is TaskState.FAILED else -1
        self.gate.open()

    def observe(self):
        self.runs = self.gate.entered
        return super().observe()

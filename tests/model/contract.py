"""What an executor must do, with no threads: each change takes full effect at once."""

import itertools
from dataclasses import dataclass

from fastexec import CancelReason, Dispatch, ExecutorStats, Priority, TaskState


@dataclass(eq=False)
class Job:
    priority: Priority
    dispatch: Dispatch | None  # None if it has no reply
    parent: int | None
    state: TaskState = TaskState.QUEUED
    reason: CancelReason | None = None
    runs: int = 0
    replies: tuple = ()  # the thread of each
    held: bool = False
    blocked: bool = False
    attempts: int = 1
    is_loop: bool = False
    turn: int = 0  # in its lane


class Contract:
    def __init__(self, worker_count, capacity, max_spares):
        self.worker_count = worker_count
        self.capacity = capacity
        self.max_spares = max_spares
        self.jobs = []
        self.mailbox = []
        self.cancelled_parents = {}
        self.rejected = self.retries = 0
        self.forks = 0
        self._turns = itertools.count()
        self.closed = False
        self.most_slots = worker_count

    def having(self, **fields):
        return [job for job in self.jobs if fields.items() <= vars(job).items()]

    def slots(self):
        return self.worker_count + min(len(self.having(blocked=True)), self.max_spares)

    def has_free_slot(self):
        return len(self.having(held=True)) < self.slots()

    def is_idle(self):
        return not (self.mailbox or self.having(held=True) or self.having(state=TaskState.QUEUED))

    def submit(self, job):
        queued = len(self.having(state=TaskState.QUEUED))
        has_room = self.has_free_slot() or self.capacity is None or queued < self.capacity
        if self.closed or not has_room:
            self.rejected += 1
            return False
        self.jobs.append(job)
        job.turn = next(self._turns)
        if job.parent in self.cancelled_parents:
            self.cancel(job, self.cancelled_parents[job.parent])
        self._spawn_workers()
        return True

    def fork_and_join(self, count):
        self.forks += count
        self.most_slots = max(self.most_slots, self.slots() + 1)  # a join of a stolen one blocks

    def finish(self, job, state):
        if state is TaskState.FAILED and job.runs < job.attempts and job.reason is None:
            job.state, job.held, job.blocked = TaskState.QUEUED, False, False
            job.turn = next(self._turns)
            self.retries += 1
            self._spawn_workers()
            return
        job.state, job.blocked = state, False
        if state is TaskState.CANCELLED:
            job.reason = job.reason or CancelReason.USER
        job.held = job.dispatch is Dispatch.SYNCHRONIZE
        self._reply(job, "worker")
        self._spawn_workers()

    def set_blocked(self, job, blocked):
        job.blocked = blocked
        self._spawn_workers()

    def cancel(self, job, reason):
        if job.state in (TaskState.QUEUED, TaskState.RUNNING):
            job.reason = job.reason or reason
        if job.state is TaskState.QUEUED:
            job.state = TaskState.CANCELLED
            self._reply(job, "main")  # the canceller
        return job.state is TaskState.CANCELLED

    def cancel_parent(self, parent, reason):
        if parent in self.cancelled_parents:
            return False
        self.cancelled_parents[parent] = reason
        for job in self.having(parent=parent):
            self.cancel(job, reason)
        return True

    def pump(self):
        due, self.mailbox = self.mailbox, []
        for job in due:
            job.replies += ("main",)
            job.held = False
        self._spawn_workers()
        return len(due)

    def resize(self, worker_count):
        self.worker_count = worker_count
        self._spawn_workers()

    def shutdown(self, cancel_pending):
        self.closed = True
        if cancel_pending:
            for job in self.jobs:
                self.cancel(job, CancelReason.SHUTDOWN)

    def stats(self):
        queued = self.having(state=TaskState.QUEUED)
        return ExecutorStats(
            worker_count=self.worker_count,
            queue_capacity=self.capacity,
            thread_count=None,  # it depends on when idle threads retire
            queued_count=len(queued),
            queued_by_priority={
                lane: sum(job.priority is lane for job in queued) for lane in Priority
            },
            running_count=len(self.having(held=True, blocked=False)),
            blocked_count=len(self.having(blocked=True)),
            submitted_count=len(self.jobs) + self.forks,
            succeeded_count=len(self.having(state=TaskState.SUCCEEDED, held=False)) + self.forks,
            failed_count=len(self.having(state=TaskState.FAILED, held=False)),
            cancelled_count=len(self.having(state=TaskState.CANCELLED, held=False)),
            rejected_count=self.rejected,
            retry_count=self.retries,
            restart_count=0,
            queue_wait=None,
            run_time=None,
        )

    def _reply(self, job, here):
        if job.dispatch is Dispatch.WORKER:
            job.replies += (here,)
        elif job.dispatch is not None:
            self.mailbox.append(job)

    def _spawn_workers(self):
        self.most_slots = max(self.most_slots, self.slots())
        while self.has_free_slot() and (queued := self.having(state=TaskState.QUEUED)):
            job = max(queued, key=lambda job: (job.priority, -job.turn))
            job.state, job.held, job.runs = TaskState.RUNNING, True, job.runs + 1

"""Random sequences of calls. After each, the executor must come to rest where the model does."""

import contextlib

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import fastexec
from fastexec import CancelReason, Dispatch, Priority, TaskState
from support.gates import PATIENCE, eventually
from support.kernels import kernels

from .contract import Contract, Job
from .puppet import BLOCK, FORK, FORKS, UNBLOCK, LoopPuppet, Puppet

PARENTS = range(3)
worker_counts = st.integers(1, 3)
reasons = st.sampled_from(CancelReason)
outcomes = st.sampled_from([TaskState.SUCCEEDED, TaskState.FAILED, TaskState.CANCELLED])
requests = st.tuples(
    st.sampled_from(Priority), st.sampled_from([*Dispatch, None]), st.sampled_from([None, *PARENTS])
)
picks = st.integers(0, 11)
when_running = precondition(lambda self: self.running())


class ExecutorMachine(RuleBasedStateMachine):
    executor = None

    @initialize(
        worker_count=worker_counts,
        capacity=st.sampled_from([None, 6, 2, 0]),
        max_spares=st.integers(0, 2),
        idle_timeout=st.sampled_from([None, 0]),
    )
    def start(self, worker_count, capacity, max_spares, idle_timeout):
        self.model = Contract(worker_count, capacity, max_spares)
        self.puppets = {}
        self.sources = [fastexec.CancellationTokenSourceEx() for _ in PARENTS]
        self.executor = fastexec.Executor(
            worker_count, capacity, max_spare_workers=max_spares, idle_timeout=idle_timeout
        )

    def teardown(self):
        if self.executor is not None:
            for puppet in self.puppets.values():
                puppet.tell(TaskState.SUCCEEDED)
            self.executor.shutdown(cancel_pending=True)

    @rule(burst=st.lists(requests, min_size=2, max_size=6))
    def try_submit(self, burst):
        for request in burst:
            job, puppet, options = self.prepare(*request)
            # Admission must not depend on who has woken, so there is seldom a rest in a burst.
            # But a more urgent job may overtake one that a waking worker has yet to take.
            if any(job.priority > other.priority for other in self.running()):
                self.comes_to_rest()
            puppet.task = self.executor.try_submit(puppet.body, **options)
            assert (puppet.task is not None) == self.model.submit(job)

    @rule(request=requests)
    def submit(self, request):
        job, puppet, options = self.prepare(*request)
        if self.model.submit(job):
            puppet.task = self.executor.submit(puppet.body, **options)
            return
        with pytest.raises(fastexec.ExecutorShutdown if self.model.closed else fastexec.QueueFull):
            self.executor.submit(puppet.body, **options)

    @precondition(lambda self: self.model.is_idle() and not self.model.closed)
    @rule(request=requests)
    def submit_with_retries(self, request):
        job, puppet, options = self.prepare(*request)
        job.attempts = 3
        assert self.model.submit(job)
        puppet.task = self.executor.submit(puppet.body, retry=fastexec.Retry(3), **options)

    # Free workers look in on a loop, and so for a moment leave a bounded queue less room.
    @precondition(lambda self: self.model.capacity is None and not self.model.closed)
    @rule(request=requests)
    def parallel_for(self, request):
        job, _, options = self.prepare(*request)
        job.is_loop = True
        puppet = self.puppets[job] = LoopPuppet()
        options |= {"reply": puppet.reply} if "reply" in options else {}
        assert self.model.submit(job)
        puppet.task = self.executor.parallel_for(
            kernels().pass_gate, 1, data=puppet.gate, **options
        )

    @when_running
    @rule(pick=picks)
    def fork_and_join(self, pick):
        job = choose(self.running(), pick)
        if not (job.is_loop or job.blocked or job.reason):
            self.puppets[job].tell(FORK)
            self.model.fork_and_join(FORKS)

    @when_running
    @rule(orders=st.lists(st.tuples(picks, st.none() | outcomes), min_size=2, max_size=6))
    def move_bodies_on(self, orders):
        """Each ends with an outcome or, given none, starts or stops blocking."""
        for pick, outcome in orders:
            if not self.running():
                return
            job = choose(self.running(), pick)
            if job.attempts > job.runs and self.model.having(state=TaskState.QUEUED):
                outcome = TaskState.SUCCEEDED  # another free worker would race its return
            if job.is_loop and outcome is not TaskState.FAILED:
                outcome = TaskState.SUCCEEDED
            if outcome is None:
                self.puppets[job].tell(UNBLOCK if job.blocked else BLOCK)
                self.model.set_blocked(job, not job.blocked)
            else:
                self.puppets[job].tell(outcome)
                self.model.finish(job, outcome)
            self.comes_to_rest()

    @precondition(lambda self: self.model.jobs)
    @rule(pick=picks, reason=reasons)
    def cancel(self, pick, reason):
        job = choose(self.model.jobs[::-1], pick)
        assert self.puppets[job].task.cancel_with_reason(reason) == self.model.cancel(job, reason)

    @when_running
    @rule(parent=st.sampled_from(PARENTS), reason=reasons)
    def cancel_parent(self, parent, reason):
        won = self.sources[parent].cancel_with_reason(reason)
        assert won == self.model.cancel_parent(parent, reason)

    @precondition(lambda self: self.model.mailbox)
    @rule()
    def pump(self):
        due = self.model.pump()
        while due > 0:  # a task is done a moment before its reply is posted
            ran = fastexec.check_synchronize(PATIENCE)
            assert 0 < ran <= due
            due -= ran

    @precondition(lambda self: self.model.jobs and not self.model.mailbox)
    @rule()
    def ask_whether_idle(self):
        assert self.executor.wait_for_idle(0) == self.model.is_idle()

    @when_running
    @rule(worker_count=worker_counts)
    def resize(self, worker_count):
        self.executor.resize(worker_count)
        self.model.resize(worker_count)

    @precondition(lambda self: len(self.model.jobs) >= 8)
    @rule(cancel_pending=st.booleans())
    def shutdown(self, cancel_pending):
        self.executor.shutdown(cancel_pending, wait=False)
        self.model.shutdown(cancel_pending)

    @precondition(lambda self: self.model.closed)
    @rule(idle_timeout=st.sampled_from([None, 0]))
    def join_and_start_again(self, idle_timeout):
        model = self.model
        for puppet in self.puppets.values():
            puppet.tell(TaskState.SUCCEEDED)
        self.executor.shutdown()
        while not model.is_idle():
            for job in self.running():
                model.finish(job, TaskState.SUCCEEDED)
            model.pump()
        assert self.observed() == self.expected()
        assert self.executor.get_stats().thread_count == 0
        self.start(model.worker_count, model.capacity, model.max_spares, idle_timeout)

    @invariant()
    def comes_to_rest(self):
        expected = self.expected()
        with contextlib.suppress(AssertionError):  # the next line shows the difference
            eventually(lambda: self.observed() == expected)
        assert self.observed() == expected
        threads = self.executor.get_stats().thread_count
        assert len(self.model.having(held=True)) <= threads <= self.model.most_slots

    def expected(self):
        jobs = [(job.state, job.reason, job.runs, job.replies) for job in self.model.jobs]
        return jobs, self.model.stats()

    def observed(self):
        stats = self.executor.get_stats()
        assert stats.submitted_count == (
            stats.queued_count
            + stats.running_count
            + stats.blocked_count
            + stats.succeeded_count
            + stats.failed_count
            + stats.cancelled_count
        )
        jobs = [self.puppets[job].observe() for job in self.model.jobs]
        return jobs, stats._replace(thread_count=None, queue_wait=None, run_time=None)

    def running(self):
        return self.model.having(state=TaskState.RUNNING)

    def prepare(self, priority, dispatch, parent):
        if parent in self.model.cancelled_parents and self.model.has_free_slot():
            parent = None  # a free worker would race the submitter to end it, and either may win
        job = Job(priority, dispatch, parent)
        puppet = self.puppets[job] = Puppet()
        options = {"priority": priority}
        if dispatch is not None:
            options.update(reply=puppet.reply, dispatch=dispatch)
        if parent is not None:
            options.update(token=self.sources[parent].token)
        return job, puppet, options


def choose(jobs, pick):
    return jobs[pick % len(jobs)]


TestExecutor = ExecutorMachine.TestCase
TestExecutor.settings = settings(
    max_examples=100,
    stateful_step_count=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
    phases=[Phase.generate],  # each failing attempt at shrinking would wait out PATIENCE
    report_multiple_bugs=False,
)

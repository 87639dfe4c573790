"""Random calls on thread executors that many threads share."""

import array
import contextlib
import gc
import random
import threading
from collections import Counter

import fastexec
from fastexec import CancelReason, Dispatch, Priority, futures
from support.gates import eventually
from support.kernels import kernels

from .ledger import Intended, Ledger

DISPATCHES = [None] * 8 + [Dispatch.WORKER] * 5 + [Dispatch.QUEUE] * 2 + [Dispatch.SYNCHRONIZE]
PRIORITIES = list(Priority)
REASONS = list(CancelReason)
MOMENT = 0.0002
LANES = NATIVE, BOUNDED, STANDARD = range(3)

WEIGHTS = {
    "submit": 700,
    "submit_standard": 250,
    "submit_with_timeout": 30,
    "submit_forker": 60,
    "submit_with_retries": 40,
    "parallel_for": 40,
    "continue_task": 200,
    "cancel": 400,
    "cancel_parent": 20,
    "set_deadline": 10,
    "wait": 30,
    "check_stats": 100,
    "resize": 10,
    "drop_finalizer": 20,
    "collect_garbage": 2,
    "shutdown": 2,
}


class Passing(Intended):
    """It is retried, unless its task has been cancelled."""


class Traffic:
    """Any thread, signal handler or finalizer may call `act`."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.log = []  # the name of each operation
        self.ledgers = []
        self.current = [self.open_ledger(lane) for lane in LANES]
        self.parent = fastexec.CancellationTokenSourceEx()
        self.finalized = []
        self.kernel = kernels().count_visits
        self.recent = [None] * 16
        self.offer(self.current[NATIVE], self.polling)
        self.recent = [next(filter(None, self.recent))] * len(self.recent)

    def act(self, count=1):
        for name in self.random.choices(list(WEIGHTS), WEIGHTS.values(), k=count):
            self.log.append(name)
            getattr(self, name)()

    def close_and_audit(self):
        eventually(self.collect_the_last_finalizers)
        for ledger in self.ledgers:
            ledger.executor.shutdown()
        counts = Counter(self.log, operations=len(self.log))
        for ledger in self.ledgers:
            counts += ledger.audit()
            for entry in ledger.entries:
                if entry.task is not None and not entry.task.cancelled():
                    assert_outcome_is_its_own(entry)
        return counts

    def collect_the_last_finalizers(self):
        gc.collect()  # which does nothing while another thread is collecting
        return len(self.finalized) == self.log.count("drop_finalizer")

    def open_ledger(self, lane):
        choice = self.random.choice
        if lane == STANDARD:
            executor = futures.ThreadPoolExecutor(choice([1, 4]))
        else:
            executor = fastexec.Executor(
                choice([1, 2, 4]),
                choice([0, 4, 64]) if lane == BOUNDED else None,
                idle_timeout=choice([0, MOMENT, None]),
                max_spare_workers=choice([0, 2, 8]),
            )
        ledger = Ledger(executor)
        self.ledgers.append(ledger)
        return ledger

    def native(self):
        return self.current[self.random.choice([NATIVE, NATIVE, BOUNDED])]

    def options(self, entry):
        choice = self.random.choice
        return entry.reply_options(choice(DISPATCHES)) | {
            "priority": choice(PRIORITIES),
            "token": choice([None, None, self.parent.token]),
            "args": (entry,),
        }

    def accepted(self, ledger, entry, task):
        entry.task = task
        self.recent[self.random.randrange(len(self.recent))] = ledger, task
        if self.random.random() < 0.2:
            entry.watch()

    # Bodies

    def plain(self, entry):
        entry.notes.append("run")
        if self.random.random() < 0.05:
            raise Intended
        return id(entry)

    def polling(self, token, entry):
        token.throw_if_cancelled()
        return self.plain(entry)

    def following(self, token, result, entry):
        return self.polling(token, entry)

    def overrunning(self, token, entry):
        assert token.wait_for_cancellation()
        return self.polling(token, entry)

    def forking(self, token, entry, ledger, depth):
        children = [ledger.new_entry() for _ in range(2 if depth else 0)]
        for child in children:
            self.log.append("fork")
            child.task = fastexec.fork(self.forking, child, ledger, depth - 1)
        for child in children:
            self.random.choice([child.task.join, child.task.result, child.task.cancel])()
        return self.polling(token, entry)

    # Operations

    def submit(self):
        self.offer(self.native(), self.polling, timeout=self.random.choice([None, None, 0, 3600]))

    def submit_with_timeout(self):
        self.offer(self.native(), self.overrunning, timeout=MOMENT, queue_timeout=MOMENT)

    def submit_forker(self):
        ledger = self.native()
        self.offer(ledger, lambda token, entry: self.forking(token, entry, ledger, 2))

    def submit_with_retries(self):
        failures = self.random.randrange(3)

        def flaky(token, entry):
            nonlocal failures
            if (failures := failures - 1) >= 0:
                raise Passing
            return self.polling(token, entry)

        retry = fastexec.Retry(3, self.random.choice([0, MOMENT]), on=Passing)
        self.offer(self.native(), flaky, retry=retry)

    def parallel_for(self):
        ledger = self.native()
        entry = ledger.new_entry()
        entry.visits = array.array("q", bytes(8 * self.random.choice([0, 1, 500])))
        options = self.options(entry)
        del options["args"]
        try:
            task = ledger.executor.parallel_for(
                self.kernel, len(entry.visits), data=entry.visits, grain=3, **options
            )
        except fastexec.QueueFull, fastexec.ExecutorShutdown:
            ledger.rejected.append(entry)
        else:
            self.accepted(ledger, entry, task)

    def offer(self, ledger, body, **options):
        entry = ledger.new_entry()
        task = ledger.executor.try_submit(body, **self.options(entry), **options)
        if task is None:
            ledger.rejected.append(entry)
        else:
            self.accepted(ledger, entry, task)

    def submit_standard(self):
        ledger = self.current[STANDARD]
        entry = ledger.new_entry()
        try:
            task = ledger.executor.submit(self.plain, entry)
        except RuntimeError:
            assert ledger is not self.current[STANDARD]  # it has been shut down
            ledger.rejected.append(entry)
        else:
            self.accepted(ledger, entry, task)

    def continue_task(self):
        ledger, task = self.random.choice(self.recent)
        entry = ledger.new_entry()
        with contextlib.suppress(fastexec.ExecutorShutdown):
            self.accepted(ledger, entry, task.then(self.following, **self.options(entry)))

    def cancel(self):
        _, task = self.random.choice(self.recent)
        if task.cancel_with_reason(self.random.choice(REASONS)):
            assert task.cancelled()

    def cancel_parent(self):
        parent, self.parent = self.parent, fastexec.CancellationTokenSourceEx()
        parent.cancel()

    def set_deadline(self):
        self.parent.cancel_after(10 * MOMENT)

    def wait(self):
        _, task = self.random.choice(self.recent)
        # A signal handler may have interrupted the very call that would end the task.
        on_main = threading.current_thread() is threading.main_thread()
        if task.wait_for(MOMENT if on_main else None):
            assert task.done()
        else:
            assert on_main

    def check_stats(self):
        stats = self.random.choice(self.current).executor.get_stats()
        parts = [stats.queued_count, stats.running_count, stats.blocked_count]
        parts += [stats.succeeded_count, stats.failed_count, stats.cancelled_count]
        assert min(parts) >= 0, stats
        assert sum(parts) == stats.submitted_count, stats

    def resize(self):
        self.native().executor.resize(self.random.randint(1, 6))

    def drop_finalizer(self):
        Finalizer(self)

    def collect_garbage(self):
        gc.collect(self.random.choice([0, 1]))

    def shutdown(self):
        lane = self.random.choice(LANES)
        old, self.current[lane] = self.current[lane], self.open_ledger(lane)
        keyword = "cancel_futures" if lane == STANDARD else "cancel_pending"
        cancel, wait = self.random.choices([False, True], k=2)
        old.executor.shutdown(wait=wait, **{keyword: cancel})


class Finalizer:
    """Garbage that submits and cancels on whichever thread the collector next interrupts."""

    def __init__(self, traffic):
        self.traffic = traffic
        self.cycle = self

    def __del__(self):
        self.traffic.log += ["submit", "cancel"]
        self.traffic.submit()
        self.traffic.cancel()
        self.traffic.finalized.append(True)


def assert_outcome_is_its_own(entry):
    error = entry.task.exception()
    if entry.visits is not None:
        assert (error, set(entry.visits) - {1}) == (None, set())
    elif error is None:
        assert entry.task.result() == id(entry)
        assert "run" in entry.notes
    elif not isinstance(error, Intended):
        raise error

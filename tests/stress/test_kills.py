"""Workers are killed while they idle, read a request, run a body or write a result."""

import multiprocessing
import os
import random
import signal
import time
from collections import Counter

import fastexec
from fastexec import Dispatch, futures
from support.processes import is_alive

from .ledger import Ledger
from .victims import work, work_with_token

WORKERS = 2
KILLS_PER_EXECUTOR = 5
BALLASTS = [b"", b"", os.urandom(300_000)]  # the last is too large to cross in one write


class Trial:
    def __init__(self, executor, journal, seed):
        self.ledger = Ledger(executor)
        self.journal = journal
        self.random = random.Random(seed)
        self.ballasts = []
        self.killed = set()
        journal.write_text("")

    def submit(self):
        choice, executor = self.random.choice, self.ledger.executor
        entry = self.ledger.new_entry()
        args = (str(self.journal), len(self.ballasts), choice([0, 0, 0.002]), choice(BALLASTS))
        self.ballasts.append(args[-1])
        if isinstance(executor, fastexec.Executor):
            reply = entry.reply_options(choice(list(Dispatch)))
            entry.task = executor.submit(work_with_token, args=args, **reply)
        else:
            entry.task = executor.submit(work, *args)
        entry.watch()
        return entry.task

    def kill_one(self):
        # The pid comes from a result, so it is one of this executor's workers, and past its
        # start: three deaths in a row while starting would rightly break the executor.
        probe = self.submit()
        if probe.exception() is not None or (pid := probe.result()[0]) in self.killed:
            return
        burst = [self.submit() for _ in range(self.random.randrange(12))]
        for task in burst[::5]:
            if self.random.random() < 0.3:
                task.cancel()
        time.sleep(self.random.uniform(0, 0.002))
        self.killed.add(pid)
        os.kill(pid, signal.SIGKILL)

    def play(self):
        with self.ledger.executor:
            while len(self.killed) < KILLS_PER_EXECUTOR:
                self.kill_one()
        return self.audit()

    def audit(self):
        counts = self.ledger.audit()
        runs = Counter(map(int, self.journal.read_text().split()))
        assert max(runs.values()) == 1
        crashes, workers = [], set()
        for number, task in enumerate(self.ledger.tasks()):
            if task.cancelled():
                assert number not in runs
            elif (error := task.exception()) is None:
                assert task.result()[1:] == (number, self.ballasts[number])
                workers.add(task.result()[0])
            else:
                assert isinstance(error, fastexec.WorkerCrashed)
                assert error.exitcode == -signal.SIGKILL
                crashes.append(error.pid)
        assert len(crashes) == len(set(crashes)), "one death failed two tasks"
        assert set(crashes) <= self.killed
        assert not any(map(is_alive, workers))
        return counts + Counter(kills=len(self.killed))


def test_killed_workers_fail_only_their_own_tasks(stress, tmp_path):
    def play_round(seed):
        context = multiprocessing.get_context("forkserver")
        native = fastexec.ProcessExecutor(WORKERS)
        standard = futures.ProcessPoolExecutor(WORKERS, mp_context=context)
        journal = tmp_path / "journal"
        return Trial(native, journal, seed).play() + Trial(standard, journal, seed).play()

    stress(play_round, "kills", 1_000)

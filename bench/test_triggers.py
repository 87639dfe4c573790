"""Deadlines, timers, watches, fork/join and blocking."""

import asyncio
import os
import resource
import statistics
import threading
import time

import pytest

import fastexec
from results import Bound
from support.gates import eventually
from support.manual import examples
from workloads import fibonacci, forking_fibonacci, native_burst

COUNT = 50_000


def test_arming_and_cancelling_a_deadline(race):
    def ours():
        for _ in range(COUNT):
            fastexec.CancellationTokenSource.new_timeout(60).cancel()

    async def with_asyncio():
        call_later = asyncio.get_running_loop().call_later
        for _ in range(COUNT):
            call_later(60, print).cancel()

    peers = {"asyncio call_later": (lambda: asyncio.run(with_asyncio()), 2)}
    race("Arm and cancel a deadline", ours, peers, count=COUNT)


def test_a_token(race):
    def ours():
        for _ in range(COUNT):
            source = fastexec.CancellationTokenSourceEx()
            source.cancel()
            assert source.token.is_cancelled

    def with_an_event():
        for _ in range(COUNT):
            event = threading.Event()
            event.set()
            assert event.is_set()

    race(
        "Make, cancel and read a token",
        ours,
        {"threading.Event": (with_an_event, None)},
        count=COUNT,
    )


def test_many_timers_and_watches(report):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    events = [os.eventfd(0) for _ in range(5000)]
    due, lateness = {}, {"timer": [], "watch": []}

    def noting(kind, key):
        return lambda *args: lateness[kind].append(time.monotonic() - due[kind, key])

    with fastexec.Executor(2) as executor:
        timers = [executor.timer(noting("timer", number), 600) for number in range(10_000)]
        for event in events:
            executor.watch(event, noting("watch", event))
        time.sleep(2)  # for the threads of earlier benchmarks to retire
        cpu_time = time.process_time()
        time.sleep(2)
        report(
            Bound(
                "10,000 timers and 5,000 watches: CPU while quiet",
                (time.process_time() - cpu_time) / 2,
                "%",
                0.001,
            )
        )
        report(
            Bound(
                "10,000 timers and 5,000 watches: extra threads",
                sum(thread.name.startswith("fastexec") for thread in threading.enumerate()),
                "",
                1,
            )
        )

        start = time.monotonic() + 0.2
        for number, timer in enumerate(timers):
            due["timer", number] = start + number / len(timers)
            timer.set(due["timer", number] - time.monotonic())
        for number, event in enumerate(events):
            time.sleep(max(start + number / len(events) - time.monotonic(), 0))
            due["watch", event] = time.monotonic()
            os.eventfd_write(event, 1)
        eventually(lambda: sum(map(len, lateness.values())) == 15_000)
    for event in events:
        os.close(event)
    for kind, times in lateness.items():
        report(
            Bound(
                f"All firing within a second: a {kind}'s lateness",
                statistics.median(times),
                "s",
                1e-3,
            )
        )


@pytest.mark.parametrize("workers", [1, 2])
def test_a_fork(report, workers):
    def seconds(action):
        began = time.perf_counter()
        assert action() == 75_025
        return time.perf_counter() - began

    with fastexec.Executor(workers) as executor:
        extra = statistics.median(
            seconds(lambda: executor.submit(forking_fibonacci, args=(25,)).result())
            - seconds(lambda: fibonacci(None, 25))
            for _ in range(9)
        )
        forks = executor.get_stats().submitted_count / 9
    report(
        Bound(
            f"A fork and its join, in Fibonacci of 25 on {workers} worker(s)",
            extra / forks,
            "s",
            1.5e-6,
        )
    )


def test_blocked_tasks_leave_the_rest_at_full_speed(race, report):
    release = threading.Event()

    def block(token):
        with fastexec.blocking():
            release.wait()

    with fastexec.Executor(2) as hampered, fastexec.Executor(2) as free:
        for _ in range(50):
            hampered.submit(block)
        eventually(lambda: hampered.get_stats().blocked_count == 50)
        peers = {"none blocked": (lambda: native_burst(free, COUNT), 0.9)}
        race(
            "A burst beside 50 blocked tasks",
            lambda: native_burst(hampered, COUNT),
            peers,
            count=COUNT,
            rounds=21,
        )
        release.set()
        time.sleep(1)
        report(
            Bound(
                "Threads a second after those are released",
                hampered.get_stats().thread_count,
                "",
                2,
            )
        )


def test_stopping_the_log_scanner(report):
    [example] = [each for each in examples("python") if "def scan(" in each.code]
    names = {}
    exec(example.code, names)
    waits = []
    for _ in range(9):
        stalled = fastexec.Event()
        os.write(names["writer"], b"ERROR again\n")
        with fastexec.Executor(2) as executor, executor.io(names["reader"]) as log:
            task = executor.submit(
                names["scan"], args=(log, lambda errors, event=stalled: event.set())
            )
            stalled.wait()
            time.sleep(0.01)
            began = time.perf_counter()
            task.cancel()
            task.wait_for()
            waits.append(time.perf_counter() - began)
        assert task.cancelled()
    report(Bound("Stopping the manual's log scanner, at worst", max(waits), "s", 0.1))

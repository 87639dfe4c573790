import math
import threading
import time

import pytest

from support.gates import PATIENCE, Gate, eventually
from support.processes import run_script


def test_it_fires_once_and_not_early(executor, calls):
    before = time.monotonic()
    executor.timer(lambda token: calls(token, time.monotonic()), due=0.02)
    assert calls.next()[0] >= before + 0.02
    assert calls.none_within()


def test_set_replaces_the_schedule(executor, calls):
    timer = executor.timer(calls, due=3600)
    timer.set(0)
    calls.next()
    timer.set(None, period=0.001)
    for _ in range(3):
        calls.next()
    timer.set(None)
    eventually(lambda: timer.wait_for_callbacks() or not drain(calls))


def drain(calls):
    """Return whether there was anything to discard."""
    was_quiet = calls.none_within()
    while not calls.none_within(0):
        calls.next()
    return not was_quiet


def test_a_periodic_timer_keeps_to_its_first_schedule(executor):
    period, starts, enough = 0.04, [], threading.Event()

    def callback(token):
        starts.append(time.monotonic())
        time.sleep(period * 1.3)
        if len(starts) == 10:
            enough.set()

    before = time.monotonic()
    with executor.timer(callback, period=period):
        assert enough.wait(PATIENCE)
    # A schedule counted from each callback would spread them evenly over the period.
    phases = sorted((start - before) % period for start in starts)
    assert phases[len(phases) // 2] < period / 4


def test_a_periodic_timer_never_overlaps_itself(executor):
    gate = Gate()
    with executor.timer(gate, period=0.001):
        gate.await_arrival()
        time.sleep(0.05)
        assert executor.get_stats().submitted_count == 1
        gate.open()
        gate.await_arrival(3)


def test_a_callback_that_rearms_during_close_is_ignored(executor, gate):
    timer = executor.timer(lambda token: (gate(), timer.set(0)))
    timer.set(0)
    gate.await_arrival()
    executor.submit(lambda token: (eventually(lambda: timer._scope.is_closed), gate.open()))
    timer.close()
    executor.wait_for_idle()
    assert executor.get_stats().succeeded_count == 2


@pytest.mark.parametrize(
    "schedule", [{"due": -1}, {"due": math.nan}, {"period": 0}, {"period": math.inf}]
)
def test_a_bad_schedule_is_refused(executor, calls, schedule):
    with pytest.raises(ValueError, match=next(iter(schedule))):
        executor.timer(calls, **schedule)


def test_timers_watches_and_deadlines_share_one_thread_that_sleeps():
    output = run_script("""
        import os, pathlib, threading, time, fastexec
        executor = fastexec.Executor(2)
        for _ in range(300):
            executor.watch(os.pipe()[0], print, timeout=3600)
        for _ in range(10_000):
            executor.timer(print, due=3600)
        source = fastexec.CancellationTokenSource.new_timeout(3600)
        [_, reactor] = threading.enumerate()
        status = pathlib.Path(f"/proc/self/task/{reactor.native_id}/status")
        wake_ups = lambda: status.read_text().split("voluntary_ctxt_switches")[1]
        time.sleep(0.2)
        before = wake_ups()
        time.sleep(0.3)
        print(wake_ups() == before)
    """)
    assert output == "True"

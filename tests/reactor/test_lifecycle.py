"""What work, timers, watches and I/O objects have in common."""

import contextlib
import contextvars
import gc
import os
import threading
import weakref

import pytest

import fastexec
from fastexec import ExecutorShutdown, Priority
from support.bodies import echo
from support.gates import PATIENCE, Gate, eventually, in_thread
from support.processes import run_script


@pytest.fixture(params=["work", "timer", "watch", "io"])
def make(request):
    """Makes a trigger of each kind in turn, and a function that triggers it once."""
    with contextlib.ExitStack() as stack:

        def make(owner, callback):
            if request.param == "work":
                work = owner.work(callback)
                return work, work.submit
            if request.param == "timer":
                timer = owner.timer(callback)
                return timer, lambda: timer.set(0)
            if request.param == "watch":
                event = fastexec.Event()
                watch = owner.watch(event, callback)
                return watch, lambda: watch.set() if event.is_set() else event.set()
            io = owner.io(stack.enter_context(open(os.devnull, "wb")), callback)
            return io, lambda: io.write(b"x")

        yield make


def wait_until_queued(executor, count=1):
    eventually(lambda: executor.get_stats().queued_count == count)


def test_callbacks_are_ordinary_tasks_with_the_groups_priority(make, threads, gate):
    executor = threads(1, name="ordinary")
    executor.submit(gate)
    gate.await_arrival()
    variable = contextvars.ContextVar("variable")
    variable.set("maker's")
    seen = []

    def callback(token, *args):
        seen.append((threading.current_thread().name, fastexec.current_token() is token))
        seen.append(variable.get())

    trigger, fire = make(executor.group(Priority.HIGH), callback)
    fire()
    wait_until_queued(executor)
    assert executor.get_stats().queued_by_priority[Priority.HIGH] == 1
    gate.open()
    trigger.wait_for_callbacks()
    assert seen == [("ordinary_0", True), "maker's"]


def test_a_full_queue_delays_it_and_never_loses_it(make, threads, gate, calls):
    executor = threads(1, 0)
    executor.submit(gate)
    trigger, fire = make(executor, calls)
    fire()
    eventually(lambda: not trigger._scope.is_empty)
    assert executor.get_stats()[3:4] == (0,)
    gate.open()
    calls.next()
    assert executor.get_stats().rejected_count == 0


def test_an_exception_is_logged_and_ends_no_thread(make, threads, caplog):
    executor = threads(1)
    trigger, fire = make(executor, lambda token, *args: 1 / 0)
    for count in (1, 2):
        fire()
        eventually(lambda: executor.get_stats().failed_count == count)  # noqa: B023
    trigger.close()
    assert [(r.name, r.exc_info[0]) for r in caplog.records] == [
        ("fastexec", ZeroDivisionError)
    ] * 2


@pytest.mark.parametrize("method", ["close", "wait_for_callbacks"])
@pytest.mark.parametrize("cancel_pending", [False, True])
def test_it_waits_for_running_callbacks_and_runs_or_cancels_queued_ones(
    make, threads, gate, method, cancel_pending
):
    executor = threads(1)
    finished = []
    trigger, fire = make(
        executor, lambda token, *args: (gate(), finished.append(token.is_cancelled))
    )
    fire()
    gate.await_arrival()
    fire()
    wait_until_queued(executor)
    returned = threading.Event()
    waiting = in_thread(lambda: (getattr(trigger, method)(cancel_pending), returned.set()))
    wait_until_queued(executor, 0 if cancel_pending else 1)
    assert not returned.wait(0.02)
    gate.open()
    waiting()
    assert finished == ([True] if cancel_pending else [False, False])


def test_no_callback_starts_or_runs_after_close_has_returned(make, executor):
    for _ in range(200):
        closed, late = threading.Event(), []
        trigger, fire = make(executor, lambda token, *args: late.append(closed.is_set()))  # noqa: B023
        fire()
        trigger.close()
        closed.set()
        executor.wait_for_idle()
        assert True not in late


def test_closing_twice_works_and_using_it_then_raises(make, executor, calls):
    trigger, fire = make(executor, calls)
    fire()
    with trigger:
        calls.next()
    trigger.close(cancel_pending=True)
    trigger.wait_for_callbacks()
    with pytest.raises(RuntimeError, match="closed"):
        fire()


@pytest.mark.parametrize("spares", [0, 256])
@pytest.mark.parametrize("cancel_pending", [False, True])
def test_its_own_callbacks_may_close_it_but_not_wait_for_it(
    make, threads, gate, spares, cancel_pending
):
    executor = threads(1, max_spare_workers=spares)
    ran = []

    def callback(token, *args):
        gate()
        with pytest.raises(RuntimeError, match="never end"):
            trigger.wait_for_callbacks()
        trigger.close(cancel_pending)
        ran.append(True)

    trigger, fire = make(executor, callback)
    fire()
    gate.await_arrival()
    fire()
    wait_until_queued(executor)
    gate.open()
    assert executor.wait_for_idle(PATIENCE)
    assert len(ran) == (1 if cancel_pending else 2)


def test_two_callbacks_may_close_each_others_triggers(make, executor):
    gate = Gate()
    first, fire_first = make(executor, lambda token, *args: (gate(), second.close()))
    second, fire_second = make(executor, lambda token, *args: (gate(), first.close()))
    fire_first()
    fire_second()
    gate.await_arrival(2)
    gate.open()
    assert executor.wait_for_idle(PATIENCE)
    assert executor.get_stats().succeeded_count == 2


@pytest.mark.parametrize("cancel_pending", [False, True])
def test_shutdown_closes_it(make, executor, calls, cancel_pending):
    trigger, fire = make(executor.group(), calls)
    fire()
    calls.next()
    executor.shutdown(cancel_pending)
    with pytest.raises(ExecutorShutdown):
        fire()
    with pytest.raises(ExecutorShutdown):
        make(executor, calls)
    trigger.close()


def test_a_callback_must_be_callable(make, executor):
    with pytest.raises(TypeError, match="callable"):
        make(executor, 5)


def test_one_that_is_dropped_is_freed_once_it_has_fired(make, executor, calls):
    trigger, fire = make(executor, calls)
    reference = weakref.ref(trigger)
    fire()
    del trigger, fire
    calls.next()
    eventually(lambda: gc.collect() >= 0 and reference() is None)


def test_work_passes_its_arguments_and_returns_a_task(executors):
    with executors(2).work(echo) as work:
        tasks = [work.submit(number) for number in range(50)]
    assert [task.result(0) for task in tasks] == [*range(50)]


def test_armed_triggers_neither_delay_exit_nor_fire_in_a_forked_child():
    output = run_script("""
        import os, socket, sys, warnings, fastexec
        warnings.simplefilter("ignore", DeprecationWarning)
        executor, parent, fired = fastexec.Executor(1), os.getpid(), fastexec.Event()
        ours, theirs = socket.socketpair()

        def callback(token, *args):
            assert os.getpid() == parent
            fired.set()

        def again(token):
            restless.set(0)

        restless = executor.timer(again)
        restless.set(0)
        ticking = executor.timer(callback, period=0.001)
        executor.io(socket.socket(fileno=os.dup(theirs.fileno())).detach()).read(1).then(print)
        watch = executor.watch(ours, lambda *_: print("signalled", os.getpid() == parent))
        fired.wait()
        if os.fork() == 0:
            watch.close()
            ticking.close()
            fresh = fastexec.Event()
            executor.watch(os.open(os.devnull, os.O_RDONLY), lambda *args: fresh.set())
            sys.exit(not fresh.wait(20))
        assert os.wait()[1] == 0
        fired.clear()
        executor.watch(ours, lambda *args: fired.set())
        ticking.close()
        fired.clear()
        theirs.send(b"!")
        fired.wait()
    """)
    assert output == "signalled True"

"""Signal handlers, finalizers and Ctrl-C, at the points where a call of ours is half done.

A handler can run wherever Python code does, so these tests put its action into that code.
"""

import concurrent.futures
import gc
import os
import sys
import threading

import pytest

from fastexec import CancellationTokenSource, wait
from fastexec._core.engine import NativeExecutorBase, Runner, Scheduler, add_waiter, scheduler_of
from fastexec._reactor.transfers import StreamQueue
from support.bodies import echo, fail, until_cancelled
from support.gates import PATIENCE, Calls, eventually, in_thread
from support.processes import run_script


@pytest.fixture
def interrupt(monkeypatch):
    """Has a handler run just before the next call of a method."""

    def before(cls, name, handler):
        original = getattr(cls, name)

        def interrupted(*args):
            setattr(cls, name, original)
            handler()
            return original(*args)

        monkeypatch.setattr(cls, name, interrupted)

    return before


def ctrl_c():
    raise KeyboardInterrupt


class Waiter:
    def __init__(self, on_cancelled):
        self.add_cancelled = lambda task: on_cancelled()


@pytest.mark.parametrize("ending", ["shutdown", "close"])
def test_a_handler_may_end_things_while_a_cancellation_is_announced(threads, gate, ending):
    executor, replies = threads(1), []
    executor.submit(gate)
    gate.await_arrival()
    group = executor.group()
    task = group.submit(echo, replies.append)
    end = executor.shutdown if ending == "shutdown" else group.close
    add_waiter(task, Waiter(lambda: (gate.open(), end())))
    assert task.cancel()
    assert replies == [task]


def test_ctrl_c_while_one_waiter_is_told_does_not_strand_the_next(threads, gate):
    executor, told = threads(1), []
    executor.submit(gate)
    gate.await_arrival()
    task = executor.submit(echo)
    add_waiter(task, Waiter(ctrl_c))
    add_waiter(task, Waiter(lambda: told.append(True)))
    with pytest.raises(KeyboardInterrupt):
        task.cancel()
    assert told == [True]


@pytest.mark.parametrize(
    "waits",
    [concurrent.futures.wait, lambda tasks: next(concurrent.futures.as_completed(tasks)), wait],
)
def test_cancel_runs_none_of_a_waiters_python_where_ctrl_c_could_stop_it(threads, gate, waits):
    executor = threads(1)
    executor.submit(gate)
    gate.await_arrival()
    task = executor.submit(echo, timeout=PATIENCE)
    waiting = in_thread(waits, [task])
    eventually(lambda: task._waiters)

    def at_every_call(frame, event, argument):
        if frame.f_code.co_name.startswith("add_"):
            ctrl_c()

    sys.settrace(at_every_call)
    try:
        assert task.cancel()
    finally:
        sys.settrace(None)
    assert waiting()


def test_a_handler_may_use_any_stream_at_any_line_of_a_read_and_its_cancellation(threads):
    executor, done = threads(1), []
    (reader, writer), (other_reader, other_writer) = os.pipe(), os.pipe()

    def at_every_line(frame, event, argument):
        for each in (stream, other):
            each.read(1).cancel()
        reading = other.read(1)
        os.write(other_writer, b"!")
        done.append(reading.result(PATIENCE))
        return at_every_line

    with executor.io(reader) as stream, executor.io(other_reader) as other:
        sys.settrace(at_every_line)
        try:
            stream.read(1).cancel()
        finally:
            sys.settrace(None)
    for end in (reader, writer, other_reader, other_writer):
        os.close(end)
    assert set(done) == {b"!"}


def test_no_handler_can_run_while_wait_holds_what_the_worker_needs(threads, gate):
    task = threads(1).submit(gate)
    condition, held = task._condition, set()

    def at_every_line(frame, event, argument):
        held.add(condition._is_owned())
        return at_every_line

    sys.settrace(at_every_line)
    try:
        wait([task], timeout=0)
    finally:
        sys.settrace(None)
    assert held == {False}


def test_a_finalizer_may_shut_down_at_any_allocation_of_a_cancelling_shutdown(threads):
    executor, replies = threads(1), []
    tasks = [executor.submit(until_cancelled, replies.append) for _ in range(50)]

    def finalizer(phase, info):
        if scheduler_of(executor).closed:
            executor.shutdown()

    thresholds = gc.get_threshold()
    gc.callbacks.append(finalizer)
    gc.set_threshold(1)
    try:
        executor.shutdown(cancel_pending=True)
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(finalizer)
    assert set(replies) == set(tasks)


def test_a_handler_may_shut_down_while_a_trigger_starts_the_first_thread(threads, interrupt):
    executor = threads(1)
    work = executor.work(echo)
    interrupt(threading.Thread, "start", executor.shutdown)
    assert work.submit(1).result(0) == 1


def test_a_handler_may_close_a_trigger_that_is_starting_the_first_thread(threads, interrupt):
    work = threads(1).work(echo)
    interrupt(threading.Thread, "start", work.close)
    assert work.submit(1).result(0) == 1


def test_a_handler_may_shut_down_while_a_group_starts_the_first_thread(threads, interrupt):
    executor = threads(1)
    group = executor.group()
    interrupt(threading.Thread, "start", executor.shutdown)
    assert group.try_submit(echo) is None


@pytest.mark.parametrize("ending", ["shutdown", "close"])
def test_a_handler_may_end_things_while_a_write_begins(threads, interrupt, ending):
    executor = threads(1)
    reading, writing = os.pipe()
    with open(reading, "rb", 0) as source, open(writing, "wb", 0) as sink, executor.io(sink) as io:
        interrupt(StreamQueue, "add", executor.shutdown if ending == "shutdown" else io.close)
        assert io.write(b"!").result(PATIENCE) == 1
        assert source.read(1) == b"!"


def test_a_handler_may_submit_and_shut_down_from_inside_threading(threads):
    executor = threads(1)
    with threading._active_limbo_lock:  # as in Thread.start() or threading.enumerate()
        task = executor.submit(echo, args=(1,))
        executor.shutdown()
    assert task.result(PATIENCE) == 1


def test_ctrl_c_while_a_trigger_starts_the_first_thread_strands_nothing(threads, interrupt):
    executor, calls = threads(1), Calls()
    interrupt(threading.Thread, "start", ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        executor.work(calls).submit(1)
    assert executor.wait_for_idle(PATIENCE)
    assert calls.next() == (1,)


def test_ctrl_c_while_the_timer_thread_starts_loses_no_reply():
    output = run_script("""
        import threading, fastexec
        from support.gates import Gate
        executor, gate, replies = fastexec.Executor(1), Gate(), []
        executor.submit(gate)
        gate.await_arrival()
        for _ in range(3):
            executor.submit(id, replies.append, dispatch=fastexec.Dispatch.QUEUE)
        def ctrl_c(thread):
            raise KeyboardInterrupt
        threading.Thread.start = ctrl_c
        try:
            executor.shutdown(cancel_pending=True)
        except KeyboardInterrupt:
            gate.open()
            print(executor.wait_for_idle(20), len(replies))
    """)
    assert output == "True 3"


def test_ctrl_c_after_a_task_is_accepted_leaves_it_whole(interrupt, gate):
    class InterruptedRunner(Runner):
        def close(self):
            if threading.current_thread() is threading.main_thread():
                ctrl_c()

    scheduler, replies = Scheduler(1, make_runner=InterruptedRunner), []
    executor = NativeExecutorBase(scheduler)
    # The handler takes the only slot, so the submit has a thread too many to stop.
    interrupt(threading.Thread, "start", lambda: executor.submit(gate))
    with pytest.raises(KeyboardInterrupt):
        executor.submit(echo, replies.append, args=(1,), token=CancellationTokenSource().token)
    gate.open()
    scheduler.shutdown(False, False, True)
    assert [task.result(0) for task in replies] == [1]


def test_a_done_callback_may_wait_for_the_executor_of_a_continuation(threads, gate):
    first, second, seen = threads(1), threads(1), []
    task = first.submit(lambda token: (gate(), fail(token, KeyError())))
    task.then(echo, lambda task: seen.append("reply"), executor=second)
    task.add_done_callback(lambda task: seen.append(second.wait_for_idle(PATIENCE)))
    gate.open()
    first.shutdown()
    assert seen == ["reply", True]


def test_what_a_handler_raises_while_arguments_are_pickled_reaches_the_caller(processes):
    class Interrupted:
        def __reduce__(self):
            if not raised:
                raised.append(True)
                raise TimeoutError("the alarm")
            return int, ()

    executor, raised = processes(1), []
    with pytest.raises(TimeoutError, match="the alarm"):
        executor.submit(echo, args=[Interrupted()])
    assert executor.get_stats().submitted_count == 0

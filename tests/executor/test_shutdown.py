"""Shutdown, interpreter exit and fork."""

import concurrent.futures
import threading

import pytest

from fastexec import CancelReason, Dispatch, ExecutorShutdown, OperationCancelled
from support.bodies import echo, fail, until_cancelled
from support.gates import PATIENCE, in_thread
from support.processes import run_script

either_class = pytest.mark.parametrize("cls", ["Executor", "ProcessExecutor"])


def test_a_drain_finishes_accepted_work_and_refuses_more(busy, any_gate):
    executor = busy(name="draining")
    queued = executor.submit(echo, args=(1,))
    executor.shutdown(wait=False)
    with pytest.raises(ExecutorShutdown) as refusal:
        executor.submit(echo)
    assert isinstance(refusal.value, RuntimeError)
    assert executor.try_submit(echo) is None
    any_gate.open()
    executor.shutdown()
    executor.shutdown(cancel_pending=True)
    assert queued.result(0) == 1
    assert executor.get_stats().rejected_count == 2
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("draining")]


def test_cancel_pending_cancels_the_queue_and_signals_the_running(executors, process_gate):
    executor = executors(1)
    tasks = [executor.submit(until_cancelled, args=(process_gate.arrive,)) for _ in range(3)]
    process_gate.await_arrival()
    executor.shutdown(cancel_pending=True)
    for task in tasks:
        with pytest.raises(OperationCancelled) as raised:
            task.result(0)
        assert raised.value.reason is CancelReason.SHUTDOWN


@pytest.mark.parametrize("hook", ["token", "done"])
def test_callbacks_run_after_every_cancellation_is_published_and_outside_the_lock(
    threads, gate, hook
):
    executor = threads(1)
    replies, seen = [], []
    running = executor.submit(gate)
    gate.await_arrival()
    queued = [executor.submit(echo, replies.append) for _ in range(3)]
    running.token.register(lambda token: gate.open())

    def callback(subject):
        published = running.token.is_cancelled and not concurrent.futures.wait(queued, 0).not_done
        stats = in_thread(executor.get_stats)()
        refused = executor.try_submit(echo)
        idle = executor.wait_for_idle(PATIENCE)
        seen.append((published, stats.cancelled_count, refused, idle, list(replies)))

    if hook == "token":
        queued[0].token.register(callback)
    else:
        queued[0].add_done_callback(callback)
    executor.shutdown(cancel_pending=True)
    assert seen == [(True, 3, None, True, queued)]


def test_thousands_of_callbacks_may_each_wait_for_idle(threads, gate):
    executor = threads(1)
    executor.submit(gate).token.register(lambda token: gate.open())
    gate.await_arrival()
    results = []
    for _ in range(5000):
        task = executor.submit(echo, lambda task: None)
        task.add_done_callback(lambda task: results.append(executor.wait_for_idle(PATIENCE)))
    executor.shutdown(cancel_pending=True)
    assert results == [True] * 5000


def test_an_interrupt_in_one_callback_loses_none_of_the_others(busy):
    executor = busy()
    calls = []
    tasks = [executor.submit(echo, calls.append) for _ in range(2)]
    tasks[0].add_done_callback(lambda task: fail(None, KeyboardInterrupt()))
    tasks[0].add_done_callback(calls.append)
    with pytest.raises(KeyboardInterrupt):
        executor.shutdown(cancel_pending=True, wait=False)
    assert calls == [tasks[0], *tasks]


def test_from_its_own_task_it_does_not_wait(threads):
    executor = threads(1)
    assert executor.submit(lambda token: executor.shutdown()).result(PATIENCE) is None
    assert executor.try_submit(echo) is None


@pytest.mark.parametrize("dispatch", Dispatch)
def test_from_its_own_reply_it_does_not_wait(threads, dispatch):
    executor = threads(1)
    task = executor.submit(echo, lambda task: executor.shutdown(), dispatch=dispatch)
    assert executor.wait_for_idle(PATIENCE)
    assert task.snapshot().reply_error_message is None
    assert executor.try_submit(echo) is None


def test_it_may_interrupt_a_submit_that_is_starting_a_thread(threads, monkeypatch):
    executor = threads(1)
    start = threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda self: (executor.shutdown(), start(self)))
    assert executor.try_submit(echo) is None


def test_leaving_with_drains(executors):
    with executors(1) as executor:
        tasks = [executor.submit(echo, args=(number,)) for number in range(5)]
    assert [task.result(0) for task in tasks] == [*range(5)]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_leaving_with_by_an_exception_cancels(executors, error):
    executor = executors(1)
    tasks = [executor.submit(until_cancelled) for _ in range(3)]
    with pytest.raises(error), executor:
        raise error
    assert all(task.cancelled() for task in tasks)


class TestExit:
    @either_class
    def test_accepted_work_finishes_and_replies_on_the_main_thread(self, cls):
        output = run_script(f"""
            import atexit, threading, fastexec
            executor = fastexec.{cls}(1)
            reply = lambda task: print(task.result(), threading.current_thread().name)
            for n in range(4):
                dispatch = fastexec.Dispatch(1 + n % 2)
                executor.submit(lambda token, n: n, reply, dispatch=dispatch, args=[n])
            atexit.register(lambda: print(executor.get_stats().thread_count, "threads"))
        """)
        assert output.splitlines() == [*(f"{n} MainThread" for n in range(4)), "0 threads"]

    @either_class
    def test_a_thread_may_submit_and_wait_for_replies_after_main_has_returned(self, cls):
        output = run_script(f"""
            import concurrent.futures, threading, fastexec
            standard = concurrent.futures.ThreadPoolExecutor(1)
            standard.submit(int)
            executor = fastexec.{cls}(1)

            def late():
                threading.main_thread().join()
                reply = lambda task: print(threading.current_thread().name)
                executor.submit(lambda token: None, reply, dispatch=fastexec.Dispatch.SYNCHRONIZE)
                print(executor.submit(lambda token: "accepted").result())

            threading.Thread(target=late).start()
        """)
        assert output.split() == ["MainThread", "accepted"]

    def test_a_task_may_pass_work_on_to_another_executor_but_never_back(self):
        output = run_script("""
            import fastexec
            from fastexec._core.engine import is_exiting
            from support.gates import eventually
            executors = [fastexec.Executor(1, name=name) for name in "abc"]
            def hop(token, number):
                eventually(is_exiting)
                try:
                    executors[number % 3].submit(hop, args=(number + 1,))
                except fastexec.ExecutorShutdown as refusal:
                    print(number, refusal)
            executors[0].submit(hop, args=(1,))
        """)
        assert output == "3 a takes no new work, since the program is exiting"

    @pytest.mark.parametrize(
        "keep_busy",
        [
            "work.submit()",
            "group.submit(nap)",
            "task = task.then(nap)",
            "stream.write(b'!'); os.read(reader, 1)",
        ],
    )
    def test_a_daemon_thread_cannot_hold_it_up_in_any_way(self, keep_busy):
        output = run_script(f"""
            import contextlib, os, threading, time, fastexec
            nap = lambda token, *args: time.sleep(0.002)
            executor, (reader, writer), is_busy = fastexec.Executor(1), os.pipe(), threading.Event()
            work, group, stream = executor.work(nap), executor.group(), executor.io(writer, nap)
            def feed(task):
                with contextlib.suppress(RuntimeError):
                    while True:
                        {keep_busy}
                        is_busy.set()
                        time.sleep(0.001)
            threading.Thread(target=feed, args=[executor.submit(nap)], daemon=True).start()
            print(is_busy.wait())
        """)
        assert output == "True"

    @pytest.mark.parametrize("again", ["done.then(step)", "fastexec.Executor(1).submit(step)"])
    def test_a_chain_of_tasks_cannot_hold_it_up(self, again):
        output = run_script(f"""
            import fastexec
            executor = fastexec.Executor(1)
            done = executor.submit(id)
            def step(token, *result):
                try:
                    {again}
                except fastexec.ExecutorShutdown:
                    print("refused")
            executor.submit(step)
        """)
        assert output == "refused"

    def test_accepted_work_may_still_fork_continue_and_read_files(self):
        output = run_script("""
            import sys, fastexec
            from fastexec._core.engine import is_exiting
            from support.gates import eventually
            executor = fastexec.Executor(1)
            def body(token):
                eventually(is_exiting)
                with open(sys.executable, "rb") as file, executor.io(file) as io:
                    return io.read(3, offset=1).result(), fastexec.fork(lambda token: 1).join()
            executor.submit(body).then(lambda token, result: print(*result))
        """)
        assert output == "b'ELF' 1"

    def test_it_may_be_imported_after_main_has_returned(self):
        output = run_script("""
            import threading
            def late():
                threading.main_thread().join()
                import fastexec
                fastexec.run(id, lambda task: print("replied"), fastexec.Dispatch.QUEUE)
            threading.Thread(target=late).start()
        """)
        assert output == "replied"

    def test_deadlines_do_not_delay_it_and_late_submits_are_refused(self):
        output = run_script("""
            import atexit, fastexec
            source = fastexec.CancellationTokenSource.new_timeout(3600)
            atexit.register(lambda: print(fastexec.Executor().try_submit(id)))
        """)
        assert output == "None"


@either_class
def test_in_a_forked_child_an_executor_works_afresh(cls):
    output = run_script(f"""
        import asyncio, os, sys, warnings, fastexec
        from support.bodies import pid, until_cancelled
        warnings.simplefilter("ignore", DeprecationWarning)
        executor = fastexec.{cls}(1)
        worker = executor.submit(pid).result()
        inherited = [executor.submit(until_cancelled, timeout=60) for _ in range(2)]
        deadline = fastexec.CancellationTokenSource.new_timeout(0.2).token
        if os.fork() == 0:
            task = executor.submit(pid, id, dispatch=fastexec.Dispatch.SYNCHRONIZE)
            assert task.result() != worker
            assert deadline.wait_for_cancellation(20)
            assert not inherited[1].cancel()
            async def in_a_loop(task):
                await task
            for wait in (
                fastexec.Task.result, lambda task: fastexec.wait([task]),
                lambda task: asyncio.run(in_a_loop(task)),
            ):
                try:
                    wait(inherited[1])
                except RuntimeError as error:
                    print(executor.get_stats().submitted_count, error)
            sys.exit()
        assert os.wait()[1] == 0
        for task in inherited:
            task.cancel()
        assert executor.submit(pid).result() == worker
    """)
    assert (
        output.splitlines()
        == ["1 this task belongs to the process that this one was forked from"] * 3
    )


def test_a_forked_child_rings_none_of_the_reactors_alarms():
    """It would repeat the parent's I/O."""
    output = run_script("""
        import os, warnings, fastexec
        from fastexec._core.engine import Ticker
        warnings.simplefilter("ignore", DeprecationWarning)
        parent = os.getpid()
        Ticker().set(0.2, 0, lambda: os.getpid() == parent or os._exit(1))
        if os.fork() == 0:
            fastexec.CancellationTokenSource.new_timeout(0.3).token.wait_for_cancellation()
            os._exit(0)
        print(os.wait()[1])
    """)
    assert output == "0"

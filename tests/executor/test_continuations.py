"""then() and defer()."""

import threading

import pytest

import fastexec
from fastexec import CancelReason, ExecutorShutdown, OperationCancelled, Priority, TaskState
from fastexec._core.engine import scheduler_of
from support.bodies import echo, fail, pid
from support.gates import PATIENCE, eventually, in_thread
from support.processes import run_script


def add(token, result, amount=1):
    return result + amount


def test_it_runs_after_success_and_holds_no_thread_meanwhile(threads, gate):
    executor = threads(2)
    first = executor.submit(lambda token: gate() or 1, priority=Priority.HIGH)
    last = first.then(add).then(add, args=(10,))
    assert last.state is TaskState.QUEUED
    assert executor.get_stats().thread_count == 1
    gate.open()
    assert executor.wait_for_idle(PATIENCE)
    assert (last.result(0), last.snapshot().priority) == (12, Priority.HIGH)
    assert first.then(add).result() == 2


def test_a_result_that_is_a_tuple_stays_one(threads):
    assert threads(1).submit(echo, args=((1, 2),)).then(echo).result() == (1, 2)


@pytest.mark.parametrize("already_done", [False, True])
def test_failure_and_cancellation_pass_down_and_every_link_replies(threads, gate, already_done):
    executor, error, replies = threads(1), KeyError(), []
    executor.submit(gate)
    failing, cancelled = executor.submit(fail, args=(error,)), executor.submit(echo)

    def finish():
        cancelled.cancel_with_reason(CancelReason.SUPERSEDED, "stale")
        gate.open()
        executor.wait_for_idle()

    if already_done:
        finish()
    ends = [
        task.then(add, replies.append).then(add, replies.append) for task in (failing, cancelled)
    ]
    finish()
    assert ends[0].exception(0) is error
    with pytest.raises(OperationCancelled, match="SUPERSEDED: stale"):
        ends[1].result(0)
    stats = executor.get_stats()
    assert (len(replies), stats.submitted_count, stats.failed_count) == (4, 7, 3)


def test_cancelling_a_continuation_leaves_what_it_follows(threads, gate):
    first = threads(1).submit(gate)
    second = first.then(echo)
    third = second.then(echo)
    assert second.cancel()
    assert third.cancelled()
    gate.open()
    assert first.result() is None


def test_it_runs_on_the_executor_named(threads, processes):
    where = lambda token, result: threading.current_thread().name  # noqa: E731
    assert threads(1).submit(echo).then(where, executor=threads(1, name="x")).result() == "x_0"
    in_process = processes(1).submit(pid)
    assert in_process.then(where).result().startswith("fastexec_")
    assert threads(1).submit(echo, args=(1,)).then(add, executor=processes(1)).result() == 2
    with pytest.raises(TypeError, match="executor"):
        in_process.then(echo, executor=5)


def test_a_full_queue_delays_it(threads, gate):
    full = threads(1, 0)
    full.submit(gate)
    first = threads(1).submit(echo, args=(1,))
    first.result()
    second = first.then(add, executor=full)
    assert full.get_stats().queued_count == 0
    gate.open()
    assert second.result() == 2


def test_a_drain_admits_it_and_a_finished_shutdown_does_not(threads, gate):
    executor = threads(1)
    first = executor.submit(lambda token: gate() or 1)
    before = first.then(add)
    executor.shutdown(wait=False)
    during = before.then(add)
    gate.open()
    executor.shutdown()
    assert during.result(0) == 3
    with pytest.raises(ExecutorShutdown):
        during.then(add)


@pytest.mark.parametrize("cancel_pending", [False, True])
def test_shutdown_waits_for_or_cancels_one_that_follows_anothers_task(
    threads, gate, cancel_pending
):
    executor = threads(1)
    following = threads(1).submit(gate).then(echo, executor=executor)
    closing = in_thread(executor.shutdown, cancel_pending)
    eventually(lambda: following.done() or scheduler_of(executor).closed)
    if cancel_pending:
        closing()
    gate.open()
    closing()
    assert following.state is (TaskState.CANCELLED if cancel_pending else TaskState.SUCCEEDED)


@pytest.mark.parametrize(
    "ending",
    [
        "first.cancel(); assert last.cancelled()",
        "first.cancel(); del first, last",
        "go.set(); assert isinstance(last.exception(), ZeroDivisionError)",
        "executor.shutdown(cancel_pending=True, wait=False); assert last.cancelled()",
    ],
)
def test_a_very_long_chain_does_not_overflow_the_stack(ending):
    output = run_script(f"""
        import fastexec
        executor, go = fastexec.Executor(1), fastexec.Event()
        executor.submit(lambda token: go.wait())
        first = last = executor.submit(lambda token: 1 / 0)
        for _ in range(400_000):
            last = last.then(print)
        {ending}
        go.set()
        print("ok")
    """)
    assert output == "ok"


@pytest.mark.parametrize("capacity", [None, 1])
def test_with_no_spare_a_task_that_waits_runs_the_whole_chain_itself(threads, capacity):
    executor = threads(1, capacity, max_spare_workers=0)

    def body(token):
        first = executor.submit(lambda token: executor.submit(echo, args=(0,)) and 1)
        return first.then(add).then(add).result()

    assert executor.submit(body).result(PATIENCE) == 3


def test_with_no_spare_a_task_that_waits_runs_a_continuation_that_falls_due_later(threads, gate):
    executor = threads(1, max_spare_workers=0)
    last = threads(1).submit(lambda token: gate() or 1).then(add, executor=executor).then(add)
    waiter = executor.submit(lambda token: last.result())
    eventually(lambda: executor.get_stats().blocked_count == 1)
    gate.open()
    try:
        assert waiter.result(PATIENCE) == 3
    finally:
        last.cancel()


def test_with_no_spare_a_task_that_waits_runs_what_another_executor_continues(threads):
    executor, other = threads(1, max_spare_workers=0), threads(1)
    waiter = executor.submit(
        lambda token: executor.submit(echo, args=(1,)).then(add, executor=other).result()
    )
    try:
        assert waiter.result(PATIENCE) == 2
    finally:
        executor.shutdown(wait=False, cancel_pending=True)


class TestDefer:
    @pytest.mark.parametrize("error", [None, KeyError(), OperationCancelled()])
    def test_calls_run_last_first_before_the_task_is_done(self, threads, caplog, error):
        calls = []

        def body(token):
            fastexec.defer(calls.append, "first")
            fastexec.defer(divmod, 1, 0)
            fastexec.defer(lambda: calls.append(fastexec.current_token() is token))
            fastexec.fork(lambda token: fastexec.defer(calls.append, "child's")).join()
            calls.append("body")
            return error and fail(token, error)

        task = threads(1).submit(body)
        task.wait_for()
        assert calls == ["child's", "body", True, "first"]
        assert (task.state is TaskState.SUCCEEDED) == (error is None)
        assert [record.exc_info[0] for record in caplog.records] == [ZeroDivisionError]

    def test_it_works_in_a_worker_process(self, processes, tmp_path):
        processes(1).submit(lambda token: fastexec.defer((tmp_path / "ran").touch)).result()
        assert (tmp_path / "ran").exists()

    def test_it_needs_a_task(self):
        with pytest.raises(RuntimeError, match="task"):
            fastexec.defer(print)

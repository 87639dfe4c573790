"""A task's states, cancellation and snapshots."""

import concurrent.futures
import gc
import logging
import time
import weakref

import pytest

import fastexec
from fastexec import (
    CancellationTokenSource,
    CancellationTokenSourceEx,
    CancelReason,
    OperationCancelled,
    Priority,
    TaskState,
)
from support.bodies import Sentinel, echo, fail, until_cancelled
from support.gates import PATIENCE, Gate


def test_snapshots_follow_the_task(executors, any_gate):
    executor = executors(1)
    before = time.monotonic()
    first = executor.submit(any_gate, priority=Priority.HIGH)
    second = executor.submit(fail, args=(ValueError("boom"),))
    any_gate.await_arrival()
    running, queued = first.snapshot(), second.snapshot()
    assert (first.running(), second.running()) == (True, False)
    any_gate.open()
    executor.wait_for_idle()
    succeeded, failed = first.snapshot(), second.snapshot()

    assert queued[1:] == (TaskState.QUEUED, Priority.NORMAL, queued.queued_at, *[None] * 6)
    assert running[1:3] == (TaskState.RUNNING, Priority.HIGH)
    assert running.finished_at is None
    assert (succeeded.state, failed.state) == (TaskState.SUCCEEDED, TaskState.FAILED)
    assert before <= succeeded.queued_at <= succeeded.started_at <= succeeded.finished_at
    assert succeeded.finished_at <= failed.started_at <= time.monotonic()
    assert (succeeded.error_message, failed.error_message) == (None, "ValueError: boom")
    assert running.id == succeeded.id < failed.id
    with pytest.raises(AttributeError):
        failed.state = TaskState.QUEUED


@pytest.mark.parametrize("error", [ValueError("x"), SystemExit(3), KeyboardInterrupt()])
def test_any_exception_fails_only_its_task(executors, error):
    executor = executors(1)
    task = executor.submit(fail, args=(error,))
    with pytest.raises(type(error)):
        task.result()
    assert task.exception().args == error.args
    assert executor.submit(echo, args=(1,)).result() == 1


def test_waits_time_out(busy):
    task = busy().submit(echo)
    assert not task.wait_for(0)
    assert not task.wait_for(0.01)
    for wait in (task.result, task.exception):
        for timeout in (0.01, -1):
            with pytest.raises(TimeoutError):
                wait(timeout)
    with pytest.raises(ValueError, match="NaN"):
        task.result(float("nan"))


def test_cancelling_a_queued_task_frees_its_slot_and_arguments_at_once(busy):
    executor = busy(1)
    argument = Sentinel()
    reference = weakref.ref(argument)
    task = executor.submit(echo, args=(argument,))
    del argument
    assert task.cancel_with_reason(CancelReason.SUPERSEDED, "newer page")
    assert reference() is None
    assert executor.try_submit(echo) is not None

    assert task.cancel()
    snapshot = task.snapshot()
    assert (snapshot.state, snapshot.started_at) == (TaskState.CANCELLED, None)
    assert snapshot.cancellation_reason is task.token.reason is CancelReason.SUPERSEDED
    assert snapshot.cancellation_message == "newer page"
    for wait in (task.result, task.exception):
        with pytest.raises(concurrent.futures.CancelledError) as raised:
            wait()
        assert (raised.value.reason, raised.value.message) == (
            CancelReason.SUPERSEDED,
            "newer page",
        )


def test_a_running_body_that_returns_anyway_succeeds(executors, any_gate):
    task = executors(1).submit(lambda token: any_gate() or token.is_cancelled)
    any_gate.await_arrival()
    assert not task.cancel()
    any_gate.open()
    assert task.result() is True
    assert task.state is TaskState.SUCCEEDED


def test_a_running_body_that_raises_ends_cancelled_with_the_tokens_reason(executors, any_gate):
    task = executors(1).submit(lambda token: any_gate() or fail(token, OperationCancelled()))
    any_gate.await_arrival()
    assert not task.cancel_with_reason(CancelReason.SUPERSEDED, "why")
    any_gate.open()
    with pytest.raises(OperationCancelled, match="SUPERSEDED: why"):
        task.result()
    assert task.cancelled()


def test_a_body_may_cancel_itself(executors):
    task = executors(1).submit(fail, args=(OperationCancelled(CancelReason.TIMEOUT, "slow"),))
    with pytest.raises(OperationCancelled, match="TIMEOUT: slow"):
        task.result()


def test_cancelling_a_finished_task_changes_nothing(threads):
    task = threads(1).submit(echo)
    task.result()
    before = task.snapshot()
    assert not task.cancel()
    assert not task.token.is_cancelled
    assert task.snapshot() == before


def test_a_timeout_counts_from_the_start(executors, any_gate):
    executor = executors(1)
    executor.submit(any_gate)
    task = executor.submit(until_cancelled, timeout=0.05)
    assert not task.wait_for(0.1)
    any_gate.open()
    with pytest.raises(OperationCancelled, match="TIMEOUT"):
        task.result()
    assert task.token.cancelled_at >= task.snapshot().started_at + 0.05


def test_a_timeout_does_not_outlive_its_task(threads):
    executor = threads(1)
    task = executor.submit(echo, timeout=PATIENCE)
    executor.shutdown()
    reference = weakref.ref(task)
    del task
    assert reference() is None


def test_a_parent_token_cancels_running_and_queued_tasks(executors, process_gate):
    source = CancellationTokenSourceEx()
    executor = executors(1)
    tasks = [
        executor.submit(until_cancelled, args=(process_gate.arrive,), token=source.token)
        for _ in range(3)
    ]
    process_gate.await_arrival()
    source.cancel_with_reason(CancelReason.SUPERSEDED, "all of them")
    assert [task.cancelled() for task in tasks[1:]] == [True, True]
    for task in tasks:
        with pytest.raises(OperationCancelled, match="SUPERSEDED: all of them"):
            task.result()


def test_a_task_under_a_cancelled_parent_never_runs_but_replies(threads):
    source = CancellationTokenSource()
    source.cancel()
    calls = []
    executor = threads(1)
    task = executor.submit(calls.append, calls.append, token=source.token)
    executor.wait_for_idle()
    assert task.cancelled()
    assert calls == [task]


def test_cancelling_a_task_leaves_its_parent_alone(busy):
    source = CancellationTokenSource()
    assert busy().submit(echo, token=source.token).cancel()
    assert not source.token.is_cancelled


def test_a_finished_task_detaches_from_its_parent(threads):
    source = CancellationTokenSource()
    executor = threads(1)
    reference = weakref.ref(executor.submit(echo, token=source.token))
    executor.shutdown()
    assert reference() is None


def test_current_token_is_the_tasks(executors):
    task = executors(1).submit(lambda token: fastexec.current_token() is token)
    assert task.result()
    assert not fastexec.current_token().wait_for_cancellation(0)


@pytest.mark.parametrize("keep", [lambda token: lambda: token, weakref.ref])
def test_a_token_that_a_body_keeps_never_serves_another_task(threads, gate, keep):
    executor = threads(1)
    first = executor.submit(keep)
    second = executor.submit(gate)
    gate.await_arrival()
    second.cancel()
    assert first.result()() is first.token
    assert not first.token.is_cancelled


def test_a_callback_that_a_body_leaves_never_fires_for_another_task(threads, gate):
    executor = threads(1)
    fired = []
    executor.submit(lambda token: token.register(fired.append) and None)
    second = executor.submit(gate)
    gate.await_arrival()
    second.cancel()
    assert fired == []


def test_an_idle_worker_keeps_no_task_alive(threads):
    executor = threads(1)
    argument = Sentinel()
    references = [weakref.ref(argument)]
    task = executor.submit(lambda token, argument: Sentinel(), args=(argument,))
    del argument
    references.append(weakref.ref(task.result()))
    gc.collect()  # without the GIL, what another thread let go of may wait for this
    assert references[0]() is None
    del task
    executor.submit(echo).result()
    gc.collect()
    assert references[1]() is None


@pytest.mark.parametrize("route", ["result", "exception", "attribute", "token", "callback"])
def test_cycles_through_a_task_are_collected(monkeypatch, threads, route):
    monkeypatch.setattr(logging.getLogger("fastexec"), "disabled", True)  # a record would keep it
    executor = threads(1)
    gate, holder = Gate(), Sentinel()

    def body(token, holder):
        gate()
        if route == "token":
            token.register(lambda token: holder)
        if route == "exception":
            raise ValueError(holder)
        return holder if route == "result" else None

    holder.task = executor.submit(body, args=(holder,))
    if route == "attribute":
        holder.task.holder = holder
    if route == "callback":
        holder.task.add_done_callback(lambda task, holder=holder: None)
    gate.open()
    executor.shutdown()
    reference = weakref.ref(holder)
    del holder
    gc.collect()
    assert reference() is None


def test_only_its_executor_makes_or_decides_a_task(busy):
    task = busy().submit(echo)
    with pytest.raises(TypeError):
        fastexec.Task()
    for decide in (task.set_result, task.set_exception):
        with pytest.raises(concurrent.futures.InvalidStateError):
            decide(ValueError())
    assert task.state is TaskState.QUEUED


def test_a_thread_cannot_be_killed(threads):
    with pytest.raises(RuntimeError, match="worker process"):
        threads(1).submit(echo).kill()

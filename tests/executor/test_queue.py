"""Lanes, capacity and stats."""

import math
import queue
import time

import pytest

from fastexec import Executor, ExecutorShutdown, Priority, QueueFull, TaskState
from support.bodies import echo, fail
from support.gates import PATIENCE, eventually, in_thread


def accounted_for(stats):
    return (
        stats.queued_count
        + stats.running_count
        + stats.blocked_count
        + stats.succeeded_count
        + stats.failed_count
        + stats.cancelled_count
    )


@pytest.mark.parametrize("count", [0, 1, 8, 9, 30])
def test_the_body_gets_the_token_and_its_arguments(threads, count):
    task = threads(1).submit(lambda *args: args, args=range(count))
    assert task.result() == (task.token, *range(count))


def test_lanes_are_strict_and_first_in_first_out(busy, any_gate):
    executor = busy()
    order = []
    for turn in range(3):
        for priority in (Priority.NORMAL, Priority.LOW, Priority.CRITICAL, Priority.HIGH):
            executor.submit(
                echo, lambda task: order.append(task.result()), priority, args=((priority, turn),)
            )
    any_gate.open()
    executor.wait_for_idle()
    assert order == [(priority, turn) for priority in reversed(Priority) for turn in range(3)]


def test_a_busy_high_lane_starves_a_low_one(threads, gate):
    executor = threads(1)
    order = []

    def again(token, left):
        order.append("high")
        if left:
            executor.submit(again, priority=Priority.HIGH, args=(left - 1,))

    executor.submit(gate, priority=Priority.CRITICAL)
    executor.submit(lambda token: order.append("low"), priority=Priority.LOW)
    executor.submit(again, priority=Priority.HIGH, args=(99,))
    gate.open()
    executor.wait_for_idle()
    assert order == ["high"] * 100 + ["low"]


@pytest.mark.parametrize("warm", [False, True])
def test_capacity_bounds_waiting_tasks_only(executors, any_gate, warm):
    executor = executors(4, 8)
    if warm:
        for _ in range(12):
            executor.submit(echo)
        executor.wait_for_idle()
    for _ in range(12):
        executor.submit(any_gate)
    with pytest.raises(QueueFull) as refusal:
        executor.submit(echo)
    assert isinstance(refusal.value, queue.Full)
    assert executor.try_submit(echo) is None
    stats = executor.get_stats()
    assert (stats.running_count, stats.queued_count, stats.rejected_count) == (4, 8, 2)
    any_gate.open()


def test_capacity_zero_accepts_only_when_a_worker_is_free(threads, gate):
    executor = threads(1, 0)
    for number in range(500):
        assert executor.submit(echo, args=(number,)).result() == number
    executor.submit(gate)
    assert executor.try_submit(echo) is None


def test_a_task_that_a_free_worker_is_about_to_take_counts_as_running(threads, gate):
    executor = threads(1, initializer=gate)
    low = executor.submit(echo, priority=Priority.LOW)
    high = executor.submit(echo, priority=Priority.HIGH)
    stats = executor.get_stats()
    assert (stats.running_count, stats.queued_count) == (1, 1)
    assert list(stats.queued_by_priority.values()) == [1, 0, 0, 0]
    assert high.state is TaskState.QUEUED
    assert high.cancel()
    gate.open()
    assert low.result() is None


def test_queue_timeout_waits_for_room(busy, any_gate):
    executor = busy(0)
    with pytest.raises(QueueFull):
        executor.submit(echo, queue_timeout=0.01)
    waiting = in_thread(lambda: executor.submit(echo, args=(7,), queue_timeout=None))
    any_gate.open()
    assert waiting().result() == 7
    assert executor.get_stats().rejected_count == 1


def test_cancelling_a_queued_task_makes_room_for_a_waiting_submit(busy):
    executor = busy(1)
    queued = executor.submit(echo)
    waiting = in_thread(lambda: executor.submit(echo, queue_timeout=PATIENCE))
    queued.cancel()
    assert waiting().state is TaskState.QUEUED


def test_shutdown_releases_a_waiting_submit(busy):
    executor = busy(0)
    waiting = in_thread(lambda: executor.submit(echo, queue_timeout=None))
    executor.shutdown(wait=False)
    with pytest.raises(ExecutorShutdown):
        waiting()


def test_a_refused_task_never_replies(busy, any_gate):
    executor = busy(0)
    replies = []
    assert executor.try_submit(echo, replies.append) is None
    any_gate.open()
    executor.wait_for_idle()
    assert replies == []


def test_stats_count_each_outcome(busy, any_gate):
    executor = busy(5)
    executor.submit(echo, priority=Priority.LOW)
    executor.submit(fail, args=(ValueError(),))
    executor.submit(echo).cancel()
    before = executor.get_stats()
    any_gate.open()
    executor.wait_for_idle()
    after = executor.get_stats()

    assert before.queued_by_priority == dict(zip(Priority, [1, 1, 0, 0], strict=True))
    assert (before.worker_count, before.queue_capacity, before.thread_count) == (1, 5, 1)
    assert (after.succeeded_count, after.failed_count, after.cancelled_count) == (2, 1, 1)
    assert accounted_for(before) == accounted_for(after) == after.submitted_count == 4


def test_stats_are_immutable(threads):
    stats = threads(1).get_stats()
    with pytest.raises(AttributeError):
        stats.queued_count = 1
    with pytest.raises(TypeError):
        stats.queued_by_priority[Priority.LOW] = 1


def test_every_snapshot_adds_up_under_load(threads):
    executor = threads(3, 20)
    snapshots = []

    def look(subject):
        snapshots.append(executor.get_stats())
        time.sleep(0)  # lets another thread in

    def submit_and_cancel():
        for number in range(500):
            task = executor.submit(look, look, queue_timeout=None)
            if number % 3 == 0:
                task.cancel()

    for join in [in_thread(submit_and_cancel) for _ in range(3)]:
        join()
    executor.shutdown()
    assert len(snapshots) > 1500
    for stats in snapshots:
        assert stats.submitted_count == accounted_for(stats)
        assert sum(stats.queued_by_priority.values()) == stats.queued_count <= 20


def test_a_task_moves_to_its_counter_when_the_worker_lets_go(threads, gate):
    executor = threads(1)
    task = executor.submit(echo, gate)
    gate.await_arrival()
    assert task.done()
    assert executor.get_stats().running_count == 1
    gate.open()
    eventually(lambda: executor.get_stats().succeeded_count == 1)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"worker_count": 0}, ValueError),
        ({"worker_count": 1.5}, TypeError),
        ({"queue_capacity": -1}, ValueError),
        ({"min_workers": -1}, ValueError),
        ({"worker_count": 1, "min_workers": 2}, ValueError),
        ({"idle_timeout": math.nan}, ValueError),
        ({"idle_timeout": "1"}, TypeError),
        ({"max_spare_workers": -1}, ValueError),
        ({"name": 5}, TypeError),
        ({"initializer": 5}, TypeError),
    ],
)
def test_bad_settings_are_refused(executors, options, error):
    with pytest.raises(error, match=list(options)[-1]):
        executors(**options)


@pytest.mark.parametrize("method", [Executor.submit, Executor.try_submit])
@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"worker": 5}, TypeError),
        ({"reply": 5}, TypeError),
        ({"priority": 4}, ValueError),
        ({"priority": "HIGH"}, ValueError),
        ({"dispatch": Priority.LOW}, ValueError),
        ({"args": "name.pdf"}, TypeError),
        ({"token": 5}, TypeError),
        ({"timeout": -1}, ValueError),
        ({"timeout": math.nan}, ValueError),
        ({"queue_timeout": -1}, ValueError),
    ],
)
def test_bad_arguments_are_refused_at_the_call(threads, method, options, error):
    executor = threads(1)
    with pytest.raises(error, match=next(iter(options))):
        method(executor, **{"worker": echo} | options)
    stats = executor.get_stats()
    assert stats.submitted_count == stats.rejected_count == 0

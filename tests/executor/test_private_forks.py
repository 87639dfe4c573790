"""Forks that only their worker knows of behave like any others (invariant 16)."""

import pytest

import fastexec
from fastexec import Priority, TaskState
from support.bodies import echo
from support.gates import Gate


@pytest.fixture
def forked(gate):
    """Holds a task at the gate with three forks. With no free slot, the last two are private."""

    def start(executor, body=echo, **options):
        children = []

        def parent(token):
            children.extend(fastexec.fork(body, number) for number in range(3))
            gate()
            return [child.cancelled() or child.join() for child in children]

        task = executor.submit(parent, **options)
        gate.await_arrival()
        return task, children

    return start


def test_the_stats_count_them(threads, forked):
    forked(executor := threads(1))
    stats = executor.get_stats()
    assert (stats.submitted_count, stats.queued_count, stats.running_count) == (4, 3, 1)


def test_another_thread_can_cancel_or_wait_for_one(threads, forked, gate):
    task, children = forked(threads(1))
    assert children[1].cancel()
    gate.open()
    assert (children[2].result(), task.result()) == (2, [0, True, 2])


def test_a_worker_that_comes_free_takes_them_before_less_urgent_work(threads, forked):
    executor, other, order = threads(2), Gate(), []
    executor.submit(other)
    other.await_arrival()
    forked(executor, lambda token, number: order.append(number), priority=Priority.HIGH)
    last = executor.submit(lambda token: order.append("normal"))
    other.open()
    last.result()
    assert order == [0, 1, 2, "normal"]


def test_a_new_worker_takes_them(threads, forked):
    ran = Gate()
    ran.open()
    forked(executor := threads(1), ran)
    executor.resize(2)
    ran.await_arrival(3)


def test_a_shutdown_cancels_them(threads, forked):
    _, children = forked(executor := threads(1))
    executor.shutdown(cancel_pending=True, wait=False)
    assert [child.state for child in children] == [TaskState.CANCELLED] * 3


def test_one_that_runs_can_be_watched_and_signalled(threads, gate):
    executor, children, done = threads(1), [], []

    def parent(token):
        fastexec.fork(echo).join()
        children.append(fastexec.fork(lambda token: gate() or token.is_cancelled))
        return children[0].join()

    task = executor.submit(parent)
    gate.await_arrival()
    children[0].add_done_callback(done.append)
    children[0].cancel()
    gate.open()
    assert (task.result(), done) == (True, children)


def test_those_that_are_never_joined_still_run(threads):
    executor, ran = threads(1), []
    executor.submit(lambda token: [fastexec.fork(lambda _: ran.append(0)) for _ in range(5)])
    assert (executor.wait_for_idle(), len(ran)) == (True, 5)


@pytest.mark.parametrize("workers", [1, 2, 4])
def test_a_deep_tree_is_counted_exactly_with_distinct_ids(threads, workers):
    ids = []

    def leaves(token, depth):
        children = [fastexec.fork(leaves, depth - 1) for _ in range(2 if depth else 0)]
        total = sum(child.join() for child in children[::-1])
        ids.extend(child.snapshot().id for child in children)
        return total or 1

    with threads(workers) as executor:
        assert executor.submit(leaves, args=[12]).result() == 4096
    assert executor.get_stats().succeeded_count == len(set(ids)) + 1 == 8191

"""Fork/join, and tasks that say that they block."""

import threading

import pytest

from fastexec import (
    CancelReason,
    OperationCancelled,
    Priority,
    blocking,
    current_token,
    fork,
    managed_block,
    may_run_long,
)
from support.bodies import echo, fail, until_cancelled
from support.gates import PATIENCE, Gate, eventually


def fibonacci(token, n):
    if n < 2:
        return n
    first, second = fork(fibonacci, n - 1), fork(fibonacci, n - 2)
    return first.join() + second.join()


@pytest.mark.parametrize(("workers", "spares"), [(1, 0), (1, 256), (2, 0), (2, 256), (8, 2)])
def test_recursion_completes_and_is_not_charged_to_the_capacity(threads, workers, spares):
    executor = threads(workers, 0, max_spare_workers=spares)
    assert executor.submit(fibonacci, args=(25,)).result() == 75025
    executor.wait_for_idle()
    stats = executor.get_stats()
    assert stats.submitted_count == stats.succeeded_count == 242_785


def test_a_worker_takes_its_own_newest_and_a_thief_the_oldest(threads, gate):
    order = []

    def parent(token, then):
        for number in range(4):
            fork(lambda token, number: order.append(number), number)
        then()

    alone = threads(1)
    alone.submit(parent, args=(int,))
    alone.wait_for_idle()
    threads(2).submit(parent, args=(gate,))
    eventually(lambda: len(order) == 8)
    assert order == [3, 2, 1, 0, 0, 1, 2, 3]


def test_forks_have_their_parents_priority_and_yield_only_to_a_higher_lane(threads, gate):
    executor, order = threads(1), []
    note = lambda token, name: order.append(name)  # noqa: E731
    parent = executor.submit(lambda token: gate() or fork(note, "fork"), priority=Priority.HIGH)
    gate.await_arrival()
    for priority in (Priority.HIGH, Priority.CRITICAL):
        executor.submit(note, priority=priority, args=(priority.name,))
    gate.open()
    executor.wait_for_idle()
    assert order == ["CRITICAL", "fork", "HIGH"]
    assert parent.result().snapshot().priority is Priority.HIGH


def test_join_runs_the_child_here_and_passes_on_its_outcome(threads):
    executor = threads(1)

    def parent(token):
        thread, its_token, stats = fork(
            lambda token: (threading.current_thread(), current_token(), executor.get_stats())
        ).join()
        assert (stats.running_count, stats.blocked_count) == (1, 1)
        with pytest.raises(KeyError):
            fork(fail, KeyError()).join()
        cancelled = fork(echo)
        cancelled.cancel()
        with pytest.raises(OperationCancelled):
            cancelled.join()
        return thread is threading.current_thread() and its_token is not current_token() is token

    assert executor.submit(parent).join()


def test_join_helps_with_the_descendants_of_a_stolen_child(threads):
    stolen, helped = Gate(), Gate()

    def child(token):
        grandchild = fork(lambda token: helped.open() or threading.current_thread())
        stolen.open()
        helped()
        return grandchild.join()

    def parent(token):
        task = fork(child)
        stolen()
        return task.join() is threading.current_thread()

    assert threads(2, max_spare_workers=0).submit(parent).result()


def test_join_never_runs_unrelated_work(threads):
    executor, lock = threads(2), threading.Lock()

    def outer(token):
        with lock:
            return fibonacci(token, 12)

    tasks = [executor.submit(outer) for _ in range(50)]
    assert [task.result(PATIENCE) for task in tasks] == [144] * 50


def test_a_join_that_cannot_help_is_covered(threads, gate):
    executor = threads(2)

    def parent(token):
        child = fork(gate)
        eventually(child.running)
        child.join()

    executor.submit(parent)
    gate.await_arrival()
    assert executor.submit(echo, args=(1,)).result(PATIENCE) == 1


def test_children_are_cancelled_with_their_parent(threads, gate):
    children = []

    def parent(token):
        children.extend(fork(until_cancelled, gate) for _ in range(3))
        children.append(children[-1].join())

    task = threads(1).submit(parent)
    gate.await_arrival()
    task.cancel_with_reason(CancelReason.SUPERSEDED)
    gate.open()
    task.wait_for()
    assert {(each.cancelled(), each.token.reason) for each in [task, *children]} == {
        (True, CancelReason.SUPERSEDED)
    }


@pytest.mark.parametrize("cancel_pending", [False, True])
def test_a_drain_admits_forks_and_a_cancelling_shutdown_cancels_them(threads, gate, cancel_pending):
    executor = threads(2)
    task = executor.submit(lambda token: gate() or [fork(echo, 1), fork(fibonacci, 10)])
    gate.await_arrival()
    executor.shutdown(cancel_pending, wait=False)
    gate.open()
    executor.shutdown()
    outcomes = [child.cancelled() or child.result(0) for child in task.result()]
    assert outcomes == ([True, True] if cancel_pending else [1, 55])


def test_forks_survive_the_retirement_of_their_worker(threads, gate):
    executor, first = threads(2, idle_timeout=0), Gate()
    executor.submit(gate)
    parent = executor.submit(lambda token: first() or fork(echo, 1))
    first.await_arrival()
    executor.resize(1)
    first.open()
    eventually(lambda: executor.get_stats().thread_count == 1)
    gate.open()
    assert parent.result().result(PATIENCE) == 1


def test_fork_needs_a_task_on_a_thread(processes):
    with pytest.raises(RuntimeError, match="body of a task"):
        fork(echo)
    assert "on a thread" in str(processes(1).submit(lambda token: fork(print)).exception())


def in_blocking(wait):
    with blocking(), blocking():
        wait()


def in_managed_block(wait):
    class Blocker:
        def is_releasable(self):
            return False

        def block(self):
            return wait() is None

    managed_block(Blocker())


def after_may_run_long(wait):
    may_run_long()
    wait()


@pytest.mark.parametrize("how", [in_blocking, in_managed_block, after_may_run_long])
class TestBlocking:
    def test_spares_cover_and_then_go_away(self, threads, gate, how):
        executor = threads(2)
        blocked = [executor.submit(lambda token: how(gate)) for _ in range(50)]
        gate.await_arrival(50)
        barrier = threading.Barrier(2, timeout=PATIENCE)
        for task in [executor.submit(lambda token: barrier.wait()) for _ in range(2)]:
            task.result()
        assert executor.get_stats().blocked_count == 50
        gate.open()
        assert [task.result() for task in blocked] == [None] * 50
        eventually(lambda: executor.get_stats().thread_count <= 2)
        assert executor.get_stats().blocked_count == 0

    def test_past_the_limit_a_task_blocks_uncovered(self, threads, gate, how):
        executor = threads(1, max_spare_workers=2)
        tasks = [executor.submit(lambda token: how(gate)) for _ in range(10)]
        gate.await_arrival(3)
        assert executor.get_stats().thread_count == 3
        gate.open()
        assert [task.result() for task in tasks] == [None] * 10

    def test_outside_a_task_it_only_waits(self, how):
        calls = []
        how(lambda: calls.append(1))
        assert calls == [1]


def test_may_run_long_says_whether_there_is_a_spare(threads):
    assert threads(1).submit(lambda token: may_run_long()).result()
    assert not threads(1, max_spare_workers=0).submit(lambda token: may_run_long()).result()
    assert not may_run_long()


def test_managed_block_checks_the_token_between_calls(threads, gate):
    class Endless:
        is_releasable = block = staticmethod(lambda: gate() or False)

    task = threads(1).submit(lambda token: managed_block(Endless()))
    gate.await_arrival()
    task.cancel()
    gate.open()
    with pytest.raises(OperationCancelled):
        task.result()


def test_a_wait_on_a_token_keeps_its_worker(threads, gate):
    executor = threads(1)
    executor.submit(until_cancelled, args=(gate.open,))
    gate()
    assert not executor.submit(echo).wait_for(0.05)

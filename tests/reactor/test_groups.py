import threading

import pytest

import fastexec
from fastexec import CancellationTokenSource, Dispatch, Event, OperationCancelled, Priority
from support.bodies import echo, until_cancelled
from support.gates import PATIENCE, Gate, eventually, in_thread


def test_it_carries_defaults_that_nest_and_can_be_overridden(executor):
    outer = executor.group(Priority.LOW, dispatch=Dispatch.QUEUE, timeout=0.01)
    inner = outer.group()
    replied_on = []
    task = inner.submit(until_cancelled, lambda task: replied_on.append(threading.current_thread()))
    urgent = inner.submit(echo, priority=Priority.HIGH, timeout=PATIENCE, args=(1,))
    assert outer.wait_for_idle(PATIENCE)
    assert replied_on == [threading.main_thread()]
    assert (task.snapshot().priority, task.token.reason.name) == (Priority.LOW, "TIMEOUT")
    assert (urgent.snapshot().priority, urgent.result(0)) == (Priority.HIGH, 1)


def test_its_token_and_a_tasks_own_both_cancel(executor):
    ours, its = CancellationTokenSource(), CancellationTokenSource()
    group = executor.group(token=ours.token)
    first, second = (group.submit(until_cancelled, token=token) for token in (its.token, None))
    its.cancel()
    first.wait_for()
    assert not second.done()
    ours.cancel()
    second.wait_for()
    assert first.cancelled() is second.cancelled() is True


def test_waiting_and_closing_concern_its_members_alone(executors, any_gate):
    executor = executors(2)
    outsider = executor.submit(any_gate)
    with executor.group() as group:
        tasks = [group.submit(echo, args=(number,)) for number in range(5)]
        assert group.wait_for_idle(PATIENCE)
        tasks.append(group.submit(echo, args=(5,)))
    assert [task.result(0) for task in tasks] == [*range(6)]
    assert not outsider.done()
    assert group.try_submit(echo) is None
    for use in (group.submit, group.work, group.timer):
        with pytest.raises(RuntimeError, match="closed"):
            use(echo)
    any_gate.open()


@pytest.mark.parametrize("how", ["cancel", "exception"])
def test_cancelling_reaches_every_member_and_nothing_else(threads, stream, calls, how):
    executor, event = threads(1), Event()
    group = executor.group()
    running, queued = group.submit(until_cancelled), group.group().submit(echo)
    outsider = executor.submit(echo, args=(1,))
    eventually(running.running)
    read = group.io(stream[0]).read(1)
    group.watch(event, calls)
    group.timer(calls, period=0.001)
    if how == "cancel":
        group.cancel()
    else:
        with pytest.raises(KeyError), group:
            raise KeyError
    event.set()
    assert outsider.result() == 1
    assert running.cancelled() is queued.cancelled() is read.cancelled() is True
    assert calls.none_within()
    assert (group.try_submit(echo) is None) == (how == "exception")


def test_it_owns_forks_and_continuations(executor, gate):
    group = executor.group()
    forked = group.submit(lambda token: fastexec.fork(gate)).result()
    following = group.submit(echo).then(gate)
    gate.await_arrival(2)
    assert not group.wait_for_idle(0.01)
    closing = in_thread(group.close)
    gate.open()
    closing()
    assert forked.done() is following.done() is True


def test_closing_ends_a_continuation_of_a_read_that_never_completes(executor, stream):
    with executor.group() as group:
        following = group.io(stream[0]).read(1).then(echo)
    with pytest.raises(OperationCancelled):
        following.result(0)


@pytest.mark.parametrize("inside", ["task", "reply", "fork"])
def test_a_member_may_close_it_but_not_wait_for_it(executor, inside):
    group, done = executor.group(), threading.Event()

    def misuse(_):
        with pytest.raises(RuntimeError, match="never end"):
            group.wait_for_idle()
        group.close()
        done.set()

    if inside == "reply":
        group.submit(echo, misuse)
    else:
        group.submit(misuse if inside == "task" else lambda token: fastexec.fork(misuse).result())
    assert done.wait(PATIENCE)


@pytest.mark.parametrize("spares", [0, 256])
def test_a_task_on_the_only_worker_may_wait_for_a_group(threads, spares):
    executor = threads(1, max_spare_workers=spares)

    def body(token):
        with executor.group() as group:
            tasks = [group.submit(echo, args=(number,)) for number in range(3)]
        return [task.result(0) for task in tasks]

    assert executor.submit(body).result(PATIENCE) == [0, 1, 2]


def test_a_refused_task_is_no_member(threads, gate):
    executor = threads(1, 0)
    executor.submit(gate)
    group = executor.group()
    assert group.try_submit(echo) is None
    assert group.wait_for_idle(0)


@pytest.mark.parametrize("parent_ends", ["before", "during", "after"])
def test_forks_that_close_it_still_wait_for_its_other_tasks(threads, gate, parent_ends):
    executor, parents_gate, forks_gate = threads(4), Gate(), Gate()
    group, forks = executor.group(), []
    other = group.submit(gate)
    gate.await_arrival()

    def close(token):
        forks_gate()
        group.close()
        return other.done()

    def parent(token):
        forks.extend(fastexec.fork(close) for _ in range(2))
        parents_gate()

    parent_task = group.submit(parent)
    parents_gate.await_arrival()
    forks_gate.await_arrival(2)
    if parent_ends == "before":
        parents_gate.open()
        parent_task.result(PATIENCE)
    forks_gate.open()
    eventually(lambda: executor.get_stats().blocked_count == 2)
    if parent_ends == "during":
        parents_gate.open()
        parent_task.result(PATIENCE)
    gate.open()
    assert [task.result(PATIENCE) for task in forks] == [True, True]
    parents_gate.open()

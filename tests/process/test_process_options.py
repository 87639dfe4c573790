"""Affinity, translated errors, hard cancellation, arguments on demand, and starting ahead."""

import faulthandler
import functools
import os
import threading
import time

import pytest

import fastexec
from fastexec import CancelReason, OnDemand, OperationCancelled, Priority, WorkerCrashed
from support.bodies import echo, fail, pid
from support.gates import PATIENCE, eventually
from support.processes import children_of


class TestAffinity:
    @pytest.fixture
    def order_of(self, processes, process_gate):
        """The order in which one worker, which has just had affinity "a", runs these tasks."""

        def run(*options, wait=0.0):
            executor, order = processes(1), []
            executor.submit(process_gate, affinity="a")
            process_gate.await_arrival()
            for number, each in enumerate(options):
                executor.submit(
                    echo, lambda task: order.append(task.result()), args=[number], **each
                )
            time.sleep(wait)
            process_gate.open()
            executor.wait_for_idle()
            return order

        return run

    def test_a_worker_keeps_to_its_key(self, order_of):
        assert order_of(*({"affinity": key} for key in "baba")) == [1, 3, 0, 2]

    def test_it_overtakes_neither_a_higher_lane_nor_a_task_with_none(self, order_of):
        urgent = {"affinity": "a2", "priority": Priority.HIGH}
        assert order_of({"affinity": "b"}, {}, {"affinity": "a2"}, urgent) == [3, 0, 1, 2]

    def test_nor_one_that_has_waited_long(self, order_of):
        assert order_of({"affinity": "b"}, {"affinity": "a"}, wait=0.3) == [0, 1]


@pytest.mark.parametrize(
    ("body", "timeout", "original"),
    [
        (lambda token: fail(token, KeyError()), None, KeyError),
        (lambda token: os._exit(1), None, WorkerCrashed),
        (lambda token: time.sleep(600), 0.01, OperationCancelled),
    ],
)
def test_an_error_is_translated_before_anyone_sees_it(processes, body, timeout, original):
    seen = []
    task = processes(1, kill_grace=0).submit(
        body,
        lambda task: seen.append(task.exception()),
        timeout=timeout,
        translate_error=LookupError,
    )
    eventually(lambda: seen)
    assert (type(seen[0]), type(seen[0].args[0])) == (LookupError, original)
    assert task.exception() is seen[0]


@pytest.mark.parametrize("option", ["affinity", "translate_error"])
def test_threads_refuse_the_options_of_processes(threads, option):
    with pytest.raises(TypeError, match="only to worker processes"):
        threads(1).submit(echo, **{option: print})


def test_kill_on_cancel_keeps_the_cancellers_reason(processes, process_gate):
    task = processes(1, kill_on_cancel=True, kill_grace=0.05).submit(process_gate)
    process_gate.await_arrival()
    task.cancel_with_reason(CancelReason.SUPERSEDED, "too late")
    with pytest.raises(OperationCancelled, match="SUPERSEDED: too late"):
        task.result(PATIENCE)


class TestOnDemand:
    def test_it_crosses_only_when_asked_for(self, executors):
        executor, data = executors(1), bytes(range(256)) * 9000
        assert executor.submit(lambda token, lock: 1, args=[OnDemand(threading.Lock())]).result()
        both = lambda token, first, second: (second.get(), first.get())  # noqa: E731
        assert executor.submit(both, args=[OnDemand(data), OnDemand(1)]).result() == (1, data)

    def test_a_value_that_cannot_cross_raises_in_the_body(self, processes):
        executor = processes(1)
        task = executor.submit(lambda token, lock: lock.get(), args=[OnDemand(threading.Lock())])
        assert "pickle" in str(task.exception())
        assert executor.submit(echo, args=[1]).result() == 1

    def test_another_thread_of_the_worker_cannot_fetch_it(self, processes):
        def body(token, value):
            return fastexec.run(lambda token: value.get()).exception()

        assert "own body" in str(processes(1).submit(body, args=[OnDemand(1)]).result())


def test_start_brings_up_workers_that_tasks_then_use(processes):
    before, executor = set(children_of(os.getpid())), processes(3)
    executor.start(2)
    assert executor.get_stats().thread_count == 2
    executor.start()
    eventually(lambda: len(set(children_of(os.getpid())) - before) == 3)
    started = set(children_of(os.getpid())) - before
    assert executor.submit(pid).result() in started


def test_continuations_can_run_on_another_executor(threads):
    executor = threads(1, continue_on=threads(1, name="other"))
    where = lambda token, result: threading.current_thread().name  # noqa: E731
    assert executor.submit(echo).then(where).result() == "other_0"


def take_steps(token, count, last):
    for _ in range(count):
        assert fastexec.next_step()
    last()


@pytest.mark.parametrize("last", [os.abort, functools.partial(time.sleep, 600), [].pop])
def test_an_error_says_at_which_step_it_came(last):
    steps = []
    note = lambda error: steps.append(getattr(error, "step", 0)) or error  # noqa: E731
    with fastexec.ProcessExecutor(1, kill_grace=0, initializer=faulthandler.disable) as executor:
        executor.submit(take_steps, args=(9, int)).result()
        executor.submit(take_steps, args=(3, last), timeout=0.5, translate_error=note)
        executor.submit(take_steps, args=(0, [].pop), translate_error=note)
    assert steps == [3, 0]


def step_until_asked_to_yield(token, gate):
    gate(token)
    return fastexec.next_step()


@pytest.mark.parametrize(("other", "goes_on"), [("LOW", True), ("NORMAL", True), ("HIGH", False)])
def test_steps_end_for_a_more_urgent_task_alone(process_gate, other, goes_on):
    with fastexec.ProcessExecutor(1) as executor:
        task = executor.submit(step_until_asked_to_yield, args=(process_gate,))
        process_gate.await_arrival()
        executor.submit(take_steps, priority=fastexec.Priority[other], args=(0, int))
        process_gate.open()
        assert task.result() is goes_on
        executor.submit(take_steps, args=(2, int)).result()

"""A task is a concurrent.futures.Future, to the standard library and to our own waits."""

import asyncio
import concurrent.futures
import sys
import threading

import pytest

import fastexec
from fastexec import CancelReason, Dispatch, OperationCancelled, Task
from support.bodies import echo, fail, until_cancelled
from support.gates import PATIENCE, in_thread

either_module = pytest.mark.parametrize("module", [concurrent.futures, fastexec])


def test_it_is_a_generic_future(threads):
    task = threads(1).submit(echo)
    assert isinstance(task, concurrent.futures.Future)
    assert type(task) is Task[int].__origin__


def test_done_callbacks_run_once_in_order_and_errors_are_logged(busy, any_gate, caplog):
    executor = busy()
    task = executor.submit(echo)
    calls = []
    task.add_done_callback(lambda task: calls.append(1))
    task.add_done_callback(lambda task: 1 / 0)
    task.add_done_callback(lambda task: calls.append(task.done()))
    any_gate.open()
    executor.wait_for_idle()
    task.add_done_callback(calls.append)
    assert calls == [1, True, task]
    assert "ZeroDivisionError" in caplog.text


@either_module
def test_waits_take_a_mix_of_futures(threads, gate, module):
    executor = threads(2)
    standard = concurrent.futures.Future()
    slow, quick = executor.submit(gate), executor.submit(echo)
    futures = [standard, slow, quick, quick]
    assert module.wait(futures, return_when="FIRST_COMPLETED") == ({quick}, {standard, slow})
    assert module.wait(futures, timeout=0.01).not_done == {standard, slow}
    completed = module.as_completed(futures)
    assert next(completed) is quick
    standard.set_result(1)
    assert next(completed) is standard
    gate.open()
    assert list(completed) == [slow]
    assert module.wait(futures) == (set(futures), set())
    assert standard._waiters == slow._waiters == []


@either_module
def test_wait_stops_at_the_first_exception(threads, gate, module):
    executor = threads(2)
    slow, cancelled = executor.submit(gate), executor.submit(fail, args=(OperationCancelled(),))
    failed = executor.submit(fail, args=(ValueError(),))
    done, _ = module.wait([slow, cancelled, failed], return_when="FIRST_EXCEPTION")
    assert done == {cancelled, failed}


@either_module
def test_as_completed_times_out(busy, module):
    task = busy().submit(echo)
    with pytest.raises(TimeoutError, match=r"1 \(of 1\)"):
        list(module.as_completed([task], 0.01))
    assert task._waiters == []


def test_a_task_finishing_inside_the_standard_waits_critical_section_notifies_once(threads, gate):
    executor = threads(1)
    task = executor.submit(gate)
    waiter = concurrent.futures._base._Waiter()
    with task._condition:
        state = task._state
        gate.open()
        task.wait_for()
        assert state in ("PENDING", "RUNNING")
        assert task._state == "RUNNING"
        task._waiters.append(waiter)
    executor.wait_for_idle()
    assert (task._state, waiter.finished_futures) == ("FINISHED", [task])


@either_module
def test_racing_completions_are_each_seen_once(threads, module):
    executor = threads(3)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for _ in range(200):
            tasks = [executor.submit(echo, args=(number,)) for number in range(20)]
            results = [task.result() for task in module.as_completed(tasks, PATIENCE)]
            assert sorted(results) == [*range(20)]
    finally:
        sys.setswitchinterval(interval)


def test_an_unknown_return_condition_is_refused():
    with pytest.raises(ValueError, match="return condition"):
        fastexec.wait([], return_when="SOON")


class TestAwait:
    @pytest.mark.parametrize("wrap", [lambda task: task, asyncio.wrap_future])
    def test_outcomes(self, executors, wrap):
        executor = executors(1)

        async def main():
            with pytest.raises(KeyError):
                await wrap(executor.submit(fail, args=(KeyError(),)))
            return await asyncio.gather(*(wrap(executor.submit(echo, args=(n,))) for n in range(3)))

        assert asyncio.run(main()) == [0, 1, 2]

    def test_a_cancelled_task_raises_with_its_reason(self, busy):
        task = busy().submit(echo)

        async def main():
            loop = asyncio.get_running_loop()
            loop.call_soon(task.cancel_with_reason, CancelReason.SUPERSEDED, "stale")
            await task

        with pytest.raises(OperationCancelled, match="SUPERSEDED: stale"):
            asyncio.run(main())

    def test_cancelling_the_coroutine_cancels_the_task(self, threads):
        task = threads(1).submit(until_cancelled)
        with pytest.raises(TimeoutError):
            asyncio.run(asyncio.wait_for(task, 0.01))
        assert task.wait_for(PATIENCE)
        assert task.cancelled()

    def test_it_pumps_beside_the_programs_own_reader(self, threads):
        executor = threads(1)
        replied_on = []

        async def main():
            loop = asyncio.get_running_loop()
            loop.add_reader(fastexec.synchronize_fileno(), lambda: None)
            executor.submit(
                echo,
                lambda task: replied_on.append(threading.current_thread()),
                dispatch=Dispatch.SYNCHRONIZE,
            )
            await executor.submit(echo)
            return loop.remove_reader(fastexec.synchronize_fileno())

        assert asyncio.run(main())
        assert replied_on == [threading.main_thread()]

    def test_it_works_in_a_loop_on_another_thread(self, threads):
        async def main():
            return await threads(1).submit(echo, args=(1,))

        assert in_thread(asyncio.run, main())() == 1

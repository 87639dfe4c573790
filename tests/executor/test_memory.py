"""What tasks must let go of, and the C stack that they must not overflow."""

import asyncio
import gc
import weakref

import pytest

from support.bodies import Sentinel, echo
from support.gates import eventually
from support.processes import run_script


@pytest.mark.parametrize(
    "tie",
    [
        lambda task, owner: setattr(task, "owner", owner),
        lambda task, owner: vars(task).update(owner=owner),
        lambda task, owner: task.token.register(lambda token: owner),
    ],
)
@pytest.mark.parametrize("cancelled", [False, True])
def test_a_cycle_through_an_ended_task_is_collected(threads, gate, tie, cancelled):
    executor, owner = threads(1), Sentinel()
    executor.submit(gate)
    owner.task = executor.submit(echo)
    tie(owner.task, owner)
    if cancelled:
        owner.task.cancel()
    gate.open()
    executor.shutdown()
    owner = weakref.ref(owner)
    gc.collect()
    assert owner() is None


def test_an_ended_task_comes_into_sight_without_a_full_collection(threads):
    task = threads(1).submit(echo)
    task.result()

    def is_seen_by_a_young_collection():
        gc.collect(0)
        return gc.is_tracked(task)

    eventually(is_seen_by_a_young_collection)


def test_a_collection_in_the_middle_of_freeing_a_task_is_harmless(threads):
    executor, collections = threads(1), []
    task = executor.submit(echo)
    executor.shutdown()
    weakref.finalize(task, lambda: collections.append(gc.collect()))
    del task
    assert len(collections) == 1


def test_a_cancelled_continuation_leaves_the_task_that_it_waited_for(threads, gate):
    running = threads(1).submit(gate)
    following = running.then(echo)
    following.cancel()
    following = weakref.ref(following)
    assert following() is None


def test_an_await_that_timed_out_leaves_the_task(threads, gate):
    running = threads(1).submit(gate)
    gate.await_arrival()

    async def poll():
        for _ in range(10):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(running, 0.001)

    asyncio.run(poll())
    assert running._done_callbacks == []


@pytest.mark.parametrize("wait", ["fastexec.fork(step, n - 1).join()", "submit(n - 1).result()"])
@pytest.mark.parametrize("stack_size", [0, 256 * 1024])
def test_nesting_too_deep_for_the_stack_raises(wait, stack_size):
    output = run_script(f"""
        import logging; logging.disable()  # the tasks that it abandons fail unread
        import sys, threading, fastexec
        sys.setrecursionlimit(10**6)
        threading.stack_size({stack_size})
        executor = fastexec.Executor(1, max_spare_workers=0)
        submit = lambda n: executor.submit(step, args=[n])
        step = lambda token, n: n and {wait} + 1
        print(submit(20).result(), type(submit(50_000).exception()).__name__)
        executor.shutdown(cancel_pending=True)
    """)
    assert output == "20 RecursionError"

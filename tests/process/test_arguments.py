"""A worker gets the arguments as they were at the submit, as a copy of its own."""

import array
import tracemalloc

import numpy
import pytest

from support.bodies import echo
from support.gates import PATIENCE
from support.pools import PROCESS_POOLS, Pool
from support.processes import run_script

MIB = 1 << 20
BUDGET = 128 * MIB


@pytest.fixture(params=PROCESS_POOLS)
def held_pool(request, managed, process_gate):
    pool = Pool(request.param, 1)
    managed(pool.executor)
    pool.submit(process_gate)
    process_gate.await_arrival()
    return pool


@pytest.mark.parametrize(
    "make",
    [list, bytearray, lambda data: array.array("B", data), lambda data: numpy.array(list(data))],
)
@pytest.mark.parametrize("size", [1, 100_000])
def test_a_change_after_the_submit_does_not_reach_it(held_pool, process_gate, make, size):
    data, tasks = make(bytes(size)), []
    for number in range(10):
        data[-1] = number
        tasks.append(held_pool.submit(max, data))
    process_gate.open()
    assert [task.result(PATIENCE) for task in tasks] == [*range(10)]


def test_nor_does_it_reach_a_groups_a_works_or_a_continuations(processes, process_gate):
    executor, data = processes(1), ["as submitted"]
    first = executor.submit(lambda token: process_gate() or "result")
    tasks = [
        executor.group().submit(echo, args=[data]),
        executor.work(echo).submit(data),
        first.then(lambda token, result, data: [result, *data], args=[data], executor=executor),
    ]
    data.clear()
    process_gate.open()
    assert [task.result(PATIENCE) for task in tasks] == [
        ["as submitted"],
        ["as submitted"],
        ["result", "as submitted"],
    ]


class Noted:
    """It notes when it is pickled."""

    def __init__(self, pickled, number):
        self.pickled, self.number = pickled, number

    def __reduce__(self):
        self.pickled.append(self.number)
        return int, (self.number,)


def test_past_the_budget_a_call_is_pickled_no_later_than_in_the_standard_pool(
    held_pool, process_gate
):
    ballast, pickled, pickled_at_end = bytes(BUDGET), [], []
    tasks = [held_pool.submit(lambda *_: 0, Noted(pickled, n), ballast) for n in range(5)]
    assert pickled == [0, 1]  # one for each worker, and one more
    for task in tasks:
        task.add_done_callback(lambda task: pickled_at_end.append(max(pickled)))
    process_gate.open()
    held_pool.shutdown()
    assert pickled_at_end == [2, 3, 4, 4, 4]


def test_queued_copies_stay_within_the_budget_which_cancelling_gives_back(held_pool):
    data, pickled = bytearray(8 * MIB), []
    tracemalloc.start()
    try:
        tasks = [held_pool.submit(len, data) for _ in range(200)]
        assert BUDGET <= tracemalloc.get_traced_memory()[1] <= BUDGET + 16 * MIB
    finally:
        tracemalloc.stop()
    for task in tasks[3:]:
        task.cancel()
    held_pool.submit(abs, Noted(pickled, 1))
    assert pickled == [1]


@pytest.mark.parametrize("size", [4, 1_000_000])
def test_a_read_only_array_arrives_writable_in_both_directions(held_pool, process_gate, size):
    process_gate.open()
    sent = numpy.frombuffer(bytes(range(4)) * size, numpy.uint8).reshape(4, -1).T
    # A lambda goes by value, and so through another pickler.
    for function in (numpy.ndarray.sort, lambda array: array.sort()):
        assert held_pool.submit(function, sent).result() is None
    received = held_pool.submit(numpy.frombuffer, sent.tobytes(), numpy.uint8).result()
    assert received.flags.writeable
    assert (held_pool.submit(numpy.asarray, sent).result() == sent).all()


def test_arguments_that_are_pickled_late_are_not_freed_under_the_pools_lock():
    output = run_script("""
        import os, fastexec
        from fastexec import Priority
        from support.bodies import echo, until_cancelled
        class CancelsItsTask:
            def __reduce__(self):
                tasks.pop().cancel()
                return int, ()
            def __del__(self):
                print("freed", executor.get_stats().cancelled_count)
        with fastexec.ProcessExecutor(1) as executor:
            first = executor.submit(until_cancelled)
            for _ in range(4):
                executor.submit(echo, args=(0,))
            executor.submit(lambda token, data: 0, priority=Priority.LOW, args=(bytes(130 << 20),))
            executor.submit(echo, priority=Priority.CRITICAL, args=(0,))
            tasks = [executor.submit(echo, priority=Priority.HIGH, args=(CancelsItsTask(),))]
            first.cancel()
    """)
    assert output == "freed 2"

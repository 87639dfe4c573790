"""map(), on threads and on processes."""

import asyncio
import collections
import itertools
import os
import threading
import time

import pytest

import fastexec
from fastexec import CancelReason, OperationCancelled, Priority
from support.bodies import echo, until_cancelled
from support.gates import in_thread


def invert(token, number):
    return 1 / number


class TwoPartError(Exception):
    """It can be pickled, but not unpickled."""

    def __init__(self, first, second):
        super().__init__(first)


class Counted:
    def __init__(self, items):
        self.items, self.taken = iter(items), 0

    def __iter__(self):
        for item in self.items:
            self.taken += 1
            yield item


@pytest.mark.parametrize("options", [{}, {"chunksize": 7}, {"window": 1}, {"timeout": 60}])
@pytest.mark.parametrize("count", [0, 1, 500])
def test_it_gives_each_result_once(executors, count, options):
    executor = executors(2, 1)
    assert list(executor.map(echo, range(count), **options)) == list(range(count))
    assert sorted(executor.map(echo, range(count), ordered=False, **options)) == list(range(count))


def test_only_items_that_prove_quick_share_tasks(executors):
    quick, slow = executors(2), executors(2)
    assert sum(quick.map(echo, range(50_000))) == sum(range(50_000))
    assert len(list(slow.map(lambda token, _: time.sleep(0.0002), range(100)))) == 100
    assert quick.get_stats().submitted_count < 5000
    assert slow.get_stats().submitted_count == 100


@pytest.mark.parametrize("window", [1, 5, 300])
def test_the_window_holds_the_source_back(executors, window):
    source = Counted(itertools.count())
    results = executors(2).map(echo, source, window=window)
    assert source.taken == 0
    for yielded, _ in enumerate(itertools.islice(results, 2000)):
        assert source.taken - yielded <= window


def test_chained_maps_hold_their_source_back_by_default(threads):
    source = Counted(itertools.count())
    assert next(threads(2).map(echo, threads(2).map(echo, source))) == 0
    assert source.taken <= 16


def test_an_unordered_result_does_not_wait_for_an_earlier_one(threads, gate):
    results = threads(2).map(lambda token, n: n or gate(), range(2), ordered=False)
    assert next(results) == 1


@pytest.mark.parametrize("chunksize", [None, 10])
def test_an_error_comes_in_its_turn(executors, chunksize):
    executor, numbers = executors(2), range(-995, 1000)
    results = executor.map(invert, numbers, chunksize=chunksize)
    assert len(list(itertools.islice(results, 995))) == 995
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert list(results) == []
    results = list(executor.map(invert, numbers, chunksize=chunksize, return_exceptions=True))
    assert [type(each) for each in results] == [float] * 995 + [ZeroDivisionError] + [float] * 999


def test_an_error_of_the_source_comes_after_the_earlier_results(threads):
    results = threads(2).map(echo, (1 / n for n in (1, 1, 0)))
    assert [next(results), next(results)] == [1, 1]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_stop_iteration_does_not_end_it_in_silence(threads):
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(threads(1).map(lambda token, item: next(iter(())), range(3)))


def test_items_that_turn_slow_in_a_chunk_run_once(threads):
    runs = []

    def note(token, number):
        runs.append(number)
        time.sleep(0.006) if 3000 <= number < 3005 else None
        return number

    assert list(threads(2).map(note, range(6000))) == list(range(6000)) == sorted(runs)


@pytest.mark.parametrize("how", ["close", "drop", "token", "close from another thread"])
def test_ending_it_cancels_the_rest(threads, gate, how):
    gate.open()
    executor, stop = threads(2), fastexec.CancellationTokenSource()
    body = lambda token, n: n and until_cancelled(token, gate)  # noqa: E731
    results = executor.map(body, itertools.count(), token=stop.token, return_exceptions=True)
    assert next(results) == 0
    gate.await_arrival()
    if how == "token":
        stop.cancel()
        with pytest.raises(OperationCancelled):
            next(results)
    elif how == "drop":
        del results
    else:
        rest = in_thread(list, results) if how != "close" else lambda: list(results)
        results.close()
        assert rest() == []
    assert executor.wait_for_idle(10)
    assert executor.get_stats().succeeded_count == 1


def test_each_item_has_its_own_timeout(executors):
    body = lambda token, n: n or until_cancelled(token)  # noqa: E731
    group = executors(2).group(timeout=0.5)
    first, second, third = group.map(body, [1, 0, 2], return_exceptions=True)
    assert (first, second.reason, third) == (1, CancelReason.TIMEOUT, 2)


def test_only_a_failed_item_is_retried(threads):
    runs = collections.Counter()

    def flaky(token, number):
        runs[number] += 1
        return 1 / (number != 150 or runs[number] > 1)

    assert sum(threads(2).map(flaky, range(200), retry=fastexec.Retry(2))) == 200
    assert runs.total() == 201


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("capacity", [None, 2])
@pytest.mark.parametrize("spares", [0, 1])
def test_a_task_can_map_on_its_own_executor(threads, spares, capacity, ordered):
    executor = threads(1, capacity, max_spare_workers=spares)
    total = executor.submit(lambda token: sum(executor.map(echo, range(999), ordered=ordered)))
    assert total.result() == sum(range(999))


def test_tasks_can_share_one(threads):
    results = (executor := threads(1)).map(echo, range(99))
    readers = [executor.submit(lambda token: sum(results)) for _ in range(2)]
    assert sum(reader.result() for reader in readers) == sum(range(99))


def test_a_groups_cancel_stops_a_running_chunk_for_good(threads):
    group = threads(1).group()
    results = group.map(lambda token, n: n == 3 and group.cancel(), range(9), chunksize=9)
    assert len(list(itertools.islice(results, 4))) == 4
    with pytest.raises(OperationCancelled):
        next(results)


def test_async_for(executors):
    async def main():
        return [n async for n in executors(2).map(echo, range(999), priority=Priority.LOW)]

    assert asyncio.run(main()) == list(range(999))


@pytest.mark.parametrize(
    "options", [{"window": 0}, {"chunksize": 1.5}, {"timeout": -1}, {"retry": 3}, {"token": 1}]
)
def test_a_bad_option_is_refused_at_the_call(threads, options):
    with pytest.raises((TypeError, ValueError)):
        threads(1).map(echo, [], **options)


class TestOnProcesses:
    def test_a_slow_items_crash_is_its_own(self, processes):
        body = lambda token, n: os._exit(1) if n == 40 else time.sleep(0.0002)  # noqa: E731
        results = list(processes(2).map(body, range(60), return_exceptions=True))
        assert [n for n, each in enumerate(results) if each is not None] == [40]

    def test_a_crash_in_a_chunk_runs_nothing_twice_and_spares_later_items(
        self, processes, tmp_path
    ):
        def body(token, number):
            (tmp_path / str(number)).touch(exist_ok=False)
            fastexec.next_step()
            return os._exit(1) if number == 13 else number

        results = list(processes(2).map(body, range(30), chunksize=10, return_exceptions=True))
        assert [type(each) for each in results[10:14]] == [fastexec.WorkerCrashed] * 4
        assert results[:10] + results[14:] == [*range(10), *range(14, 30)]

    def test_what_cannot_cross_fails_alone(self, processes):
        body = lambda token, item: threading.Lock() if item == 7 else item  # noqa: E731
        items = [0, 1, threading.Lock(), 3, 4, 5, 6, 7, 8, 9]
        results = list(processes(1).map(body, items, chunksize=5, return_exceptions=True))
        assert [n for n, each in enumerate(results) if each != n] == [2, 7]

    def test_a_result_that_cannot_be_unpickled_fails_alone(self, processes):
        body = lambda token, n: TwoPartError(1, 2) if n == 2 else n  # noqa: E731
        results = list(processes(1).map(body, range(5), chunksize=5, return_exceptions=True))
        assert [type(each) for each in results] == [int, int, TypeError, int, int]

    def test_a_forked_worker_does_not_take_its_parents_function(self, processes):
        def outer(token, number):
            with fastexec.ProcessExecutor(1, fork_first=True) as inner:
                return list(inner.map(lambda token, n: -n, [number]))

        assert list(processes(1).map(outer, [1])) == [[-1]]

    def test_the_function_crosses_once(self, processes):
        calls = []
        body = lambda token, _: calls.append(0) or len(calls)  # noqa: E731
        assert list(processes(1).map(body, range(50), chunksize=1)) == list(range(1, 51))

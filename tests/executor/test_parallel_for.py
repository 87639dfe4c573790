"""C loops on the executor's workers."""

import array
import ctypes
import sys

import numpy
import pytest

import fastexec
from fastexec import OperationCancelled, Priority, TaskState
from support.bodies import echo
from support.gates import eventually
from support.kernels import Gate, kernels


@pytest.fixture
def c_gate(managed):
    yield (gate := Gate())
    gate.open()


def zeros(count):
    return array.array("q", bytes(8 * count))


def gated(executor, gate, count=100, **options):
    return executor.parallel_for(kernels().pass_gate, count, data=gate, grain=1, **options)


@pytest.mark.parametrize(("count", "grain"), [(0, None), (1, 9), (10_001, 7), (10_001, None)])
def test_each_index_is_visited_once_by_one_task(threads, count, grain):
    executor, visits, replies = threads(3), zeros(count + 1), []
    options = {"data": visits, "grain": grain, "reply": replies.append}
    task = executor.parallel_for(kernels().count_visits, count, **options)
    assert (task.result(), executor.wait_for_idle(), replies) == (None, True, [task])
    assert (list(visits), executor.get_stats().succeeded_count) == ([1] * count + [0], 1)


@pytest.mark.parametrize("is_warm", [False, True])
def test_it_starts_and_runs_while_another_thread_keeps_the_gil(threads, is_warm):
    executor, gate, interval = threads(2), Gate(), sys.getswitchinterval()
    hold_gil_until_done, kernel = kernels().open_and_await, kernels().pass_gate
    if is_warm:
        executor.submit(echo).result()
    sys.setswitchinterval(1000)
    try:
        task = executor.parallel_for(kernel, 100, data=gate, grain=1)
        assert hold_gil_until_done(ctypes.byref(gate), ctypes.c_int64(100)) == 100
    finally:
        sys.setswitchinterval(interval)
    assert task.result() is None


@pytest.mark.parametrize("idle_timeout", [None, 0])
def test_every_idle_worker_takes_part_and_it_counts_as_one(threads, c_gate, idle_timeout):
    task = gated(executor := threads(3, idle_timeout=idle_timeout), c_gate)
    eventually(lambda: c_gate.entered == 3)
    stats = executor.get_stats()
    assert (task.running(), stats.running_count, stats.queued_count) == (True, 1, 0)


def test_a_more_urgent_task_comes_between_two_chunks_and_an_equal_one_after(threads, c_gate):
    task = gated(executor := threads(1), c_gate)
    eventually(lambda: c_gate.entered == 1)
    equal = executor.submit(lambda token: c_gate.left)
    urgent = executor.submit(lambda token: (c_gate.left, task.state), priority=Priority.HIGH)
    c_gate.open()
    assert (urgent.result(), equal.result()) == ((1, TaskState.QUEUED), 100)


def test_one_that_has_made_way_can_be_withdrawn(threads, c_gate):
    task = gated(executor := threads(1), c_gate)
    eventually(lambda: c_gate.entered == 1)
    urgent = executor.submit(lambda token: task.cancel(), priority=Priority.HIGH)
    c_gate.open()
    assert (urgent.result(), executor.wait_for_idle(), c_gate.left) == (True, True, 1)


@pytest.mark.parametrize("how", ["task", "token", "shutdown"])
def test_a_cancel_lets_only_the_running_chunks_end(threads, c_gate, how):
    stop = fastexec.CancellationTokenSource()
    task = gated(executor := threads(2), c_gate, token=stop.token)
    eventually(lambda: c_gate.entered == 2)
    {"task": task.cancel, "token": stop.cancel}.get(
        how, lambda: executor.shutdown(True, wait=False)
    )()
    assert not task.done()
    c_gate.open()
    with pytest.raises(OperationCancelled):
        task.result()
    assert c_gate.left == 2


def test_it_follows_a_resize(threads, c_gate):
    gated(executor := threads(1), c_gate)
    executor.resize(4)
    eventually(lambda: c_gate.entered == 4)
    executor.resize(1)
    c_gate.allowed = 4
    eventually(lambda: executor.get_stats().thread_count == 1)
    assert c_gate.entered == 5


def test_a_broken_executor_runs_no_chunk(threads):
    task = gated(threads(1, initializer=lambda: 1 / 0), gate := Gate(allowed=100))
    assert (type(task.exception()).__name__, gate.entered) == ("BrokenThreadPool", 0)


def test_a_timeout(threads):
    with pytest.raises(OperationCancelled, match="TIMEOUT"):
        gated(threads(2), Gate(allowed=1 << 62), 1 << 50, timeout=0.01).result()


def test_a_code_fails_it_and_stops_the_rest(threads):
    error = gated(threads(1), gate := Gate(allowed=100, failing_start=4)).exception()
    assert (type(error), error.code, gate.left) == (fastexec.KernelError, -7, 5)


def test_its_data_stays_where_it_is_until_it_is_done(threads, gate):
    executor, visits = threads(1), zeros(9)
    executor.submit(gate)
    task = executor.parallel_for(kernels().count_visits, 9, data=visits)
    with pytest.raises(BufferError):
        visits.append(0)
    gate.open()
    task.result()
    visits.append(0)


@pytest.mark.parametrize("spares", [0, 1])
@pytest.mark.parametrize("wait", ["result", "join"])
def test_a_task_can_wait_for_one_on_its_own_executor(threads, spares, wait):
    executor, visits = threads(1, max_spare_workers=spares), zeros(50)
    start = lambda: executor.parallel_for(kernels().count_visits, 50, data=visits)  # noqa: E731
    executor.submit(lambda token: getattr(start(), wait)()).result()
    assert sum(visits) == 50


def test_a_cffi_function(threads):
    ffi, visits = pytest.importorskip("cffi").FFI(), zeros(5)
    address = ctypes.cast(kernels().count_visits, ctypes.c_void_p).value
    threads(2).parallel_for(
        ffi.cast("int(*)(void*,size_t,size_t)", address), 5, data=visits
    ).result()
    assert sum(visits) == 5
    with pytest.raises(TypeError, match="signature"):
        threads(1).parallel_for(ffi.cast("int(*)(int)", address), 5)


def test_a_numba_function(threads):
    numba, visits = pytest.importorskip("numba"), zeros(5)

    @numba.cfunc("intc(CPointer(int64), uintp, uintp)")
    def kernel(data, start, stop):
        for index in range(start, stop):
            data[index] = 2
        return 0

    threads(2).parallel_for(kernel, 5, data=visits).result()
    assert sum(visits) == 10


def test_bad_arguments_are_refused(threads, processes):
    executor, kernel = threads(1), kernels().count_visits
    for function, count, options in [
        (print, 1, {}),
        (1234, 1, {}),
        (ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 0), 1, {}),
        (type(kernel)(), 1, {}),
        (kernel, -1, {}),
        (kernel, 1, {"grain": 0}),
        (kernel, 1, {"data": [1]}),
        (kernel, 1, {"data": numpy.zeros(8)[::2]}),
    ]:
        with pytest.raises((TypeError, ValueError)):
            executor.parallel_for(function, count, **options)
    with pytest.raises(TypeError, match="threads"):
        processes(1).parallel_for(kernel, 0)

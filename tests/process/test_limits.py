"""Memory limits, killing on demand, and large buffers."""

import re
import sysconfig
import tracemalloc

import numpy
import pytest

from fastexec import CancelReason, OperationCancelled, WorkerCrashed
from fastexec._process import memory
from support.bodies import echo, pid
from support.gates import PATIENCE
from support.processes import run_script

MB = 1_000_000


@pytest.mark.parametrize("holds_on", [False, True])
def test_passing_the_memory_limit_fails_one_task(processes, holds_on):
    def hog(token):
        data = b"x" * (150 * MB)
        return token.wait_for_cancellation(600 * holds_on), len(data)

    executor = processes(1, memory_limit=100 * MB)
    worker = executor.submit(pid).result()
    error = executor.submit(hog).exception(PATIENCE)
    assert (type(error), error.pid) == (WorkerCrashed, worker)
    assert "memory limit" in error.cause
    assert executor.submit(pid).result() != worker


def test_the_memory_limit_ignores_address_space_and_the_parents_size(processes):
    def reserve(token):
        import mmap

        return len(mmap.mmap(-1, 1000 * MB))

    ballast = b"x" * (150 * MB)
    assert processes(1, memory_limit=100 * MB).submit(reserve).result() > len(ballast)


def test_a_forked_worker_is_charged_only_for_what_it_adds():
    output = run_script("""
        import fastexec
        ballast = b"x" * 200_000_000
        with fastexec.ProcessExecutor(1, fork_first=True, memory_limit=100_000_000) as executor:
            for size in (50_000_000, 150_000_000):
                print(executor.submit(lambda token, n: len(b"x" * n), args=[size]).exception())
    """)
    assert output.startswith("None\n")
    assert "passed its memory limit" in output


def test_the_memory_limit_holds_where_the_kernel_keeps_no_peak(processes, monkeypatch):
    def read_without_peak(descriptor, read=memory._read):
        return re.sub(rb"VmHWM.*\n", b"", read(descriptor))

    monkeypatch.setattr(memory, "_read", read_without_peak)
    hog = lambda token: (b"x" * (150 * MB), token.wait_for_cancellation(PATIENCE))  # noqa: E731
    assert "memory limit" in processes(1, memory_limit=100 * MB).submit(hog).exception().cause


def test_kill_ends_a_queued_or_running_task_and_spares_a_finished_one(processes, process_gate):
    executor = processes(1, kill_grace=600)
    finished, running, queued = (executor.submit(body) for body in (echo, process_gate, echo))
    process_gate.await_arrival()
    for task in (finished, queued, running):
        task.kill()
    for task in (queued, running):
        with pytest.raises(OperationCancelled) as raised:
            task.result(PATIENCE)
        assert raised.value.reason is CancelReason.USER
    assert finished.result() is None
    assert executor.submit(echo, args=(1,)).result() == 1


@pytest.mark.parametrize(
    "options", [{"memory_limit": 0}, {"max_tasks_per_worker": 0}, {"kill_grace": -1}]
)
def test_bad_limits_are_refused(processes, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        processes(1, **options)


def test_messages_of_every_awkward_size_arrive_whole(processes):
    executor = processes(1)
    data = numpy.random.default_rng(1).bytes(MB)
    for size in [0, 4096, 4097, *range(65_420, 65_560), 262_144, MB]:
        assert executor.submit(echo, args=(data[:size],)).result() == data[:size]


@pytest.mark.parametrize(
    "make",
    [
        lambda data: data,
        bytearray,
        lambda data: numpy.frombuffer(data, numpy.uint8).reshape(1000, -1).copy(),
        lambda data: numpy.frombuffer(data, numpy.uint8).reshape(1000, -1).copy(order="F"),
    ],
    ids=["bytes", "bytearray", "array", "Fortran array"],
)
def test_a_large_buffer_is_held_once_at_each_end(processes, make):
    executor = processes(1)
    executor.submit(lambda token: numpy and tracemalloc.start()).result()
    sent = make(numpy.random.default_rng(1).bytes(20 * MB))
    tracemalloc.start()
    try:
        received = executor.submit(echo, args=(sent,)).result()
        _, in_parent = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    still_held, in_child = executor.submit(lambda token: tracemalloc.get_traced_memory()).result()

    assert type(received) is type(sent)
    assert memoryview(received) == memoryview(sent)
    assert memoryview(received).readonly == memoryview(sent).readonly
    # Without the GIL, submit's copy is freed only once the submitter runs Python again.
    copies = 2 if sysconfig.get_config_var("Py_GIL_DISABLED") and type(sent) is not bytes else 1
    assert (in_parent < copies * 25 * MB, in_child < 25 * MB) == (True, True)
    assert still_held < 5 * MB


def test_a_result_is_not_changed_by_what_the_worker_does_next(processes):
    def fill(token, value):
        buffer = vars(numpy).setdefault("reused", numpy.empty(4 * MB, numpy.uint8))
        buffer[:] = value
        return buffer

    executor = processes(1)
    tasks = [executor.submit(fill, args=(value,)) for value in range(10)]
    assert [set(task.result()[::999]) for task in tasks] == [{value} for value in range(10)]

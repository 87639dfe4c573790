import concurrent.futures
import errno
import multiprocessing
import os
import subprocess
import threading

import pytest

import fastexec
from fastexec import CancellationTokenSource, Dispatch, Event
from fastexec._reactor import waitables
from support.bodies import echo
from support.gates import in_thread
from support.processes import open_descriptors


@pytest.fixture(
    params=["descriptor", "file", "token", "task", "future", "subprocess", "process", "event"]
)
def waitable(request, threads, gate):
    """Each kind of waitable in turn, and a function that makes it ready."""
    match request.param:
        case "descriptor" | "file":
            reader, writer = os.pipe()
            with open(reader, "rb") as file, open(writer, "wb", buffering=0) as other:
                yield file if request.param == "file" else reader, lambda: other.write(b"!")
        case "token":
            source = CancellationTokenSource()
            yield source.token, source.cancel
        case "task":
            yield threads(1).submit(gate), gate.open
        case "future":
            future = concurrent.futures.Future()
            yield future, lambda: future.set_exception(KeyError())
        case "subprocess":
            with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
                yield process, process.stdin.close
        case "process":
            context = multiprocessing.get_context("fork")
            release = context.Event()
            process = context.Process(target=release.wait)
            process.start()
            yield process, release.set
            release.set()
            process.join()
        case "event":
            event = Event()
            yield event, event.set


def test_it_fires_once_per_arming(executor, calls, waitable):
    subject, make_ready = waitable
    watch = executor.watch(subject, calls)
    assert calls.none_within(0.02)
    make_ready()
    assert calls.next() == (True,)
    assert calls.none_within(0.02)
    watch.set()
    assert calls.next() == (True,)


def test_it_times_out_and_leaves_nothing_behind(executor, calls, waitable):
    subject, make_ready = waitable
    watch = executor.watch(subject, calls, timeout=0.001)
    assert calls.next() == (False,)
    descriptors = open_descriptors()
    for _ in range(20):
        watch.set()
        assert calls.next() == (False,)
    watch.set(timeout=None)
    watch.close()
    assert open_descriptors() <= descriptors
    assert getattr(subject, "_waiters", []) == []
    make_ready()
    assert calls.none_within(0.02)


def test_several_may_watch_one_thing(executor, calls, waitable):
    subject, make_ready = waitable
    watches = [executor.watch(subject, calls) for _ in range(4)]
    watches[1].close()
    make_ready()
    assert [calls.next() for _ in range(3)] == [(True,)] * 3


def test_set_can_change_what_is_watched(executor, calls):
    first, second = Event(), Event()
    watch = executor.watch(first, calls)
    watch.set(second)
    first.set()
    assert calls.none_within(0.02)
    second.set()
    assert calls.next() == (True,)


def test_a_process_that_has_been_reaped_is_ready(executor, calls):
    process = subprocess.Popen(["true"])
    process.wait()
    executor.watch(process, calls)
    assert calls.next() == (True,)


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.EPERM])
def test_a_process_can_be_watched_without_pidfds(executor, calls, monkeypatch, number):
    def refuse(pid):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(waitables, "pidfd_open", refuse)
    with subprocess.Popen(["sh", "-c", "read line; exit 3"], stdin=subprocess.PIPE) as process:
        executor.watch(process, calls)
        assert calls.none_within()
        process.stdin.close()
        assert calls.next() == (True,)
    assert process.returncode == 3


def test_a_hang_up_and_a_regular_file_are_ready(executor, calls, stream):
    reader, writer = stream
    executor.watch(reader, calls)
    writer.close()
    with open(__file__) as file:
        executor.watch(file, calls)
    assert [calls.next(), calls.next()] == [(True,)] * 2


def test_a_closed_descriptor_is_refused_and_one_closed_later_does_no_harm(executor, calls):
    reader, writer = os.pipe()
    stale = executor.watch(reader, lambda token, signalled: calls(token, "stale"))
    os.close(reader)
    os.close(writer)
    with pytest.raises(ValueError, match="closed"):
        executor.watch(reader, calls)

    reused, writer = os.pipe()
    assert reused == reader
    executor.watch(reused, calls)
    stale.close()
    os.close(writer)
    assert calls.next() == (True,)
    os.close(reused)


@pytest.mark.parametrize("unfit", ["name", threading.Event(), None])
def test_other_things_are_refused(executor, calls, unfit):
    with pytest.raises(TypeError, match=r"fastexec\.Event"):
        executor.watch(unfit, calls)


class TestEvent:
    def test_it_behaves_as_threadings(self):
        event = Event()
        assert (event.is_set(), event.wait(0), event.wait(-1)) == (False, False, False)
        waiting = in_thread(event.wait)
        event.clear()
        event.set()
        assert (waiting(), event.is_set(), event.wait()) == (True, True, True)
        event.clear()
        assert not event.wait(0.01)

    def test_its_wait_pumps(self, executor):
        event = fastexec.Event()
        executor.submit(echo, lambda task: event.set(), dispatch=Dispatch.SYNCHRONIZE)
        assert event.wait()

"""submit()'s kwargs, name and retry, and failures that nobody reads."""

import gc
import os
from pathlib import Path

import pytest

import fastexec
from fastexec import OperationCancelled, Retry, TaskState
from support.bodies import echo, fail, until_cancelled
from support.gates import eventually
from support.processes import started_script


def count_attempt(path):
    with open(path, "a") as file:
        file.write("!")
    return Path(path).stat().st_size


def fail_twice(token, path):
    return 1 / (count_attempt(path) > 2)


def hang_once(token, path):
    return until_cancelled(token) if count_attempt(path) == 1 else token.is_cancelled


def test_keywords_and_a_name(executors):
    for submitter in (executor := executors(1), executor.group()):
        task = submitter.submit(echo, kwargs={"value": 3}, name="three")
        assert (task.result(), task.name, "'three'" in repr(task)) == (3, "three", True)


def test_it_is_one_task_with_one_reply(executors, tmp_path):
    executor, replies = executors(1), []
    task = executor.submit(fail_twice, replies.append, args=[tmp_path / "n"], retry=Retry(3, 0.001))
    assert (task.result(), executor.wait_for_idle(), replies) == (1, True, [task])
    stats = executor.get_stats()
    assert (stats.submitted_count, stats.failed_count, stats.retry_count) == (1, 0, 2)


@pytest.mark.parametrize(("retry", "attempts"), [(Retry(2), 2), (Retry(5, on=KeyError), 1)])
def test_the_last_error_stands(executors, tmp_path, retry, attempts):
    task = executors(1).submit(fail_twice, args=[tmp_path / "n"], retry=retry)
    assert (type(task.exception()), len((tmp_path / "n").read_text())) == (
        ZeroDivisionError,
        attempts,
    )


def test_a_timeout_counts_only_if_it_is_named(executors, tmp_path):
    executor = executors(1)
    named = Retry(2, on=TimeoutError)
    assert (
        executor.submit(hang_once, args=[tmp_path / "a"], timeout=0.5, retry=named).result()
        is False
    )
    with pytest.raises(OperationCancelled, match="TIMEOUT"):
        executor.submit(hang_once, args=[tmp_path / "b"], timeout=0.01, retry=Retry(2)).result()


def test_a_crash_counts(processes, tmp_path):
    executor = processes(1)
    body = lambda token: count_attempt(tmp_path / "n") == 2 or os._exit(1)  # noqa: E731
    assert executor.submit(body, retry=Retry(2, on=KeyError)).result()
    assert executor.get_stats().restart_count == 1


def test_a_cancel_never_counts(threads, gate):
    executor = threads(1)
    task = executor.submit(lambda token: gate() or 1 / 0, retry=Retry(9, on=BaseException))
    gate.await_arrival()
    task.cancel()
    gate.open()
    assert (type(task.exception()), executor.get_stats().retry_count) == (ZeroDivisionError, 0)


@pytest.mark.parametrize("how", ["cancel", "shutdown"])
def test_a_pause_holds_no_worker_and_can_be_cancelled(threads, how):
    executor = threads(1)
    task = executor.submit(fail, args=[KeyError()], retry=Retry(2, 3600))
    assert executor.submit(echo, args=[1]).result() == 1
    eventually(lambda: executor.get_stats().running_count == 0)
    assert (task.state, executor.get_stats().queued_count) == (TaskState.QUEUED, 1)
    assert not executor.wait_for_idle(0)
    task.cancel() if how == "cancel" else executor.shutdown(cancel_pending=True)
    assert (task.cancelled(), executor.wait_for_idle(10)) == (True, True)


def test_a_drain_waits_for_later_attempts(threads, tmp_path):
    with threads(1, idle_timeout=0) as executor:
        task = executor.submit(fail_twice, args=[tmp_path / "n"], retry=Retry(3, 0.02))
    assert task.result(0) == 1


def test_the_pause_doubles_with_jitter():
    for attempt in (1, 2, 3):
        pauses = {Retry(9, 2)._pause_after(attempt, KeyError(), False) for _ in range(50)}
        assert 2**attempt <= min(pauses) < max(pauses) <= 1.5 * 2**attempt


@pytest.mark.parametrize("arguments", [(0,), (1.5,), (2, -1), (2, float("nan")), (2, 0, "x")])
def test_a_bad_retry_is_refused(arguments):
    with pytest.raises((TypeError, ValueError)):
        Retry(*arguments)


class TestUnreadFailures:
    @pytest.mark.parametrize(
        ("look", "logs"),
        [
            (lambda task: None, 1),
            (lambda task: fastexec.wait([task]), 1),
            (lambda task: task.then(echo), 1),
            (lambda task: task.exception(), 0),
            (lambda task: task.then(echo).exception(), 0),
            (lambda task: task.add_done_callback(id), 0),
        ],
    )
    def test_one_is_logged_once_unless_somebody_looks(self, executors, caplog, look, logs):
        with executors(1) as executor:
            look(executor.submit(lambda token: 1 / 0))
        fastexec.default_executor().wait_for_idle()
        eventually(lambda: gc.collect() >= 0 and caplog.text.count("nobody read its error") >= logs)
        assert [type(record.exc_info[1]) for record in caplog.records] == [ZeroDivisionError] * logs

    def test_one_that_is_still_held_is_logged_at_exit(self):
        with started_script("""
            import fastexec
            task = fastexec.Executor().submit(lambda token: 1 / 0, name="held")
        """) as process:
            assert process.communicate()[1].count("the task held failed") == 1

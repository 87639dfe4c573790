"""Traces, percentiles, and the logs of worker processes."""

import json
import logging
import os
import sys
import threading
import time

import pytest

import fastexec
from support.bodies import echo
from support.processes import run_script

log = logging.getLogger("farm.page")


def events_in(path, kind="X"):
    return [each for each in json.loads(path.read_text())["traceEvents"] if each["ph"] == kind]


def with_span(token):
    with fastexec.span("inside"):
        return 1


class TestTrace:
    def test_it_has_one_event_for_each_task_in_the_block(self, executors, tmp_path):
        executor = executors(2)
        executor.submit(echo).result()
        with executor.trace(path := tmp_path / "trace.json"):
            fastexec.wait([executor.submit(echo) for _ in range(300)])
            executor.submit(lambda token: 1 / 0, name='a "b"\n\udcff').exception()
        executor.submit(echo).result()
        *echoes, last = events_in(path)
        assert [each["name"] for each in echoes] == ["echo"] * 300
        assert (last["name"], last["args"]["state"]) == ('a "b"\n\udcff', "FAILED")
        assert {each["tid"] for each in echoes} <= {each["tid"] for each in events_in(path, "M")}

    def test_a_span_lies_within_its_task(self, executors, tmp_path):
        executor = executors(1)
        assert executor.submit(with_span).result() == with_span(None) == 1
        with executor.trace(path := tmp_path / "trace.json"):
            executor.submit(with_span).result()
        span, task = events_in(path)
        assert (span["name"], span["tid"]) == ("inside", task["tid"])
        assert task["ts"] <= span["ts"] <= span["ts"] + span["dur"] <= task["ts"] + task["dur"]

    def test_a_second_one_is_refused_and_an_error_leaves_a_whole_file(self, threads, tmp_path):
        executor, path = threads(1), tmp_path / "trace.json"
        with pytest.raises(RuntimeError, match="already"), executor.trace(path):
            executor.trace(path).__enter__()
        assert events_in(path) == []

    def test_a_full_disk_fails_the_block_and_no_task(self, threads):
        executor, results = threads(1), []
        with pytest.raises(OSError, match="No space"), executor.trace("/dev/full"):
            results += executor.map(echo, range(300), chunksize=1)
        assert len(results) == 300


def test_percentiles(threads):
    with threads(1) as executor:
        assert executor.get_stats().run_time == (0, 0, 0)
        tasks = [executor.submit(lambda token, n=n: n < 2 and time.sleep(0.02)) for n in range(100)]
    stats, snapshots = executor.get_stats(), [task.snapshot() for task in tasks]
    runs = sorted(each.finished_at - each.started_at for each in snapshots)
    waits = sorted(each.started_at - each.queued_at for each in snapshots)
    assert stats.run_time == pytest.approx([runs[49], runs[89], runs[98]], rel=0.07, abs=2e-8)
    assert stats.queue_wait == pytest.approx([waits[49], waits[89], waits[98]], rel=0.07)


class TestWorkerLogs:
    def test_a_record_arrives_whole_even_if_the_worker_then_dies(self, processes, caplog):
        def body(token):
            try:
                raise KeyError("lost")
            except KeyError:
                log.exception("%s of %d", "page", 3, extra={"lock": threading.Lock(), "n": 2})
            os._exit(1)

        crash = processes(1).submit(body).exception()
        [record] = caplog.records
        assert (record.name, record.getMessage(), record.n) == ("farm.page", "page of 3", 2)
        assert (record.process, "KeyError: 'lost'" in caplog.text) == (crash.pid, True)

    def test_the_parents_levels_count_as_they_change(self, processes, caplog):
        executor = processes(1)
        for level, wanted in [(logging.WARNING, 0), (logging.DEBUG, 1), (logging.INFO, 1)]:
            caplog.set_level(level, "farm")
            is_enabled = executor.submit(lambda token: log.debug("x") or log.isEnabledFor(10))
            assert (is_enabled.result(), len(caplog.records)) == (level == logging.DEBUG, wanted)

    def test_a_tasks_threads_are_heard_too(self, processes, caplog):
        def body(token):
            (thread := threading.Thread(target=log.warning, args=["from a thread"])).start()
            thread.join()

        processes(1).submit(body).result()
        assert caplog.messages == ["from a thread"]

    def test_a_forked_worker_does_not_write_it_again(self):
        said = run_script("""
            import logging, sys, fastexec
            logging.basicConfig(stream=sys.stdout, format="%(message)s")
            with fastexec.ProcessExecutor(1, fork_first=True) as executor:
                executor.submit(lambda token: logging.warning("once"))
        """)
        assert said == "once"

    def test_a_worker_that_sets_up_its_own_logging_keeps_it(self, processes, caplog, tmp_path):
        path = tmp_path / "log"
        executor = processes(1, initializer=lambda: logging.basicConfig(filename=path))
        executor.submit(lambda token: log.warning("own")).result()
        assert (caplog.messages, path.read_text()) == ([], "WARNING:farm.page:own\n")

    def test_a_task_that_never_stops_logging_is_still_killed(self, processes, monkeypatch):
        def chatter(token):
            while True:
                log.warning("still here")

        monkeypatch.setattr(log, "propagate", False)
        monkeypatch.setattr(log, "handlers", [logging.NullHandler()])
        task = processes(1, kill_grace=0).submit(chatter, timeout=0.5)
        assert (task.wait_for(), task.cancelled()) == (True, True)

    def test_a_handler_that_exits_gives_no_task_anothers_result(self, processes, monkeypatch):
        monkeypatch.setattr(log, "filters", [lambda record: sys.exit()])
        executor = processes(1)
        assert type(executor.submit(lambda token: log.error("fatal")).exception()) is SystemExit
        assert executor.submit(echo, args=[2]).result() == 2

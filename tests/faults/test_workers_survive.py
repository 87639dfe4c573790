"""Whatever goes wrong around a body, its worker lets go of the task and carries on."""

import logging
import sys

import pytest

from support.bodies import echo, fail
from support.gates import PATIENCE
from support.processes import run_script


class BrokenHandler(logging.Handler):
    def emit(self, record):
        raise ConnectionError


@pytest.mark.parametrize("culprit", ["reply", "done callback", "trigger"])
def test_a_log_handler_that_raises(threads, gate, monkeypatch, culprit):
    executor, unraisable, replies = threads(1), [], []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: unraisable.append(report.exc_type))
    monkeypatch.setattr(logging.getLogger("fastexec"), "handlers", [BrokenHandler()])
    task = executor.submit(gate, replies.append)
    if culprit == "reply":
        executor.submit(echo, lambda task: 1 / 0)
    elif culprit == "done callback":
        task.add_done_callback(lambda task: 1 / 0)
    else:
        executor.work(fail).submit(KeyError())
    gate.open()
    assert executor.wait_for_idle(PATIENCE)
    assert (replies, unraisable) == ([task], [ConnectionError])


def test_a_reply_that_forks_leaves_the_childs_counters_alone():
    output = run_script("""
        import os, threading, warnings, fastexec
        warnings.simplefilter("ignore", DeprecationWarning)
        executor = fastexec.Executor(1)

        def report(worker):
            while not worker.has_served:
                os.sched_yield()
            print(executor.get_stats().succeeded_count, flush=True)
            os._exit(0)

        def reply(task):
            if os.fork() == 0:
                threading.Thread(target=report, args=[threading.current_thread()]).start()

        executor.submit(id, reply)
        executor.wait_for_idle()
        os.wait()
    """)
    assert output == "0"

"""Live tokens, hard timeouts, crashes and clean-up."""

import os
import re
import signal
import subprocess
import threading
import time
from concurrent.futures.process import BrokenProcessPool

import pytest

from fastexec import CancellationTokenSourceEx, CancelReason, OperationCancelled, WorkerCrashed
from support.bodies import echo, pid, until_cancelled
from support.gates import PATIENCE, eventually
from support.processes import is_alive, open_descriptors, run_script


def test_bodies_run_in_a_child_and_replies_in_the_parent(processes):
    executor = processes(1)
    replies = []
    tasks = [executor.submit(pid, lambda task: replies.append(os.getpid())) for _ in range(3)]
    executor.wait_for_idle()
    assert replies == [os.getpid()] * 3
    assert len({task.result() for task in tasks} - {os.getpid()}) == 1


class TestLiveToken:
    def test_it_has_the_parents_details_as_soon_as_cancel_returns(self, processes, process_gate):
        def body(token):
            before = token.is_cancelled
            process_gate()
            return before, token.reason, token.cancellation_message, token.cancelled_at

        task = processes(1).submit(body)
        process_gate.await_arrival()
        task.cancel_with_reason(CancelReason.SUPERSEDED, "überholt")
        process_gate.open()
        assert task.result() == (
            False,
            CancelReason.SUPERSEDED,
            "überholt",
            task.token.cancelled_at,
        )

    def test_its_callbacks_and_children_hear_of_it(self, processes, process_gate):
        def body(token):
            called = threading.Event()
            token.register(lambda token: called.set())
            child = CancellationTokenSourceEx(token).token
            process_gate.arrive()
            return called.wait(PATIENCE), child.reason

        task = processes(1).submit(body)
        process_gate.await_arrival()
        task.cancel()
        assert task.result() == (True, CancelReason.USER)

    def test_a_cancellation_belongs_to_one_task(self, processes, process_gate):
        executor = processes(1)

        def body(token, wait):
            tokens = vars(os).setdefault("kept_tokens", [])
            tokens.append(token)
            if wait:
                process_gate.arrive()
                token.wait_for_cancellation(PATIENCE)
            return [kept.is_cancelled for kept in tokens]

        for wait in (False, True, True, False):
            task = executor.submit(body, args=(wait,))
            if wait:
                process_gate.await_arrival()
                task.cancel()
            task.wait_for()
        assert task.result() == [False, True, True, False]

    def test_cancel_never_kills(self, processes, process_gate):
        task = processes(1, kill_grace=0).submit(process_gate)
        process_gate.await_arrival()
        task.cancel()
        assert not task.wait_for(0.1)
        process_gate.open()
        assert task.result() is None


class TestHardTimeout:
    def test_a_body_that_heeds_it_keeps_its_worker(self, processes):
        executor = processes(1, kill_grace=PATIENCE)
        worker = executor.submit(pid).result()
        with pytest.raises(OperationCancelled, match="TIMEOUT"):
            executor.submit(until_cancelled, timeout=0.01).result()
        assert executor.submit(pid).result() == worker

    @pytest.mark.parametrize(
        "hang",
        [
            lambda token: time.sleep(600),
            lambda token: re.match("(a+)+$", "a" * 99 + "b"),
            lambda token: os.kill(os.getpid(), signal.SIGSTOP),
        ],
        ids=["asleep", "holding the GIL", "stopped"],
    )
    def test_one_that_does_not_is_killed_after_the_grace(self, processes, hang):
        executor = processes(1, kill_grace=0.1)
        worker = executor.submit(pid).result()
        task = executor.submit(hang, timeout=0.05)
        with pytest.raises(OperationCancelled, match="TIMEOUT"):
            task.result(PATIENCE)
        snapshot = task.snapshot()
        assert snapshot.finished_at - snapshot.started_at >= 0.15
        assert not is_alive(worker)
        assert executor.submit(echo, args=(1,)).result() == 1

    def test_starting_a_worker_does_not_count(self, processes):
        executor = processes(1, initializer=time.sleep, initargs=(0.6,), kill_grace=0)
        assert executor.submit(echo, args=(1,), timeout=0.5).result() == 1

    def test_what_the_task_started_dies_with_it(self, processes, process_gate):
        def body(token):
            program = subprocess.Popen(["sleep", "600"])
            process_gate.arrive(program.pid)
            program.wait()

        processes(1, kill_grace=0).submit(body, timeout=1)
        program = process_gate.await_arrival()
        eventually(lambda: not is_alive(program))


class TestCrash:
    @pytest.mark.parametrize(
        ("die", "exitcode", "cause"),
        [
            (lambda token: os._exit(3), 3, "exited with code 3"),
            (lambda token: os._exit(0), 0, "exited with code 0"),
            (lambda token: signal.raise_signal(signal.SIGSEGV), -11, "was killed by SIGSEGV"),
            (lambda token: signal.raise_signal(signal.SIGKILL), -9, "was killed by SIGKILL"),
        ],
    )
    def test_it_fails_one_task(self, processes, process_gate, die, exitcode, cause):
        executor = processes(2)
        bystander = executor.submit(process_gate)
        process_gate.await_arrival()
        worker, crashing, later = (executor.submit(body) for body in (pid, die, pid))
        error = crashing.exception()
        assert isinstance(error, WorkerCrashed)
        assert isinstance(error, BrokenProcessPool)
        assert (error.pid, error.exitcode, error.cause) == (worker.result(), exitcode, cause)
        assert later.result() != worker.result()
        process_gate.open()
        assert bystander.result() is None

    def test_it_is_noticed_though_a_grandchild_holds_the_pipes(self, processes):
        def body(token):
            import ctypes

            if ctypes.CDLL(None).fork() == 0:
                time.sleep(600)
            os._exit(1)

        assert isinstance(processes(1).submit(body).exception(PATIENCE), WorkerCrashed)

    def test_an_idle_workers_death_fails_nothing(self, processes):
        executor = processes(1)
        for _ in range(3):
            os.kill(executor.submit(pid).result(), signal.SIGKILL)
        assert executor.submit(echo, args=(1,)).result() == 1


class TestCleanUp:
    def test_shutdown_leaves_no_process_or_descriptor(self, processes):
        before = open_descriptors()
        with processes(2) as executor:
            executor.submit(lambda token: os.abort())
            tasks = [executor.submit(pid) for _ in range(10)]
        assert not any(os.path.exists(f"/proc/{task.result()}") for task in tasks)
        assert open_descriptors() == before

    def test_an_idle_worker_retires_and_runs_its_exit_hooks(self, processes, tmp_path):
        def body(token):
            import atexit

            atexit.register((tmp_path / "farewell").touch)
            return os.getpid()

        worker = processes(1, idle_timeout=0.01).submit(body).result()
        eventually(lambda: not is_alive(worker))
        assert (tmp_path / "farewell").exists()


@pytest.mark.parametrize("fork_first", [False, True])
@pytest.mark.parametrize("closed", [(0,), (1, 2), (0, 1, 2)])
def test_a_program_may_have_closed_its_standard_streams(closed, fork_first):
    output = run_script(f"""
        import os, fastexec
        report = os.dup(1)
        for descriptor in {closed}:
            os.close(descriptor)
        with fastexec.ProcessExecutor(1, fork_first={fork_first}) as executor:
            task = executor.submit(lambda token: os.write(1, b" ") + os.write(2, b""))
            os.write(report, repr(task.exception() or task.result()).encode())
    """)
    assert output == "1"


class TestForkFirst:
    def test_a_forked_worker_is_supervised_like_any_and_replaced_by_a_fresh_one(self):
        output = run_script("""
            import os, signal, sys, time, fastexec
            sys.is_original = True
            signal.signal(signal.SIGTERM, lambda *_: print("the program's handler"))
            is_forked = lambda token: hasattr(sys, "is_original")
            print("once", end=" ")
            for end in (lambda _: signal.raise_signal(signal.SIGTERM), lambda _: os._exit(7)):
                with fastexec.ProcessExecutor(1, fork_first=True) as executor:
                    print(executor.submit(is_forked).result(), end=" ")
                    print(executor.submit(end).exception().exitcode, end=" ")
                    print(executor.submit(is_forked).result(), end=" ")
            with fastexec.ProcessExecutor(3, fork_first=True, kill_grace=0) as executor:
                stuck = executor.submit(lambda token: time.sleep(600), timeout=0.01)
            print(stuck.state.name, open(f"/proc/self/task/{os.getpid()}/children").read())
        """)
        assert output == "once True -15 False True 7 False CANCELLED"

    def test_ctrl_c_during_the_fork_is_not_lost(self):
        output = run_script("""
            import os, signal, fastexec
            os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT))
            with fastexec.ProcessExecutor(2, fork_first=True) as executor:
                try:
                    executor.submit(bool)
                except KeyboardInterrupt:
                    print("interrupted", open(f"/proc/self/task/{os.getpid()}/children").read())
            print(signal.pthread_sigmask(signal.SIG_BLOCK, ()))
        """)
        assert output.split() == ["interrupted", "set()"]

    def test_a_program_with_threads_is_not_forked(self):
        output = run_script("""
            import sys, threading, fastexec
            sys.is_original = True
            threading.Thread(target=threading.Event().wait, daemon=True).start()
            with fastexec.ProcessExecutor(1, fork_first=True) as executor:
                print(executor.submit(lambda token: hasattr(sys, "is_original")).result())
        """)
        assert output == "False"

"""Workers that are slow to end, cannot start, are reaped by others, or are paused."""

import contextlib
import errno
import os
import signal
import threading
import time
from concurrent.futures.process import BrokenProcessPool

import pytest

from fastexec._process import descriptors, process_set
from support.gates import PATIENCE, eventually, in_thread
from support.pools import PROCESS_POOLS
from support.processes import children_of, is_alive, run_script, started_script

every_pool = pytest.mark.parametrize("pool_kind", PROCESS_POOLS)


def leave_a_thread(gate, path):
    threading.Thread(target=lambda: (gate(), path.touch()), daemon=False).start()
    return os.getpid()


@every_pool
class TestEnding:
    def test_shutdown_waits_for_a_tasks_thread(
        self, make_pool, process_gate, tmp_path, monkeypatch
    ):
        pool, waits = make_pool(1), []
        worker = pool.submit(leave_a_thread, process_gate, tmp_path / "done").result()
        process_gate.await_arrival()

        def wait_without_delay(self, timeout):  # so that no patience, however long, can last
            waits.append(timeout)
            return self.has_exited()

        monkeypatch.setattr(process_set.WorkerProcess, "wait_for_exit", wait_without_delay)
        shut_down = in_thread(pool.shutdown)
        eventually(lambda: sum(waits) > 600)
        process_gate.open()
        shut_down()
        assert (tmp_path / "done").exists()
        assert not is_alive(worker)

    def test_a_recycled_worker_that_lingers_holds_up_no_task(
        self, make_pool, pool_kind, process_gate, tmp_path
    ):
        if pool_kind == "standard fork":
            pytest.skip("forked workers are never recycled")
        pool = make_pool(1, max_tasks=1)
        worker = pool.submit(leave_a_thread, process_gate, tmp_path / "done").result()
        assert pool.submit(os.getpid).result(PATIENCE) != worker
        assert is_alive(worker)
        process_gate.open()
        pool.shutdown()
        assert (tmp_path / "done").exists()


def test_a_forked_worker_finishes_its_threads_and_queues():
    output = run_script("""
        import multiprocessing, sys, threading, time, fastexec
        sys.queue = multiprocessing.get_context("fork").Queue()
        def body(token):
            import sys
            put = lambda: [time.sleep(0.05), sys.queue.put(bytes(1_000_000))]
            threading.Thread(target=put).start()
        executor = fastexec.ProcessExecutor(1, fork_first=True)
        executor.submit(body).result()
        executor.shutdown(wait=False)
        print(len(sys.queue.get(timeout=20)))
    """)
    assert output == "1000000"


@every_pool
class TestShortage:
    @pytest.fixture
    def shortage(self, monkeypatch):
        """While it is on, no worker can get its descriptors. It counts the refusals."""

        class OutOfResources:
            is_on, refusals = False, 0

        def open_pipe(original=descriptors.pipe_from_child):
            if OutOfResources.is_on:
                OutOfResources.refusals += 1
                raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
            return original()

        monkeypatch.setattr(descriptors, "pipe_from_child", open_pipe)
        return OutOfResources

    def test_a_brief_one_fails_nothing(self, make_pool, shortage):
        pool, shortage.is_on = make_pool(2), True
        tasks = [pool.submit(abs, -1) for _ in range(3)]
        eventually(lambda: shortage.refusals > 5)
        shortage.is_on = False
        assert [task.result(PATIENCE) for task in tasks] == [1, 1, 1]

    def test_the_workers_that_exist_carry_on_and_more_come_later(
        self, make_pool, shortage, process_gate, monkeypatch
    ):
        monkeypatch.setattr(process_set, "_SHORTAGE_PATIENCE", 0.01)
        pool = make_pool(2)
        held = pool.submit(process_gate)
        survivor = process_gate.await_arrival()
        pool.submit(int).result()
        shortage.is_on = True
        pool.submit(os._exit, 1).exception()
        tasks = [pool.submit(os.getpid) for _ in range(10)]
        eventually(lambda: shortage.refusals > 3)
        process_gate.open()
        assert {task.result(PATIENCE) for task in tasks} == {survivor}
        assert held.result() is None
        shortage.is_on = False

        def count_workers_in_a_burst():
            return len({task.result() for task in [pool.submit(os.getpid) for _ in range(50)]})

        eventually(lambda: count_workers_in_a_burst() == 2)

    def test_a_long_one_fails_tasks_but_not_the_pool(self, make_pool, shortage, monkeypatch):
        monkeypatch.setattr(process_set, "_SHORTAGE_PATIENCE", 0.05)
        pool, shortage.is_on = make_pool(1), True
        for task in [pool.submit(int) for _ in range(200)]:
            with pytest.raises(BrokenProcessPool, match="Too many open files"):
                task.result(PATIENCE)
        shortage.is_on = False
        assert pool.submit(abs, -1).result(PATIENCE) == 1


def test_the_shared_renderer_outlasts_a_real_lack_of_descriptors():
    output = run_script("""
        import contextlib, os, resource, threading
        from fastexec import pdf
        from support.pdfs import Page, make_pdf
        pages = pdf.render_pages(make_pdf(Page()))
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        held = []
        with contextlib.suppress(OSError):
            while True:
                held.append(os.open(os.devnull, os.O_RDONLY))
        threading.Timer(0.3, lambda: [*map(os.close, held)]).start()
        print([page.number for page in pages])
    """)
    assert output == "[1]"


@every_pool
@pytest.mark.parametrize(
    "reaper", ["signal.SIG_IGN", "lambda *_: is_parent() and os.waitpid(-1, os.WNOHANG)"]
)
def test_a_worker_that_others_reap_is_never_waited_for(pool_kind, reaper):
    output = run_script(f"""
        import contextlib, math, os, signal, warnings
        from fastexec._process import runner
        from support.pools import Pool
        warnings.simplefilter("ignore", DeprecationWarning)
        runner._CRASH_PATIENCE = math.inf
        is_parent = lambda parent=os.getpid(): os.getpid() == parent
        def reap(*args):
            with contextlib.suppress(ChildProcessError):
                ({reaper})(*args)
        signal.signal(signal.SIGCHLD, reap if callable({reaper}) else signal.SIG_IGN)
        pool = Pool({pool_kind!r}, 2)
        print(pool.submit(os._exit, 7).exception(20).exitcode in (7, 255))
        print(pool.submit(abs, -1).result(20))
        pool.shutdown()
    """)
    assert output.split() == ["True", "1"]


@pytest.mark.parametrize("cls", ["Executor", "ProcessExecutor"])
def test_a_pause_of_the_whole_job_is_not_taken_from_a_timeout(cls):
    script = f"""
        import os, time, fastexec
        def body(token):
            os.write(1, b"started\\n")
            for _ in range(20):
                time.sleep(0.01)
            outlived_the_pause = not token.is_cancelled
            return outlived_the_pause, token.wait_for_cancellation(20)
        with fastexec.{cls}(1) as executor:
            print(*executor.submit(body, timeout=1.5).result())
    """
    with started_script(script) as parent:
        assert parent.stdout.readline() == "started\n"
        job = [parent.pid, *children_of(parent.pid)]
        with contextlib.ExitStack() as resume:
            for pid in job:
                os.kill(pid, signal.SIGSTOP)
                resume.callback(os.kill, pid, signal.SIGCONT)
            time.sleep(3)  # longer than the timeout and the grace together
        assert parent.communicate(timeout=PATIENCE) == ("True True\n", "")


def test_a_frozen_application_is_never_started_again(tmp_path):
    application = tmp_path / "application"
    application.write_text("#!/bin/sh\necho started again\n")
    application.chmod(0o755)
    output = run_script(f"""
        import os, sys, warnings, fastexec
        warnings.simplefilter("ignore", DeprecationWarning)
        sys.frozen, sys.executable = True, {str(application)!r}
        with fastexec.ProcessExecutor(1) as executor:
            print(executor.submit(lambda token: os._exit(7)).exception().exitcode)
            print(executor.submit(lambda token: "replaced").result())
    """)
    assert output.split() == ["7", "replaced"]


def test_no_fork_keeps_the_parents_end_of_a_pipe():
    output = run_script("""
        import fcntl, os, threading, warnings
        from fastexec._process import descriptors
        warnings.simplefilter("ignore", DeprecationWarning)
        def churn():
            while not stop:
                ours, theirs = descriptors.pipe_to_child()
                os.close(theirs)
                descriptors.close_our_end(ours)
        def is_write_end(descriptor):
            try:
                return fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY
            except OSError:
                return False
        stop, kept = False, 0
        for _ in range(2):
            threading.Thread(target=churn).start()
        for _ in range(150):
            if os.fork() == 0:
                os._exit(any(map(is_write_end, range(3, 20))))
            kept += os.wait()[1]
        stop = True
        print(kept)
    """)
    assert output == "0"

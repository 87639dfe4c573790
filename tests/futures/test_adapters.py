"""Documented standard behaviour, and the little that the adapters add."""

import concurrent.futures
import contextvars
import errno
import gc
import itertools
import multiprocessing
import os
import signal
import weakref
from multiprocessing import connection, forkserver

import pytest

import fastexec
from fastexec import futures
from fastexec._process import child, process_set
from fastexec.futures._contexts import ContextProcess
from support import bodies
from support.gates import PATIENCE, in_thread
from support.processes import is_alive, open_descriptors, run_script, started

variable = contextvars.ContextVar("variable", default="unset")


def test_it_has_every_standard_name():
    assert all(getattr(futures, name) for name in concurrent.futures.__all__)
    assert futures.process.BrokenProcessPool is concurrent.futures.process.BrokenProcessPool
    assert futures.thread.BrokenThreadPool is concurrent.futures.thread.BrokenThreadPool


def test_submit_reserves_no_keyword_and_passes_no_token(pools):
    keywords = dict.fromkeys(["fn", "self", "timeout", "token", "args", "priority"], 1)
    pool = pools(1)
    task = pool.submit(lambda *args, **kwargs: (args, kwargs), 0, **keywords)
    assert isinstance(task, fastexec.Task)
    assert task.result() == ((0,), keywords)
    assert pool.wait_for_idle(PATIENCE)
    assert pool.get_stats().succeeded_count == 1


def test_cancel_leaves_a_running_call_alone(pools, any_gate):
    pool = pools(1)
    running = pool.submit(lambda: any_gate() or fastexec.current_token().is_cancelled)
    queued = pool.submit(int)
    any_gate.await_arrival()
    assert not running.cancel()
    pool.shutdown(wait=False, cancel_futures=True)
    any_gate.open()
    assert running.result() is False
    with pytest.raises(futures.CancelledError):
        queued.result()


def test_a_call_that_raises_cancelled_has_failed(pools):
    task = pools(1).submit(bodies.fail, None, fastexec.OperationCancelled())
    assert isinstance(task.exception(), fastexec.OperationCancelled)
    assert not task.cancelled()


def test_leaving_with_by_an_exception_still_drains(pools):
    pool = pools(1)
    tasks = [pool.submit(abs, -number) for number in range(20)]
    with pytest.raises(KeyError), pool:
        raise KeyError
    assert [task.result(0) for task in tasks] == [*range(20)]


def test_a_failed_initializer_breaks_the_pool(pools):
    pool = pools(1, initializer=int, initargs=("x",))
    assert isinstance(pool.submit(int).exception(), futures.BrokenExecutor)
    with pytest.raises(futures.BrokenExecutor, match="invalid literal"):
        pool.submit(int)


def test_threads_get_no_copy_of_the_context(managed):
    pool = managed(futures.ThreadPoolExecutor(1, initializer=variable.set, initargs=("worker's",)))
    context = contextvars.Context()
    context.run(variable.set, "submitter's")
    assert context.run(pool.submit, variable.get).result() == "worker's"


def test_never_more_than_max_workers_run(managed):
    pool = managed(futures.ThreadPoolExecutor(1))
    outer = pool.submit(lambda: pool.submit(int).result(0.05))
    assert isinstance(outer.exception(), TimeoutError)
    assert pool.get_stats().thread_count == 1


class TestMap:
    @pytest.mark.parametrize("buffersize", [None, 1, 4])
    @pytest.mark.parametrize("chunksize", [1, 3, 99])
    def test_results_are_in_order(self, pools, chunksize, buffersize):
        results = pools(2).map(
            pow, range(20), range(30), chunksize=chunksize, buffersize=buffersize
        )
        assert list(results) == list(map(pow, range(20), range(30), strict=False))

    def test_buffersize_bounds_the_look_ahead(self, pools):
        numbers = itertools.count()
        results = pools(2).map(abs, numbers, buffersize=3)
        assert [next(results), next(results)] == [0, 1]
        assert next(numbers) == 5

    def test_a_timeout_cancels_what_has_not_started(self, pools, any_gate):
        pool = pools(1)
        pool.submit(any_gate)
        with pytest.raises(TimeoutError):
            next(pool.map(abs, range(5), timeout=0.01))
        assert pool.get_stats().cancelled_count == 5

    def test_unread_results_do_not_keep_the_pool(self):
        pool = futures.ThreadPoolExecutor(1)
        results, reference = pool.map(abs, range(9), buffersize=2), weakref.ref(pool)
        del pool
        assert reference() is None
        assert list(results) == [0, 1]

    @pytest.mark.parametrize(("buffersize", "error"), [(0, ValueError), (1.0, TypeError)])
    def test_a_bad_buffersize_is_refused(self, managed, buffersize, error):
        with pytest.raises(error, match="buffersize"):
            managed(futures.ThreadPoolExecutor(1)).map(abs, [], buffersize=buffersize)


class TestProcesses:
    @pytest.fixture(params=["fork", "spawn", "forkserver"])
    def context(self, request):
        return multiprocessing.get_context(request.param)

    def test_a_queue_can_be_an_initializer_argument(self, managed, context):
        queue = context.Queue()
        pool = managed(futures.ProcessPoolExecutor(1, context, bodies.set_state, (queue,)))
        pool.submit(lambda: bodies.STATE.put("hello")).result()
        assert queue.get(timeout=PATIENCE) == "hello"
        queue.close()

    def test_a_connection_can_be_an_argument(self, managed, context):
        ours, theirs = context.Pipe()
        with ours, theirs:
            managed(futures.ProcessPoolExecutor(1, context)).submit(theirs.send, "hello").result()
            assert ours.recv() == "hello"

    def test_queued_connections_hold_few_descriptors_and_none_once_cancelled(
        self, managed, process_gate
    ):
        pool = managed(futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
        pool.submit(process_gate)
        process_gate.await_arrival()
        ours, theirs = multiprocessing.Pipe()
        before = open_descriptors()
        tasks = [pool.submit(theirs.send, number) for number in range(500)]
        assert open_descriptors() < before + 100
        assert all(task.cancel() for task in tasks)
        theirs.close()
        with ours:
            assert ours.poll(PATIENCE)
            with pytest.raises(EOFError):
                ours.recv()

    def test_a_refused_fork_leaks_no_descriptor(self, monkeypatch):
        def refuse():
            raise BlockingIOError(errno.EAGAIN, "no process ids")

        monkeypatch.setattr(process_set, "_SHORTAGE_PATIENCE", 0.05)
        monkeypatch.setattr(os, "fork", refuse)
        gc.collect()
        before = open_descriptors()
        with futures.ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
            assert "no process ids" in str(pool.submit(int).exception())
        assert open_descriptors() <= before

    def test_a_worker_that_cannot_start_its_threads_does_not_break_the_pool(
        self, managed, monkeypatch, tmp_path
    ):
        def refuse_at_first(descriptor, start=child.die_when_closed):
            (tmp_path / str(os.getpid())).touch()
            if len(os.listdir(tmp_path)) <= 4:
                raise RuntimeError("can't start new thread")
            start(descriptor)

        monkeypatch.setattr(child, "die_when_closed", refuse_at_first)
        pool = managed(futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork")))
        assert pool.submit(abs, -1).result(PATIENCE) == 1

    def test_with_fork_every_worker_starts_at_the_first_submit(self, managed):
        context = multiprocessing.get_context("fork")
        barrier = context.Barrier(3, timeout=PATIENCE)
        with futures.ProcessPoolExecutor(3, context, barrier.wait) as pool:
            assert pool.submit(int).result() == 0
            workers = list(pool._processes)
        assert len(workers) == 3
        assert not any(map(is_alive, workers))

    @pytest.mark.parametrize(
        ("method", "number"),
        [("terminate_workers", signal.SIGTERM), ("kill_workers", signal.SIGKILL)],
    )
    def test_workers_can_be_ended(self, managed, process_gate, context, method, number):
        pool = managed(futures.ProcessPoolExecutor(1, context))
        running, queued = pool.submit(process_gate), pool.submit(int)
        worker = process_gate.await_arrival()
        getattr(pool, method)()
        assert running.exception().exitcode == -number
        assert queued.cancelled()
        assert not is_alive(worker)
        with pytest.raises(RuntimeError, match="after shutdown"):
            pool.submit(int)

    def test_a_replacement_forked_while_another_thread_prints_can_print(self):
        output = run_script("""
            import io, multiprocessing, os, sys, threading, warnings
            from fastexec.futures import ProcessPoolExecutor
            warnings.simplefilter("ignore", DeprecationWarning)
            parent, writing, resume = os.getpid(), threading.Event(), threading.Event()

            class Slow(io.FileIO):
                def write(self, data):
                    if os.getpid() == parent:
                        writing.set()
                        resume.wait()
                    return super().write(data)

            def start_printing():
                threading.Thread(target=print, kwargs={"flush": True}).start()
                writing.wait()

            sys.stdout = sys.__stdout__ = io.TextIOWrapper(io.BufferedWriter(Slow(1, "w", False)))
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                pool.submit(int).result()
                os.register_at_fork(before=start_printing)
                pool.submit(os._exit, 1)
                pool.submit(print, "printed").result()
                resume.set()
        """)
        assert output == "printed"

    @pytest.mark.parametrize("begins", ["before the fork", "at the fork"])
    def test_a_replacement_forked_while_another_thread_imports_can_import(self, tmp_path, begins):
        (tmp_path / "slow.py").write_text("import __main__\n__main__.hold()\nVALUE = 'whole'\n")
        output = run_script(f"""
            import multiprocessing, os, sys, threading, time, warnings
            from fastexec.futures import ProcessPoolExecutor
            warnings.simplefilter("ignore", DeprecationWarning)
            sys.path.append({str(tmp_path)!r})
            parent, importing = os.getpid(), threading.Event()

            def hold():
                if os.getpid() == parent:
                    importing.set()
                    time.sleep(0.3)

            def start_importing():
                threading.Thread(target=__import__, args=["slow"]).start()
                importing.wait()

            def read():
                return __import__("slow").VALUE

            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                pool.submit(int).result()
                if {begins == "at the fork"}:
                    os.register_at_fork(before=start_importing)
                else:
                    start_importing()
                pool.submit(os._exit, 1)
                print(pool.submit(read).result(20))
        """)
        assert output == "whole"

    @pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
    def test_a_script_that_ends_without_waiting(self, tmp_path, method):
        script = tmp_path / "script.py"
        script.write_text(
            "import multiprocessing\n"
            "from fastexec.futures import ProcessPoolExecutor\n"
            "MODEL = None\n"
            "def load():\n"
            "    global MODEL\n"
            "    MODEL = 'loaded'\n"
            "def show(number):\n"
            "    print(MODEL, number)\n"
            "if __name__ == '__main__':\n"
            f"    context = multiprocessing.get_context('{method}')\n"
            f"    limit = {None if method == 'fork' else 1}\n"
            "    pool = ProcessPoolExecutor(1, context, load, max_tasks_per_child=limit)\n"
            "    pool.submit(show, 0)\n"
            "    pool.submit(lambda: show(MODEL))\n"
            "    pool.submit(show, 2)\n"
        )
        with started(script) as process:
            assert process.communicate(timeout=PATIENCE) == (
                "loaded 0\nloaded loaded\nloaded 2\n",
                "",
            )

    def test_a_script_without_a_main_guard_fails_instead_of_multiplying(self, tmp_path):
        script = tmp_path / "script.py"
        script.write_text(
            "import multiprocessing\n"
            "from fastexec.futures import ProcessPoolExecutor\n"
            "ProcessPoolExecutor(1, multiprocessing.get_context('spawn')).submit(int).result()\n"
        )
        with started(script) as process:
            _, errors = process.communicate(timeout=PATIENCE)
        assert "bootstrapping phase" in errors
        assert "BrokenProcessPool: worker processes cannot start" in errors

    def test_a_notebooks_functions_work_with_spawn(self):
        output = run_script("""
            import multiprocessing
            from fastexec.futures import ProcessPoolExecutor
            def double(number):
                return 2 * number
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                print(list(pool.map(double, range(3))), list(pool.map(double, [4], chunksize=2)))
        """)
        assert output == "[0, 2, 4] [8]"

    def test_it_works_in_a_daemonic_process_that_never_shuts_it_down(self):
        output = run_script("""
            import multiprocessing
            from fastexec.futures import ProcessPoolExecutor
            context = multiprocessing.get_context("fork")
            def work():
                global pool
                pool = ProcessPoolExecutor(2, context)
                print(pool.submit(abs, -1).result(), multiprocessing.current_process().daemon)
            process = context.Process(target=work, daemon=True)
            process.start()
            process.join()
        """)
        assert output == "1 True"


def test_a_second_poll_at_once_does_not_lose_a_workers_exit_code(monkeypatch):
    wrapped = multiprocessing.get_context("forkserver").Process(target=os._exit, args=(7,))
    wrapped.start()
    process, read_code, meanwhile = ContextProcess(wrapped), forkserver.read_signed, []

    def read_and_be_overtaken(descriptor):
        code = read_code(descriptor)
        connection.wait([descriptor])  # for the server to hang up
        meanwhile.append(in_thread(process.poll)())
        return code

    monkeypatch.setattr(forkserver, "read_signed", read_and_be_overtaken)
    assert (process.wait(), meanwhile) == (7, [None])

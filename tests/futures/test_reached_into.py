"""Pools that are instrumented, subclassed or reached into behave as the standard ones do.

Most tests run on the standard pools too, which shows that what they expect is standard.
"""

import concurrent.futures
import concurrent.futures.process
import concurrent.futures.thread
import contextlib
import functools
import multiprocessing
import os
import queue
import signal
import threading

import pytest

import fastexec
from fastexec import futures
from support import bodies
from support.gates import PATIENCE, eventually, in_thread

NAMES = {"threads": "ThreadPoolExecutor", "processes": "ProcessPoolExecutor"}


@pytest.fixture(params=[concurrent.futures, futures], ids=["standard", "ours"])
def module(request):
    return request.param


@pytest.fixture
def cls(module, kind):
    return getattr(module, NAMES[kind])


def negated(function, *args):
    return -function(*args)


class TestWrapped:
    @pytest.fixture
    def wrap(self, monkeypatch, kind):
        standard = getattr(concurrent.futures, NAMES[kind])

        def wrap(name, wrapper):
            original = getattr(standard, name)
            wrapped = functools.wraps(original)(lambda *a, **k: wrapper(original, *a, **k))
            monkeypatch.setattr(standard, name, wrapped)

        return wrap

    def test_submit_from_the_moment_that_it_is(self, cls, wrap, monkeypatch):
        with cls(1) as pool:
            worker = pool.submit(threading.get_native_id).result()
            wrap("submit", lambda submit, pool, *call: submit(pool, negated, *call))
            assert pool.submit(threading.get_native_id).result() == -worker
            monkeypatch.undo()
            assert pool.submit(threading.get_native_id).result() == worker

    def test_the_caller_gets_the_wrappers_future(self, cls, wrap, any_gate):
        seen = []
        wrap("submit", lambda submit, *a: seen.append(submit(*a)) or seen[-1])
        with cls(1) as pool:
            pool.submit(any_gate)
            any_gate.await_arrival()
            failing, *_, last = [pool.submit(divmod, 1, 0) for _ in range(5)]
            assert (seen[0].running(), seen[0].cancel(), last.cancel()) == (True, False, True)
            any_gate.open()
        assert seen[1] is failing
        assert isinstance(failing.exception(), ZeroDivisionError)
        assert seen[-1].cancelled()

    def test_its_futures_still_offer_what_tasks_add(self, pools, wrap):
        wrap("submit", lambda submit, *a: submit(*a))
        pool = pools(1)
        tasks = [pool.submit(divmod, 1, n) for n in (0, 1)]
        assert pool.wait_for_idle(PATIENCE)
        assert [task.state.name for task in tasks] == ["FAILED", "SUCCEEDED"]
        assert (pool.get_stats().failed_count, pool.get_stats().succeeded_count) == (1, 1)

    @pytest.mark.parametrize("name", ["__init__", "map", "shutdown"])
    def test_any_other_method(self, cls, wrap, name):
        calls = []
        wrap(name, lambda original, *a, **k: calls.append(name) or original(*a, **k))
        with cls(1) as pool:
            results = pool.map(abs, [-1, -2])
        assert (list(results), calls) == ([1, 2], [name])

    def test_a_subclass_of_the_standard_pool_that_is_mixed_in(self, kind):
        class Negating(getattr(concurrent.futures, NAMES[kind])):
            def submit(self, *call):
                return super().submit(negated, *call)

        class Pool(getattr(futures, NAMES[kind]), Negating):
            pass

        with Pool(1) as pool:
            assert pool.submit(abs, 1).result() == -1


class TestAttributes:
    def test_every_standard_one_can_be_read_and_set(self, pools, kind):
        with getattr(concurrent.futures, NAMES[kind])(1) as standard:
            names = list(vars(standard))
        for name in names:
            pool = pools(1)
            setattr(pool, name, getattr(pool, name))
            assert pool.submit(abs, -1).result(PATIENCE) == 1, name

    def test_any_name_that_we_use_is_free_for_the_program(self, pools, kind):
        pool = pools(1)
        future = pool.submit(abs, -1)
        standard = getattr(concurrent.futures, NAMES[kind])(1)
        for ours, model in ((future, concurrent.futures.Future()), (pool, standard)):
            for name in set(dir(ours)) - set(dir(model)) - {"_fastexec"}:
                if not name.startswith("__"):
                    setattr(ours, name, "mine")
                    assert getattr(ours, name) == "mine"
        standard.shutdown()
        assert futures.wait([future]).done == {future}
        assert (future.result(), pool.submit(abs, -2).result()) == (1, 2)

    def test_a_future_has_all_of_the_standard_ones_members(self, pools):
        future = pools(1).submit(abs, -1)
        future.result()
        assert [n for n in dir(concurrent.futures.Future()) if not hasattr(future, n)] == []
        assert (future._result, future._exception, future._state) == (1, None, "FINISHED")
        object.__setattr__(future, "tag", 1)
        assert vars(future) == {"tag": 1}

    def test_max_workers_can_be_raised(self, cls, any_gate):
        with cls(1) as pool:
            pool._max_workers = 2
            for _ in range(2):
                pool.submit(any_gate)
            for _ in range(2):
                any_gate.await_arrival()
            any_gate.open()
            assert pool.submit(abs, -1).result() == 1

    def test_the_closed_flag_is_set_and_heeded(self, cls, kind):
        flag = "_shutdown" if kind == "threads" else "_shutdown_thread"
        with cls(1) as pool:
            setattr(pool, flag, True)
            with pytest.raises(RuntimeError, match="after shutdown"):
                pool.submit(int)
            setattr(pool, flag, False)
            assert pool.submit(int).result() == 0
        assert getattr(pool, flag) is True

    def test_a_pool_can_be_initialised_again(self, cls):
        with cls(1) as pool:
            pass
        pool.__init__(1)
        with pool:
            assert pool.submit(abs, -1).result() == 1

    def test_a_subclass_may_delegate_unknown_attributes(self, cls):
        class Pool(cls):
            def __init__(self, inner):
                super().__init__(1)
                self.inner = inner

            def __getattr__(self, name):
                return getattr(self.inner, name)

        with Pool("text") as pool:
            assert (pool.submit(abs, -1).result(), pool.upper()) == (1, "TEXT")

    def test_a_subclasss_shutdown_runs_after_ctrl_c(self, cls):
        class Pool(cls):
            def shutdown(self, wait=True):
                self.was_shut_down = True
                super().shutdown(wait)

        with pytest.raises(KeyboardInterrupt), Pool(1) as pool:
            raise KeyboardInterrupt
        assert pool.was_shut_down


class TestDecidedByHand:
    def test_a_queued_or_running_future_keeps_what_it_was_given(self, pools, any_gate):
        pool, called = pools(1), []
        running, queued = pool.submit(any_gate), pool.submit(print, "never")
        any_gate.await_arrival()
        running.add_done_callback(called.append)
        waiting = in_thread(concurrent.futures.wait, [running, queued])
        running.set_exception(TimeoutError())
        queued.set_result("given")
        assert waiting().done == {running, queued}
        any_gate.open()
        assert pool.wait_for_idle(PATIENCE)
        assert (type(running.exception()), queued.result()) == (TimeoutError, "given")
        assert called == [running]
        with pytest.raises(futures.InvalidStateError):
            running.set_result(1)


class TestThreads:
    def test_a_bounded_queue_holds_the_submitter_back(self, module, gate):
        class Bounded(module.ThreadPoolExecutor):
            def __init__(self):
                super().__init__(1)
                self._work_queue = queue.Queue(2)

        with Bounded() as pool:
            accepted = []
            submitter = in_thread(lambda: [accepted.append(pool.submit(gate)) for _ in range(9)])
            eventually(lambda: len(accepted) == 3 and pool._work_queue.not_full._waiters)
            assert len(accepted) == 3
            gate.open()
            submitter()
        assert [future.result(0) for future in accepted] == [None] * 9

    def test_the_programs_queue_sets_the_order_and_can_be_cancelled(self, module, gate):
        pool, order = module.ThreadPoolExecutor(1), []
        pool._work_queue = queue.LifoQueue()
        pool.submit(gate)
        gate.await_arrival()
        last = pool.submit(threading.Event().wait, 0.05)
        never = pool.submit(order.append, "never")
        for number in range(3):
            pool.submit(order.append, number)
        never.cancel()
        gate.open()
        last.result(PATIENCE)
        assert order == [2, 1, 0]
        hold = threading.Event()
        tasks = [pool.submit(hold.wait) for _ in range(3)]
        eventually(lambda: any(task.running() for task in tasks))
        pool.shutdown(wait=False, cancel_futures=True)
        hold.set()
        assert sum(task.cancelled() for task in tasks) == 2

    def test_a_failed_initializer_fails_what_is_in_the_programs_queue(self, module):
        with module.ThreadPoolExecutor(1, initializer=int, initargs=["x"]) as pool:
            pool._work_queue = queue.Queue()
            assert isinstance(pool.submit(int).exception(PATIENCE), futures.BrokenExecutor)

    def test_the_queue_can_be_measured_and_emptied(self, module, gate):
        with module.ThreadPoolExecutor(1) as pool:
            running, *queued = [pool.submit(gate) for _ in range(4)]
            gate.await_arrival()
            assert pool._work_queue.qsize() == 3
            while not pool._work_queue.empty():
                pool._work_queue.get_nowait().future.cancel()
            gate.open()
        assert [future.cancelled() for future in (running, *queued)] == [False, True, True, True]

    def test_items_can_move_to_another_queue(self, module, gate):
        with module.ThreadPoolExecutor(1) as pool, module.ThreadPoolExecutor(1) as other:
            pool.submit(gate)
            gate.await_arrival()
            moved, failed = pool.submit(int, "ff", base=16), pool.submit(int)
            other._work_queue.put(pool._work_queue.get_nowait())
            other._adjust_thread_count()
            pool._work_queue.get_nowait().future.set_exception(KeyError())
            assert (moved.result(PATIENCE), type(failed.exception())) == (255, KeyError)
            gate.open()

    def test_emptying_its_threads_keeps_shutdown_from_waiting(self, module, gate):
        with module.ThreadPoolExecutor(1) as pool:
            future = pool.submit(gate)
            gate.await_arrival()
            pool._threads.clear()
        assert future.running()

    def test_a_subclass_may_start_the_threads(self, module):
        class Pool(module.ThreadPoolExecutor):
            def _adjust_thread_count(self):
                self.adjusted = True
                super()._adjust_thread_count()

        with Pool(1, "own") as pool:
            name = pool.submit(lambda: threading.current_thread().name)
        assert (name.result(0), pool.adjusted) == ("own_0", True)
        if module is futures:
            with pytest.raises(RuntimeError, match="replaces its _adjust_thread_count"):
                pool.get_stats()

    def test_a_patched_work_item_is_used(self, module, monkeypatch):
        item, runs = concurrent.futures.thread._WorkItem, []
        monkeypatch.setattr(item, "run", lambda *args, run=item.run: runs.append(run(*args)))
        with module.ThreadPoolExecutor(1) as pool:
            future = pool.submit(abs, -1)
        assert (future.result(0), runs) == (1, [None])


class TestProcesses:
    def test_pending_work_items_count_what_is_unfinished(self, module, process_gate):
        with module.ProcessPoolExecutor(1) as pool:
            for _ in range(3):
                pool.submit(process_gate)
            assert len(pool._pending_work_items) == 3
            pool.submit(int)
            assert len(pool._pending_work_items) == 4
            process_gate.open()
            eventually(lambda: not pool._pending_work_items)

    def test_a_crash_still_fails_one_call_alone(self, managed):
        pool = managed(futures.ProcessPoolExecutor(1))
        assert not pool._pending_work_items
        assert isinstance(pool.submit(os._exit, 1).exception(), fastexec.WorkerCrashed)
        assert sum(pool.map(abs, [1] * 20_000)) == 20_000  # more than fill a pipe

    @pytest.mark.parametrize(
        ("workers", "kill"),
        [
            (1, lambda process: process.terminate()),
            (2, lambda process: process.kill()),
            (2, lambda process: os.kill(process.pid, signal.SIGTERM)),
            (2, lambda process: os.kill(process.pid, signal.SIGKILL)),
        ],
    )
    def test_killing_them_all_aborts_the_pool(self, module, process_gate, workers, kill):
        with module.ProcessPoolExecutor(workers) as pool:
            tasks = [pool.submit(process_gate) for _ in range(6)]
            for _ in range(workers):
                process_gate.await_arrival()
            for process in list(pool._processes.values()):
                with contextlib.suppress(ProcessLookupError):
                    kill(process)
            assert all(isinstance(t.exception(PATIENCE), futures.BrokenExecutor) for t in tasks)

    def test_killing_one_of_them_is_only_a_crash(self, managed, process_gate):
        pool = managed(futures.ProcessPoolExecutor(2))
        tasks = [pool.submit(process_gate) for _ in range(3)]
        victim, _ = process_gate.await_arrival(), process_gate.await_arrival()
        assert victim in pool._processes
        os.kill(victim, signal.SIGTERM)
        process_gate.await_arrival()
        process_gate.open()
        assert sum(task.exception() is None for task in tasks) == 2

    def test_the_initializer_can_be_set_later(self, module):
        with module.ProcessPoolExecutor(1) as pool:
            pool._initializer, pool._initargs = bodies.set_state, ("set later",)
            assert pool.submit(bodies.get_state).result() == "set later"

    def test_workers_can_be_started_ahead(self, module):
        with module.ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
            pool._start_executor_manager_thread()
            assert len(pool._processes) == 2

    def test_a_subclass_may_start_the_processes(self, module):
        class Pool(module.ProcessPoolExecutor):
            def _spawn_process(self):
                self.spawned = True
                super()._spawn_process()

        with Pool(1) as pool:
            assert (pool.submit(os.getpid).result(), pool.spawned) == (*pool._processes, True)

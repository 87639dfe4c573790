"""Known ways in which pools hang or lose work, ruled out on every API and kind of worker."""

import concurrent.futures
import gc
import threading
import weakref

import pytest

from support import bodies
from support.gates import PATIENCE, eventually, in_thread
from support.pools import ALL_POOLS, Pool
from support.processes import run_script

pytestmark = pytest.mark.parametrize("pool_kind", ALL_POOLS)


def run_with_pool(pool_kind, workers, script):
    return run_script(f"""
        import os, signal, sys, threading, warnings
        from support.pools import Pool
        warnings.simplefilter("ignore", DeprecationWarning)  # of forking beside threads
        make_pool = lambda **options: Pool({pool_kind!r}, {workers}, **options)
        {script.lstrip()}""")


@pytest.mark.parametrize("by_shutdown", [False, True])
def test_a_cancelled_queued_task_is_done_at_once(make_pool, pool_gate, by_shutdown):
    pool = make_pool(1)
    pool.submit(pool_gate)
    pool_gate.await_arrival()
    watched, unwatched = pool.submit(int), pool.submit(int)
    waiting = in_thread(concurrent.futures.wait, [watched])
    eventually(lambda: watched._waiters)
    if by_shutdown:
        pool.shutdown(cancel=True, wait=False)
    else:
        assert watched.cancel()
        assert unwatched.cancel()
    assert waiting().done == {watched}
    assert concurrent.futures.wait([unwatched], timeout=0).done == {unwatched}


@pytest.mark.parametrize("cancelled", [False, True])
def test_a_done_callback_may_submit_and_shut_down(make_pool, pool_gate, cancelled):
    pool = make_pool(1)
    pool.submit(pool_gate)
    pool_gate.await_arrival()
    submitted = []

    def callback(task):
        submitted.append(pool.try_submit(abs, -1))
        pool_gate.open()
        pool.shutdown()

    pool.submit(int).add_done_callback(callback)
    if cancelled:
        pool.shutdown(cancel=True)
        assert submitted == [None]
    else:
        pool_gate.open()
        eventually(lambda: submitted)
        assert submitted[0].result(PATIENCE) == 1


def test_signal_handlers_and_finalizers_may_submit_and_shut_down_at_any_moment(pool_kind):
    output = run_with_pool(
        pool_kind,
        2,
        f"""
        class Garbage:
            def __init__(self):
                self.cycle, self.pid = self, os.getpid()
            def __del__(self):
                if self.pid == os.getpid():
                    tasks.append(pool.try_submit(int))

        def handler(*_):
            tasks.append(pool.try_submit(int))
            pool.shutdown(cancel=round % 2)

        signal.signal(signal.SIGALRM, handler)
        tasks = []
        rounds, step = {(200, 5e-6) if "threads" in pool_kind else (20, 3e-4)}
        for round in range(rounds):
            pool = make_pool()
            signal.setitimer(signal.ITIMER_REAL, (round + 1) * step)
            while task := pool.try_submit(int):
                tasks.append(task)
                Garbage()
            pool.shutdown()
        print(all(task.done() for task in tasks if task))
        """,
    )
    assert output == "True"


@pytest.mark.parametrize("cancel", [False, True])
def test_a_submit_that_races_with_shutdown_is_refused_or_resolves(make_pool, pool_kind, cancel):
    def submit_many(pool, barrier):
        barrier.wait()
        return [task for task in (pool.try_submit(int) for _ in range(200)) if task]

    def shut_down(pool, barrier):
        barrier.wait()
        pool.shutdown(cancel=cancel)

    for _ in range(50 if "threads" in pool_kind else 3):
        pool, barrier = make_pool(2), threading.Barrier(4, timeout=PATIENCE)
        *submitters, closer = [
            in_thread(job, pool, barrier) for job in (submit_many, submit_many, shut_down)
        ]
        shut_down(pool, barrier)
        closer()
        assert all(task.done() for join in submitters for task in join())


def test_two_quick_submits_both_start(make_pool, pool_gate):
    pool = make_pool(2)
    pool.submit(int).result()
    for _ in range(2):
        pool.submit(pool_gate)
    for _ in range(2):
        pool_gate.await_arrival()


def test_the_system_refuses_a_thread(pool_kind):
    output = run_with_pool(
        pool_kind,
        2,
        """
        start, parent = threading.Thread.start, os.getpid()
        def refuse(thread):
            if os.getpid() == parent:
                raise RuntimeError("can't start new thread")
            start(thread)

        pool = make_pool()
        threading.Thread.start = refuse
        assert pool.try_submit(print, "never") is None
        threading.Thread.start = start
        pool.submit(int).add_done_callback(id)
        threading.Thread.start = refuse
        print(sum(task.result() for task in [pool.submit(abs, -1) for _ in range(50)]))
        """,
    )
    assert output == "50"


def test_tasks_see_a_global_that_a_scripts_initializer_sets(pool_kind):
    output = run_with_pool(
        pool_kind,
        1,
        """
        MODEL = None
        def load(value):
            global MODEL
            MODEL = value
        def read():
            return MODEL
        pool = make_pool(initializer=load, initargs=["loaded"])
        print(pool.submit(read).result(), pool.submit(lambda: MODEL).result())
        """,
    )
    assert output == "loaded loaded"


def test_a_failed_initializer_fails_tasks_with_the_cause(make_pool):
    pool = make_pool(2, initializer=bodies.fail, initargs=(None, KeyError("model")))
    for task in filter(None, [pool.try_submit(int) for _ in range(20)]):
        error = task.exception(PATIENCE)
        assert isinstance(error, concurrent.futures.BrokenExecutor)
        assert isinstance(error.__cause__, KeyError)


def test_a_pool_that_was_used_works_or_raises_in_a_forked_child(pool_kind):
    output = run_with_pool(
        pool_kind,
        2,
        """
        pool = make_pool()
        pool.submit(int).result()
        if os.fork() == 0:
            try:
                print(pool.submit(abs, -1).result(20))
            except ChildProcessError:  # the fork server is the parent's
                print("refused")
            sys.exit()
        assert os.wait()[1] == 0
        print(pool.submit(abs, -2).result())
        """,
    )
    assert output.split() == ["refused" if "forkserver" in pool_kind else "1", "2"]


def test_a_thread_may_submit_after_main_has_returned(pool_kind):
    output = run_with_pool(
        pool_kind,
        1,
        """
        def late():
            threading.main_thread().join()
            print(make_pool().submit(int, "x").exception().__class__.__name__)
        threading.Thread(target=late).start()
        """,
    )
    assert output == "ValueError"


@pytest.mark.parametrize(
    "keep_busy", ["threading.Thread(target=feed, daemon=True).start()", "resubmit(None)"]
)
def test_the_program_exits_though_something_keeps_submitting(pool_kind, keep_busy):
    output = run_with_pool(
        pool_kind,
        1,
        f"""
        import atexit, time
        pool, tasks = make_pool(), []
        def feed():
            while task := pool.try_submit(time.sleep, 0.002):
                tasks.append(task)
                time.sleep(0.001)
        def resubmit(_):
            if task := pool.try_submit(time.sleep, 0.002):
                tasks.append(task)
                task.add_done_callback(resubmit)
        pool.submit(int).result()
        {keep_busy}
        while len(tasks) < 5:
            time.sleep(0.001)
        atexit.register(lambda: print({{task.state.name for task in tasks}}))
        """,
    )
    assert output == "{'SUCCEEDED'}"


def test_an_object_that_holds_its_pool_and_a_finished_task_is_collected(pool_kind):
    class Service:
        def __init__(self):
            self.pool = Pool(pool_kind, 1, initializer=self.prepare)
            self.last = self.pool.submit(abs, -1)
            self.pool.shutdown()

        def prepare(self):
            pass

        def __getstate__(self):
            return {}

    service = weakref.ref(Service())
    gc.collect()
    assert service() is None

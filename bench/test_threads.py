"""Per-task cost on threads: 2 workers, and a body that returns its argument."""

import asyncio
import concurrent.futures
import functools
import hashlib
import resource
import statistics
import subprocess
import sys
import threading
import time
import tracemalloc

import pytest

import fastexec
import fastexec.futures
import workloads
from fastexec import Dispatch
from peers import plain_executor
from results import Bound, Ratio
from workloads import burst, identity, native_burst, native_burst_with_replies, round_trips

try:
    import fastthreadpool
except ImportError:
    fastthreadpool = None

STANDARD, PLAIN = "standard library", "plain Python"
StandardPool = concurrent.futures.ThreadPoolExecutor


class Api:
    """One of the two, with the loops that suit it."""

    def __init__(self, cls, prefix):
        self.cls = cls
        self.name = cls.__name__
        self.is_native = bool(prefix)
        self.burst = getattr(workloads, prefix + "burst")
        self.round_trips = getattr(workloads, prefix + "round_trips")


APIS = [Api(fastexec.Executor, "native_"), Api(fastexec.futures.ThreadPoolExecutor, "")]
both_apis = pytest.mark.parametrize("api", APIS, ids=lambda api: api.name)


@pytest.fixture
def standard():
    with StandardPool(2) as pool:
        yield pool


@pytest.fixture
def plain():
    with plain_executor.Executor(2) as executor:
        yield executor


@functools.cache
def fastthreadpool_works():
    """On Python 3.15 it unlocks a lock twice, which aborts the interpreter."""
    trial = (
        "import fastthreadpool; pool = fastthreadpool.Pool(2)\n"
        "for number in range(1_000_000): pool.submit(lambda x: x, number)\n"
        "pool.shutdown()"
    )
    return subprocess.run([sys.executable, "-c", trial], capture_output=True).returncode == 0


@pytest.fixture
def futureless():
    if not fastthreadpool_works():
        yield None
        return
    pool = fastthreadpool.Pool(2)
    yield pool
    pool.shutdown()


def burst_without_futures(pool, count):
    for number in range(count):
        pool.submit(identity, number)
    while len(pool.done) < count:  # its own wait would sleep for 10 ms at a time
        time.sleep(0)
    results = list(pool.done)
    pool.done.clear()
    return results


@both_apis
@pytest.mark.parametrize(("count", "rounds", "target"), [(50_000, 15, 25), (1000, 101, 15)])
def test_burst(race, standard, plain, futureless, api, count, rounds, target):
    peers = {STANDARD: (lambda: burst(standard, count), target)}
    if api.is_native:
        peers[PLAIN] = (lambda: native_burst(plain, count), 15)
    fastest = None if futureless is None else lambda: burst_without_futures(futureless, count)
    peers["fastthreadpool"] = (fastest, 3 if count > 1000 else None)
    with api.cls(2) as ours:
        work = f"{api.name}: burst of {count:,}"
        race(
            work,
            lambda: api.burst(ours, count),
            peers,
            count=count,
            rounds=rounds,
            headline=count > 1000,
        )


def test_map(race, standard):
    with fastexec.futures.ThreadPoolExecutor(2) as ours:
        race(
            "ThreadPoolExecutor: map of 50,000",
            lambda: list(ours.map(identity, range(50_000))),
            {STANDARD: (lambda: list(standard.map(identity, range(50_000))), 25)},
            count=50_000,
        )


@both_apis
def test_round_trip(race, standard, api):
    peers = {STANDARD: (lambda: round_trips(standard, 5000), 5)}
    with api.cls(2) as ours:
        work = f"{api.name}: one at a time"
        race(work, lambda: api.round_trips(ours, 5000), peers, count=5000, headline=True)


@pytest.mark.parametrize("dispatch", [Dispatch.WORKER, Dispatch.QUEUE])
def test_priorities_and_replies(race, plain, dispatch):
    with fastexec.Executor(2) as ours:
        race(
            f"Executor: burst with priorities and {dispatch.name} replies",
            lambda: native_burst_with_replies(ours, 50_000, dispatch),
            {PLAIN: (lambda: native_burst_with_replies(plain, 50_000, dispatch), 15)},
            count=50_000,
        )


@both_apis
def test_32_workers(race, api):
    with api.cls(32) as ours, StandardPool(32) as standard:
        peers = {STANDARD: (lambda: burst(standard, 50_000), 10)}
        race(f"{api.name}: 32 workers", lambda: api.burst(ours, 50_000), peers, count=50_000)


@both_apis
def test_8_submitters(race, standard, api):
    with api.cls(2) as ours, StandardPool(8) as submitters:

        def from_8_threads(loop, pool):
            return lambda: list(submitters.map(loop, [pool] * 8, [6250] * 8))

        peers = {STANDARD: (from_8_threads(burst, standard), 10)}
        race(
            f"{api.name}: 8 submitting threads",
            from_8_threads(api.burst, ours),
            peers,
            count=50_000,
        )


def test_await(race, standard):
    async def ours(executor):
        for number in range(2000):
            await executor.submit(workloads.native_identity, args=(number,))

    async def theirs():
        for number in range(2000):
            await asyncio.get_running_loop().run_in_executor(standard, identity, number)

    with fastexec.Executor(2) as executor:
        peers = {"run_in_executor": (lambda: asyncio.run(theirs()), None)}
        race(
            "Executor: await, one at a time", lambda: asyncio.run(ours(executor)), peers, count=2000
        )


def test_tasks_that_release_the_gil(race):
    data = bytes(2_000_000)  # about a millisecond

    def digest(*args):
        hashlib.sha256(data)

    def perfect_split():
        threads = [threading.Thread(target=lambda: list(map(digest, range(250)))) for _ in range(2)]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))

    with fastexec.Executor(2) as ours:
        peers = {"a perfect split": (perfect_split, 0.95)}
        race(
            "Executor: hashing without the GIL",
            lambda: native_burst(ours, 500, digest),
            peers,
            count=500,
        )


@both_apis
def test_memory_of_a_queued_task(report, api):
    def measure(cls, is_native):
        release = threading.Event()
        with cls(1) as pool:
            pool.submit(lambda *token: release.wait())
            submit = functools.partial(pool.submit, identity)
            tracemalloc.start()
            tasks = [submit(args=(1,)) if is_native else submit(1) for _ in range(50_000)]
            size, _ = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            release.set()
        return size / len(tasks)

    ours, theirs = measure(api.cls, api.is_native), measure(StandardPool, False)
    report(Ratio(f"{api.name}: memory of a queued task", STANDARD, ours, theirs, "B", 4))


def test_idle(report):
    def other_threads_switches():
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_THREAD))
        everyone, own = (usage.ru_nvcsw for usage in usages)
        return everyone - own

    with fastexec.Executor(2) as executor:
        native_burst(executor, 1000)
        time.sleep(6)  # for every alarm that earlier benchmarks have set
        before = other_threads_switches()
        time.sleep(2)
        report(
            Bound("An idle executor's wake-ups in 2 s", other_threads_switches() - before, "", 0)
        )


def test_import(report):
    def seconds(module):
        script = (
            f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
        )
        # Without `site`, which may already have loaded some of either's needs.
        path = f"import sys; sys.path.insert(0, {fastexec.__path__[0] + '/..'!r}); "
        return float(subprocess.check_output([sys.executable, "-S", "-c", path + script]))

    peer = "concurrent.futures.thread"
    rounds = [(seconds("fastexec"), seconds(peer)) for _ in range(21)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    report(Ratio("import fastexec", peer, ours, theirs, "s", 0.5))

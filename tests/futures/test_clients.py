"""Real programs that take an executor."""

import asyncio
import concurrent.futures
import io
import threading
import time

import dask
import dask.bag
import freezegun
import pytest
import tqdm.contrib.concurrent

import fastexec
from fastexec import futures
from support.gates import PATIENCE
from support.processes import run_script


def test_asyncio_run_in_executor(pools):
    pool = pools(2)

    async def main():
        run = asyncio.get_running_loop().run_in_executor
        with pytest.raises(ZeroDivisionError):
            await run(pool, divmod, 1, 0)
        return await asyncio.gather(*(run(pool, pow, 2, number) for number in range(5)))

    assert asyncio.run(main()) == [1, 2, 4, 8, 16]


def test_asyncio_cancellation_reaches_a_queued_call(pools, any_gate):
    pool = pools(1)
    pool.submit(any_gate)

    async def main():
        await asyncio.wait_for(asyncio.get_running_loop().run_in_executor(pool, int), 0.01)

    with pytest.raises(TimeoutError):
        asyncio.run(main())
    assert pool.get_stats().cancelled_count == 1


def test_asyncio_default_executor_and_to_thread():
    pool = futures.ThreadPoolExecutor(2, "default")

    async def main():
        asyncio.get_running_loop().set_default_executor(pool)
        return await asyncio.to_thread(lambda: threading.current_thread().name)

    assert asyncio.run(main()) == "default_0"
    assert pool.get_stats().thread_count == 0  # asyncio has shut it down


def test_dasks_local_scheduler(pools):
    pool = pools(2)
    total = dask.bag.from_sequence(range(100), npartitions=10).map(lambda n: n * n).sum()
    assert total.compute(scheduler=pool) == sum(n * n for n in range(100))
    with pytest.raises(ZeroDivisionError):
        dask.delayed(divmod)(1, 0).compute(scheduler=pool)
    assert pool.get_stats().submitted_count > 10


def test_dasks_pool_setting(managed):
    pool = managed(futures.ThreadPoolExecutor(2))
    with dask.config.set(pool=pool):
        assert dask.delayed(sum)([dask.delayed(abs)(-n) for n in range(5)]).compute() == 10
    assert pool.get_stats().submitted_count > 0


@pytest.mark.parametrize(
    ("function", "cls"),
    [("thread_map", "ThreadPoolExecutor"), ("process_map", "ProcessPoolExecutor")],
)
def test_tqdm(monkeypatch, function, cls):
    made, updates = [], []

    class Noted(getattr(futures, cls)):
        def __enter__(self):
            made.append(self)
            return self

    monkeypatch.setattr(concurrent.futures, cls, Noted)
    monkeypatch.setattr(tqdm.tqdm, "monitor_interval", 0)
    # Counted here: as with the standard pools, the last update may come after the bar has closed.
    monkeypatch.setattr(tqdm.tqdm, "update", lambda bar: updates.append(bar))
    mapper = getattr(tqdm.contrib.concurrent, function)
    results = mapper(abs, range(-9, 0), max_workers=2, file=io.StringIO())
    assert results == [*range(9, 0, -1)]
    assert len(updates) == 9
    assert made[0].get_stats().succeeded_count == 9


@pytest.mark.parametrize("module", [concurrent.futures, futures])
def test_waiting_on_ours_and_standard_futures_together(pools, module):
    with concurrent.futures.ThreadPoolExecutor(2) as standard:
        both = [pools(2), standard]
        mixed = [both[number % 2].submit(abs, number) for number in range(200)]
        assert sorted(future.result() for future in module.as_completed(mixed)) == [*range(200)]
        mixed = [both[number % 2].submit(abs, number) for number in range(200)]
        assert module.wait(mixed) == (set(mixed), set())


@pytest.mark.parametrize("pool_kind", ["standard threads", "native threads"])
@pytest.mark.parametrize("pool_comes_first", [False, True])
def test_sentry_blames_each_event_on_its_submitter(pool_kind, pool_comes_first):
    output = run_script(f"""
        import warnings
        warnings.filterwarnings("ignore", "The global interpreter lock")  # it imports gevent
        import sentry_sdk, sentry_sdk.transport
        class Printer(sentry_sdk.transport.Transport):
            def capture_envelope(self, envelope):
                if event := envelope.get_event():
                    print(event["user"]["id"])
        def make_pool():
            from support.pools import Pool
            pool = Pool({pool_kind!r}, 1)
            pool.submit(int).result()
            return pool
        pool = {pool_comes_first} and make_pool()
        sentry_sdk.init("http://k@localhost/1", transport=Printer, auto_enabling_integrations=False)
        pool = pool or make_pool()
        for user in ("first", "second"):
            with sentry_sdk.isolation_scope() as scope:
                scope.set_user({{"id": user}})
                pool.submit(sentry_sdk.capture_message, "event").result()
    """)
    assert output.split() == ["first", "second"]


@pytest.mark.parametrize("pool_kind", ["standard threads", "native threads"])
def test_opentelemetry_keeps_each_submitters_span(pool_kind):
    output = run_script(f"""
        from opentelemetry import trace
        from opentelemetry.instrumentation.threading import ThreadingInstrumentor
        from opentelemetry.sdk.trace import TracerProvider
        from support.pools import Pool
        tracer, pool = TracerProvider().get_tracer("test"), Pool({pool_kind!r}, 1)
        ThreadingInstrumentor().instrument()
        for name in ("first", "second"):
            with tracer.start_as_current_span(name):
                print(pool.submit(trace.get_current_span).result().name)
    """)
    assert output.split() == ["first", "second"]


def test_timeouts_under_freezegun(pools):
    with freezegun.freeze_time("2024-01-01", ignore=["_pytest"]):
        assert list(pools(1).map(time.sleep, [0.02, 0.02], timeout=PATIENCE)) == [None, None]


def test_a_stuck_process_is_killed_under_freezegun(processes):
    with freezegun.freeze_time("2024-01-01", ignore=["_pytest"]):
        task = processes(1, kill_grace=0.05).submit(lambda token: time.sleep(600), timeout=0.01)
        with pytest.raises(fastexec.OperationCancelled, match="TIMEOUT"):
            task.result(PATIENCE)

"""Python code on two cores. Run it on a free-threaded interpreter."""

import concurrent.futures
import functools
import sys

import pytest

import fastexec
from workloads import burst, fibonacci, forking_fibonacci, native_burst

pytestmark = pytest.mark.skipif(sys._is_gil_enabled(), reason="this interpreter has a GIL")


def test_burst(race):
    with fastexec.Executor(2) as ours, concurrent.futures.ThreadPoolExecutor(2) as standard:
        peers = {"standard library": (lambda: burst(standard, 50_000), 8)}
        race("Burst of 50,000", lambda: native_burst(ours, 50_000), peers, count=50_000)


def compute(executor):
    return [task.result() for task in [executor.submit(fibonacci, args=(22,)) for _ in range(200)]]


def fork_and_join(executor, smallest_fork):
    return executor.submit(
        forking_fibonacci, args=(33 if smallest_fork > 2 else 25, smallest_fork)
    ).result()


@pytest.mark.parametrize(
    ("work", "job", "target"),
    [
        ("CPU-bound Python tasks", compute, 1.8),
        (
            "Fibonacci of 33, forking down to 18",
            functools.partial(fork_and_join, smallest_fork=18),
            1.8,
        ),
        (
            "Fibonacci of 25, forking at every level",
            functools.partial(fork_and_join, smallest_fork=2),
            1.5,
        ),
    ],
)
def test_scaling(race, work, job, target):
    with fastexec.Executor(2) as two, fastexec.Executor(1) as one:
        race(f"{work}, 2 workers", lambda: job(two), {"1 worker": (lambda: job(one), target)})

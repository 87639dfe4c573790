"""Per-task cost on 2 warm worker processes, against the fastest of three other pools."""

import concurrent.futures
import functools

import loky
import pebble
import pytest

import fastexec
import fastexec.futures
import workloads

WORK = {
    "burst of 3,000": ("burst", "identity", 3000, 2),
    "one at a time": ("round_trips", "identity", 1000, 4),
    "6 MB results": ("round_trips", "six_megabytes", 40, 3),
    "6 MB results, burst of 40": ("burst", "six_megabytes", 40, 3),
}


class Pebble(pebble.ProcessPool):
    def submit(self, function, *args):
        return self.schedule(function, args)


@pytest.fixture(scope="module")
def peers():
    with (
        concurrent.futures.ProcessPoolExecutor(2) as standard,
        Pebble(2) as pebble_pool,
        loky.ProcessPoolExecutor(2) as loky_pool,
    ):
        yield {"standard library": standard, "Pebble": pebble_pool, "loky": loky_pool}


@pytest.mark.parametrize("work", WORK)
@pytest.mark.parametrize(
    ("cls", "prefix"),
    [(fastexec.ProcessExecutor, "native_"), (fastexec.futures.ProcessPoolExecutor, "")],
)
def test_processes(race, peers, cls, prefix, work):
    loop, body, count, target = WORK[work]

    def call(pool, prefix=""):
        run = getattr(workloads, prefix + loop)
        return functools.partial(run, pool, count, getattr(workloads, prefix + body))

    with cls(2) as ours:
        calls = {name: (call(pool), target) for name, pool in peers.items()}
        race(
            f"{cls.__name__}: {work}",
            call(ours, prefix),
            calls,
            count=count,
            fastest_only=True,
            headline=True,
        )

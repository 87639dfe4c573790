"""Per-task cost on threads: 2 workers, and a body that returns its argument."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import fastexec
from peers import plain_executor
from workloads import (
    burst,
    native_burst,
    native_burst_with_replies,
    native_round_trips,
    round_trips,
)


@pytest.fixture
def pools():
    with fastexec.Executor(2) as ours, ThreadPoolExecutor(2) as standard:  # noqa: SIM117
        with plain_executor.Executor(2) as plain:
            yield ours, standard, plain


@pytest.mark.parametrize(("count", "rounds", "target"), [(50_000, 7, 25), (1000, 101, 15)])
def test_burst(race, pools, count, rounds, target):
    ours, standard, plain = pools
    peers = {
        "standard library": (lambda: burst(standard, count), target),
        "plain Python": (lambda: native_burst(plain, count), 15),
    }
    race(
        f"Burst of {count:,}", lambda: native_burst(ours, count), peers, count=count, rounds=rounds
    )


def test_burst_with_priorities_and_replies(race, pools):
    ours, _, plain = pools
    race(
        "Burst of 50,000, with priorities and replies",
        lambda: native_burst_with_replies(ours, 50_000),
        {"plain Python": (lambda: native_burst_with_replies(plain, 50_000), 15)},
        count=50_000,
    )


def test_round_trip(race, pools):
    ours, standard, plain = pools
    peers = {
        "standard library": (lambda: round_trips(standard, 5000), 5),
        "plain Python": (lambda: native_round_trips(plain, 5000), None),
    }
    race("One at a time", lambda: native_round_trips(ours, 5000), peers, count=5000)

"""Per-task cost on threads: 2 workers, and a body that returns its argument."""

import concurrent.futures

import pytest

import fastexec
import fastexec.futures
from peers import plain_executor
from workloads import (
    burst,
    identity,
    native_burst,
    native_burst_with_replies,
    native_round_trips,
    round_trips,
)

STANDARD, PLAIN = "standard library", "plain Python"
bursts = pytest.mark.parametrize(("count", "rounds", "target"), [(50_000, 7, 25), (1000, 101, 15)])


@pytest.fixture
def native():
    with fastexec.Executor(2) as executor:
        yield executor


@pytest.fixture
def adapter():
    with fastexec.futures.ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.fixture
def standard():
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.fixture
def plain():
    with plain_executor.Executor(2) as executor:
        yield executor


@bursts
def test_native_burst(race, native, standard, plain, count, rounds, target):
    peers = {
        STANDARD: (lambda: burst(standard, count), target),
        PLAIN: (lambda: native_burst(plain, count), 15),
    }
    work = f"Executor: burst of {count:,}"
    race(work, lambda: native_burst(native, count), peers, count=count, rounds=rounds)


def test_native_burst_with_priorities_and_replies(race, native, plain):
    race(
        "Executor: burst of 50,000, with priorities and replies",
        lambda: native_burst_with_replies(native, 50_000),
        {PLAIN: (lambda: native_burst_with_replies(plain, 50_000), 15)},
        count=50_000,
    )


def test_native_round_trip(race, native, standard):
    peers = {STANDARD: (lambda: round_trips(standard, 5000), 5)}
    race("Executor: one at a time", lambda: native_round_trips(native, 5000), peers, count=5000)


@bursts
def test_adapter_burst(race, adapter, standard, count, rounds, target):
    peers = {STANDARD: (lambda: burst(standard, count), target)}
    work = f"ThreadPoolExecutor: burst of {count:,}"
    race(work, lambda: burst(adapter, count), peers, count=count, rounds=rounds)


def test_adapter_map(race, adapter, standard):
    race(
        "ThreadPoolExecutor: map of 50,000",
        lambda: list(adapter.map(identity, range(50_000))),
        {STANDARD: (lambda: list(standard.map(identity, range(50_000))), 25)},
        count=50_000,
    )


def test_adapter_round_trip(race, adapter, standard):
    peers = {STANDARD: (lambda: round_trips(standard, 5000), 5)}
    race("ThreadPoolExecutor: one at a time", lambda: round_trips(adapter, 5000), peers, count=5000)

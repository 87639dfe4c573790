"""Races: fastexec and its peers take turns within one run, and the ratios are printed."""

import gc
import statistics
import time
from pathlib import Path

import pytest

from results import Ratio, format_ratios

CORPUS = Path(__file__).parents[2] / "shared" / "corpus" / "bench"
RATIOS = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--corpus", type=Path, default=CORPUS, help="a folder of PDFs to render")


def pytest_configure(config):
    config.stash[RATIOS] = []


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.section("ratios (medians)")
    terminalreporter.write_line(format_ratios(config.stash[RATIOS]))


@pytest.fixture
def corpus(request):
    folder = request.config.getoption("--corpus")
    if not folder.is_dir():
        pytest.skip("name a folder of PDFs with --corpus")
    return folder


@pytest.fixture
def report(request):
    return request.config.stash[RATIOS].append


@pytest.fixture
def race(benchmark, report):
    """Times `ours` against `peers`, which maps a name to (its call or None, the target ratio).

    Every call does `count` units of work. The garbage collector stays on.
    """

    def run(work, ours, peers, *, count=1, rounds=7, before_each=gc.collect, fastest_only=False):
        times = {name: [] for name, (call, _) in peers.items() if call is not None}

        def let_the_peers_run():
            for name in times:
                before_each()
                began = time.perf_counter()
                peers[name][0]()
                times[name].append(time.perf_counter() - began)
            before_each()

        benchmark.pedantic(ours, setup=let_the_peers_run, rounds=rounds, warmup_rounds=1)
        our_time = benchmark.stats["median"] / count
        theirs = {name: statistics.median(times[name][1:]) / count for name in times}
        for name in [min(theirs, key=theirs.get)] if fastest_only else peers:
            report(Ratio(work, name, our_time, theirs.get(name), "s", peers[name][1]))

    return run

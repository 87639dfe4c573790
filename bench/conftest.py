"""Races: fastexec and its peers take turns within one run, and the ratios are printed."""

import gc
import statistics
import tempfile
import time
from pathlib import Path

import pytest

from publish import publish
from results import Ratio, format_tables

SHARED = Path(__file__).parents[2] / "shared"
RESULTS = pytest.StashKey[dict]()


def pytest_addoption(parser):
    add = parser.addoption
    add("--corpus", type=Path, default=SHARED / "corpus/bench", help="a folder of PDFs to render")
    add("--fastpdf2png", default=SHARED / "tools/fastpdf2png", help="that peer's program")
    add("--publish", action="store_true", help="write the figures and charts into the docs")


def pytest_configure(config):
    config.stash[RESULTS] = {}


def pytest_terminal_summary(terminalreporter, config):
    for topic, results in config.stash[RESULTS].items():
        terminalreporter.section(f"{topic} (medians)")
        terminalreporter.write_line(format_tables(results))
        if config.getoption("--publish"):
            publish(topic, results)


@pytest.fixture(scope="session")
def corpus(request):
    folder = request.config.getoption("--corpus")
    if not folder.is_dir():
        pytest.skip("name a folder of PDFs with --corpus")
    return folder.absolute()


@pytest.fixture
def output():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as ram_disk:
        yield Path(ram_disk, "out")


@pytest.fixture
def report(request):
    topic = request.path.stem.removeprefix("test_")
    return request.config.stash[RESULTS].setdefault(topic, []).append


@pytest.fixture
def race(benchmark, report):
    """Times `ours` against `peers`, which maps a name to (its call or None, the target ratio).

    Every call does `count` units of work. The garbage collector stays on.
    """

    def run(
        work,
        ours,
        peers,
        *,
        count=1,
        rounds=7,
        before_each=gc.collect,
        fastest_only=False,
        headline=False,
    ):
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
            report(Ratio(work, name, our_time, theirs.get(name), "s", peers[name][1], headline))

    return run

"""Two one-thread Dask workers on this machine, against two local workers."""

import time

import pytest

import commands
from commands import Command
from documents import copies_of
from fastexec import pdf
from results import Bound

pytest.importorskip("distributed")
from support.cluster import Cluster


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), workers=2) as cluster:
        yield cluster


def test_throughput(race, cluster, corpus, output, tmp_path):
    folder = copies_of(corpus, tmp_path)
    race(
        "Ten times the corpus, on Dask",
        commands.fastexec(folder, output, "--scheduler", cluster.address),
        {"2 local workers": (commands.fastexec(folder, output, "--workers=2"), 0.8)},
        rounds=5,
        before_each=lambda: Command.clear(output),
    )


def test_cost_of_a_range(report, cluster, corpus, output, tmp_path):
    def meters():
        on_scheduler = cluster.client.run_on_scheduler(lambda: time.process_time())
        return time.process_time(), on_scheduler, cluster.count_tasks(), time.perf_counter()

    def used_by(action):
        before = meters()
        action()
        return [end - start for start, end in zip(before, meters(), strict=True)]

    folder = copies_of(corpus, tmp_path)
    with pdf.Renderer(client=cluster.client) as renderer:
        *idle, _, idle_seconds = used_by(lambda: time.sleep(5))
        *busy, ranges, seconds = used_by(lambda: renderer.render_files(folder, output))
    costs = [
        (used - rest * seconds / idle_seconds) / ranges
        for used, rest in zip(busy, idle, strict=True)
    ]
    length = 2 * seconds / ranges
    report(Bound("A chunk's mean length", length, "s"))
    report(Bound("The client's CPU time for a chunk", costs[0], "s"))
    report(Bound("The scheduler's CPU time for a chunk", costs[1], "s"))
    report(
        Bound("Worker threads that would saturate one of them (estimate)", length / max(costs), "")
    )

"""What an operator sees: large jobs, resuming, urgent pages and stopping."""

import os
import signal
import statistics
import subprocess
import time
from pathlib import Path

import pytest

import commands
from commands import Command
from documents import copies_of, letter
from fastexec import CancellationTokenSource, OperationCancelled, Priority, pdf
from results import Bound
from support.gates import eventually, in_thread
from support.pdfs import slow_page, write_pdf
from support.rendering import await_slow_page


def compare_sizes(report, what, small, large, output):
    """The large job has ten times the pages."""
    times = {small: [], large: []}
    for command in [small, large, small] * 3:
        command()
        Command.clear(output)
        times[command].append(command.seconds / len(command.sizes))
    growth = statistics.median(times[large]) / statistics.median(times[small]) - 1
    report(Bound(f"{what}: change in time a page", growth, "%", 0.2))
    growth = large.measure_memory() / small.measure_memory() - 1
    report(Bound(f"{what}: change in peak memory", growth, "%", 0.2))


def test_ten_times_the_corpus(report, corpus, output, tmp_path):
    small, large = (
        commands.fastexec(each, output) for each in (corpus, copies_of(corpus, tmp_path))
    )
    compare_sizes(report, "Ten times the corpus", small, large, output)


def test_one_long_file(report, output, tmp_path):
    small, large = (
        commands.fastexec(write_pdf(tmp_path / f"{count}.pdf", *map(letter, range(count))), output)
        for count in (700, 7000)
    )
    compare_sizes(report, "7,000 pages against 700", small, large, output)


def test_many_small_files(report, output, tmp_path):
    for number in range(10_000):
        write_pdf(tmp_path / f"{number // 100}/{number}.pdf", letter(number))
    command = commands.fastexec(tmp_path, output)
    began = time.perf_counter()
    with subprocess.Popen([*command.arguments, "--json", "--quiet"], stdout=subprocess.PIPE) as run:
        for count, _ in enumerate(run.stdout, 1):
            if count == 1:
                first_image = time.perf_counter() - began
            if count == 9000:  # while it is still there to ask
                status = Path(f"/proc/{run.pid}/status").read_text()
    whole_run = time.perf_counter() - began
    assert (run.returncode, count) == (0, 10_000)
    resumes = [command() or command.seconds for _ in range(5)]
    parent_memory = int(status.partition("VmHWM:")[2].split()[0]) * 1024
    report(Bound("10,000 files: the whole run", whole_run, "s"))
    report(Bound("10,000 files: until the first image", first_image, "s", 1))
    report(Bound("10,000 files: the parent's memory", parent_memory, "B", 150e6))
    report(
        Bound(
            "10,000 files: resuming the finished run",
            statistics.median(resumes),
            "s",
            whole_run / 10,
        )
    )


def test_an_urgent_page(report, output, tmp_path):
    source = write_pdf(tmp_path / "long.pdf", *map(letter, range(5000)))
    stop = CancellationTokenSource()

    def latencies(renderer):
        for _ in range(41):
            time.sleep(0.02)
            began = time.perf_counter()
            renderer.submit_page(source, 1, priority=Priority.CRITICAL).result()
            yield time.perf_counter() - began

    with pdf.Renderer(2) as renderer:
        alone = statistics.median(latencies(renderer))
        records = []
        options = {"priority": Priority.LOW, "token": stop.token, "progress": records.append}
        batch = in_thread(lambda: renderer.render_files(source, output, **options))
        eventually(lambda: len(records) > 50)
        during = statistics.median(latencies(renderer))
        stop.cancel()
        with pytest.raises(OperationCancelled):
            batch()
    one_page = statistics.median(record.seconds for record in records)
    report(Bound("A CRITICAL page's extra wait in a LOW batch", during - alone, "s", one_page))


def test_stopping_mid_page(report, output, tmp_path):
    source = write_pdf(tmp_path / "slow.pdf", *[slow_page(in_form=True)] * 4)
    waits = []
    for _ in range(5):
        with subprocess.Popen([*commands.fastexec(source, output).arguments, "--quiet"]) as run:
            await_slow_page(run.pid)
            began = time.perf_counter()
            os.kill(run.pid, signal.SIGINT)
        waits.append(time.perf_counter() - began)
        assert run.returncode == 130
    report(Bound("Ctrl-C in a page that ignores its token, at worst", max(waits), "s", 2))

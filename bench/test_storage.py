"""Object storage, archives, tar shards, and jobs with a million inputs."""

import itertools
import json
import os
import resource
import shutil
import statistics
import subprocess
import time
from pathlib import Path

import pytest
import s3fs

import commands
from commands import PEERS, PROGRAMS, Command
from documents import letter
from fastexec import pdf
from results import Bound, Ratio
from support.pdfs import Page, make_pdf, write_pdf
from support.processes import started
from support.rendering import write_archive
from support.storage import Minio, environment_for, free_port

MILLION = 1_000_000


def documents_in(corpus, copies=1):
    paths = sorted(corpus.rglob("*.pdf")) * copies
    return {f"{number}.pdf": path.read_bytes() for number, path in enumerate(paths)}


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@pytest.mark.skipif(not shutil.which("minio"), reason="it needs MinIO")
@pytest.mark.parametrize("layout", [[], ["--tar=100M"]], ids=["files", "tar"])
def test_s3(report, corpus, output, tmp_path, monkeypatch, layout):
    port = free_port()
    s3fs.S3FileSystem.clear_instance_cache()
    for name, value in environment_for(port).items():
        monkeypatch.setenv(name, value)
    with (
        Minio(output.parent) as minio,
        started(PEERS / "slow_proxy.py", str(port), str(minio.port), "0.03") as proxy,
    ):
        assert proxy.stdout.readline() == "ready\n"
        minio.files.mkdir("farm")
        for name, data in documents_in(corpus, 4).items():
            minio.files.pipe_file(f"farm/in/{name}", data)
            (tmp_path / name).write_bytes(data)

        def measure(*arguments):
            began, cpu = time.perf_counter(), cpu_of_children()
            commands.fastexec(*arguments, *layout)()
            return time.perf_counter() - began, cpu_of_children() - cpu

        remote, local = [], []
        for run in range(5):
            remote.append(measure("s3://farm/in", output, "-o", url := f"s3://farm/out{run}"))
            local.append(measure(tmp_path, output))
            assert pdf.status(url).done == pdf.status(output).done > 0
            minio.files.rm(url, recursive=True)
            shutil.rmtree(output)
    work = f"S3 in and out, 30 ms a request, as {'tar shards' if layout else 'files'}"
    for index, (what, target) in enumerate([(work, 0.8), ("The same, our own CPU time", None)]):
        ours, theirs = (statistics.median(each[index] for each in side) for side in (remote, local))
        report(Ratio(what, "a local folder", ours, theirs, "s", target))


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz", "out"])
def test_archives(race, corpus, output, tmp_path, kind):
    if kind == "out":
        work, ours = "Corpus to tar shards", commands.fastexec(corpus, output, "--tar=50M")
    else:
        archive = write_archive(f"{tmp_path}/all.{kind}", documents_in(corpus))
        work, ours = f"Corpus from a .{kind}", commands.fastexec(archive, output)
    peers = {"plain files": (commands.fastexec(corpus, output), 1)}
    race(work, ours, peers, rounds=5, before_each=lambda: Command.clear(output))


def test_a_long_compressed_tar(report, output, tmp_path):
    seconds = []
    for count in (500, 5000):
        members = {f"{number}.pdf": make_pdf(letter(number)) for number in range(count)}
        (
            command := commands.fastexec(
                write_archive(f"{tmp_path}/{count}.tar.gz", members), output
            )
        )()
        seconds.append(command.seconds / count)
    growth = seconds[1] / seconds[0] - 1
    report(Bound("A .tar.gz ten times as long: change in time a page", growth, "%", 0.2))


@pytest.mark.parametrize("given", ["a list", "one folder"])
def test_a_million_inputs(report, output, given):
    """The second run does one part in a thousand, and so goes through nearly all the names."""
    (folder := output.parent / "in").mkdir()
    paths = [f"{folder}/document-{number:07}.pdf" for number in range(MILLION)]
    source = write_pdf(output.parent / "one.pdf", Page())
    for path in paths:
        os.link(source, path)
    (listing := output.parent / "list").write_text("\n".join(paths))
    inputs = f"--from-file={listing}" if given == "a list" else folder
    arguments = commands.fastexec(inputs, output, "--json", "--quiet").arguments
    for options, last in ([], 20_000), (["--shard=0/1000"], 900):
        began = time.perf_counter()
        with subprocess.Popen([*arguments, *options], stdout=subprocess.PIPE) as run:
            assert json.loads(run.stdout.readline())["status"] != "failed"
            first_image = time.perf_counter() - began
            assert len(list(itertools.islice(run.stdout, last))) == last
            status = Path(f"/proc/{run.pid}/status").read_text()
            run.terminate()
            run.stdout.read()
        if not options:
            report(
                Bound(f"A million inputs in {given}: until the first image", first_image, "s", 2)
            )
            memory = 0
        memory = max(memory, int(status.partition("VmHWM:")[2].split()[0]) * 1024)
    report(Bound(f"A million inputs in {given}: the parent's memory", memory, "B", 200e6))


@pytest.mark.parametrize("pages", [20, 1])
def test_status(report, output, tmp_path, pages):
    pdf.render_files(write_pdf(tmp_path / "DOCUMENT.pdf", *[Page()] * pages), output)
    first, *document, _, end = (output / "manifest.jsonl").read_text().splitlines(keepends=True)
    with open(output / "manifest.jsonl", "w") as manifest:
        manifest.write(first)
        lines = "".join(document)
        manifest.writelines(lines.replace("DOCUMENT", str(n)) for n in range(MILLION // pages))
        manifest.write(end)
    began = time.perf_counter()
    found = subprocess.check_output([PROGRAMS / "fastexec", "status", output, "--json"])
    seconds = time.perf_counter() - began
    assert json.loads(found)["done"] == MILLION
    report(Bound(f"status of a million pages, {pages} to a document", seconds, "s", 5))

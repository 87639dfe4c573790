"""Streams, tiles, variants, words and Group 4."""

import shutil
import sys

import pytest

import commands
from commands import Command
from documents import letter
from fastexec import pdf
from results import Bound
from support.pdfs import make_pdf, write_pdf

SMALL_FILES = 500

READ_STREAM = """
import itertools, sys, time
from fastexec import pdf
path, count, pause = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
for page in pdf.stream(enumerate(itertools.repeat(path, count)), dpi=36, workers=2):
    time.sleep(pause)
"""
GHOSTSCRIPT = """
import pathlib, subprocess, sys
from concurrent.futures import ThreadPoolExecutor
def convert(path):
    fixed = ["gs", "-q", "-dBATCH", "-dNOPAUSE", "-dUseCropBox", "-sDEVICE=tiffg4", "-r300"]
    subprocess.run([*fixed, f"-sOutputFile={sys.argv[2]}/{path.stem}.tif", path], check=True)
paths = sorted(pathlib.Path(sys.argv[1]).rglob("*.pdf"), key=lambda path: -path.stat().st_size)
list(ThreadPoolExecutor(2).map(convert, paths))
"""


@pytest.fixture(scope="module")
def renderer():
    with pdf.Renderer(2) as renderer:
        yield renderer


@pytest.mark.parametrize("format", [None, "png"])
def test_stream(race, renderer, output, tmp_path, format):
    paths = [write_pdf(tmp_path / f"{number}.pdf", letter(number)) for number in range(SMALL_FILES)]

    def read():
        assert all(isinstance(page, pdf.Page) for page in renderer.stream(paths, format=format))

    race(
        f"stream: a one-page file, as {'PNG' if format else 'pixels'}",
        read,
        {"render_files": (lambda: renderer.render_files(paths, output), 1)},
        count=SMALL_FILES,
        rounds=5,
        before_each=lambda: shutil.rmtree(output, ignore_errors=True),
    )


@pytest.mark.parametrize(("reader", "pause"), [("quick", 0), ("slow", 0.001)])
def test_memory_of_a_stream(report, output, tmp_path, reader, pause):
    path = write_pdf(tmp_path / "a.pdf", letter(1))

    def peak(count):
        output.mkdir()
        return Command(
            output, sys.executable, "-c", READ_STREAM, path, count, pause
        ).measure_memory()

    work = f"stream: growth from 1,000 to 10,000 sources, {reader} reader"
    report(Bound(work, peak(10_000) - peak(1000), "B", 5e6))


@pytest.mark.parametrize("dpi", [300, 2400])
def test_tile(race, renderer, dpi):
    document = pdf.Document(make_pdf(letter(1)))
    corners = [(dpi * x, dpi * y) for x in range(1, 5) for y in range(1, 9)]  # all on the text

    def draw_tiles():
        for left, top in corners:
            region = left, top, left + 256, top + 256
            renderer.submit_page(document, 1, dpi=dpi, region=region).result()

    def draw_pages():
        for _ in corners:
            renderer.submit_page(document, 1, dpi=300).result()

    peers = {"the page at 300 dpi": (draw_pages, 10)}
    race(f"A 256 px tile at {dpi:,} dpi", draw_tiles, peers, count=len(corners))


@pytest.mark.parametrize(
    ("work", "dpi", "option", "most_added"),
    [
        ("Corpus with thumbnails, 300 dpi", 300, "--variant=t:max-side=256,format=jpeg", 0.2),
        ("Corpus with words, 150 dpi", 150, "--words", 0.3),
    ],
)
def test_extras(race, corpus, output, work, dpi, option, most_added):
    plain = corpus, output, "--workers=2", f"--dpi={dpi}"
    peers = {"without": (commands.fastexec(*plain), 1 / (1 + most_added))}
    ours = commands.fastexec(*plain, option)
    race(work, ours, peers, rounds=5, before_each=lambda: Command.clear(output))


def test_group_4(race, corpus, output):
    ours = commands.fastexec(
        corpus, output, "--workers=2", "--dpi=300", "--color=mono", "--multipage"
    )
    peer = shutil.which("gs") and Command(output, sys.executable, "-c", GHOSTSCRIPT, corpus, output)
    peers = {"Ghostscript tiffg4": (peer, 1.25)}
    work = "Corpus to Group 4, 300 dpi"
    race(work, ours, peers, rounds=5, before_each=lambda: Command.clear(output))


def test_memory_of_a_long_tiff(report, output, tmp_path):
    def peak(count):
        source = write_pdf(tmp_path / f"{count}.pdf", *map(letter, range(count)))
        return commands.fastexec(source, output, "--color=mono", "--multipage").measure_memory()

    report(Bound("One TIFF: growth from 200 to 2,000 pages", peak(2000) - peak(200), "B", 5e6))

"""Whole programs, from start to exit, on 2 processes and with output on a RAM disk."""

import itertools
import sys

import pypdfium2
import pytest

import commands
from commands import PROGRAMS, Command
from documents import letter
from pictures import Pictures
from results import Bound, Ratio
from support.pdfs import Page, write_pdf

PLAIN, PLAIN_FAST = "pypdfium2 + Pillow", "pypdfium2 + Pillow, level 1"
HAYRO, MUPDF, MUTOOL, FAST = "pylopdf", "PyMuPDF", "mutool draw", "fastpdf2png"
ENGINES = {
    PLAIN: ["pypdfium2"],
    PLAIN_FAST: ["pypdfium2", "--compress-level=1"],
    HAYRO: ["pylopdf"],
    MUPDF: ["pymupdf"],
    MUTOOL: ["mutool"],
}
THUMBNAILS = ("--format=jpeg", "--max-side=256")
EXCERPT_PAGES = 4

READ_PAGES = """
import pathlib, sys
from fastexec import pdf
with pdf.Renderer(2) as renderer:
    for path in sorted(pathlib.Path(sys.argv[1]).rglob("*.pdf")):
        for page in renderer.render_pages(path):
            pass
"""
WRITE_FILES = "import sys; from fastexec import pdf; pdf.render_files(*sys.argv[1:], workers=2)"


@pytest.fixture(scope="module")
def excerpts(corpus, tmp_path_factory):
    """The first pages of each document, for the settings at which the peers take minutes."""
    folder = tmp_path_factory.mktemp("excerpts")
    for number, path in enumerate(sorted(corpus.rglob("*.pdf"))):
        with pypdfium2.PdfDocument(path) as whole, pypdfium2.PdfDocument.new() as excerpt:
            excerpt.import_pages(whole, list(range(min(len(whole), EXCERPT_PAGES))))
            excerpt.save(folder / f"{number}.pdf")
    return folder


@pytest.fixture(scope="module")
def scans(corpus, tmp_path_factory):
    """Four links to each scanned document."""
    folder = tmp_path_factory.mktemp("scans")
    for copy, path in itertools.product(range(4), corpus.glob("scan*.pdf")):
        (folder / f"{copy}-{path.name}").symlink_to(path)
    if not any(folder.iterdir()):
        pytest.skip("the corpus has no scan*.pdf")
    return folder


@pytest.fixture
def contest(race, output, request):
    """Races the command with the named peers, each with its target. Returns every contestant."""

    def run(work, folder, targets, *shared, dpi=150, only_ours=(), **options):
        def make(peer):
            if peer == FAST:
                program = request.config.getoption("--fastpdf2png")
                return commands.fastpdf2png(program, folder, output, dpi)
            engine, *own = ENGINES[peer]
            return commands.pool_of(engine, folder, output, f"--dpi={dpi}", *shared, *own)

        def check_and_clear():
            if output.exists():
                pictures.check(output)
            Command.clear(output)

        ours = commands.fastexec(folder, output, "--workers=2", f"--dpi={dpi}", *shared, *only_ours)
        peers = {name: (make(name), target) for name, target in targets.items()}
        pictures = Pictures()
        race(work, ours, peers, rounds=5, before_each=check_and_clear, **options)
        check_and_clear()
        return ours, {name: command for name, (command, _) in peers.items()}

    return run


def test_png(contest, report, corpus):
    targets = {HAYRO: 2, FAST: 1.2, PLAIN_FAST: 2, MUPDF: 2, MUTOOL: 2}
    ours, peers = contest("Corpus to PNG", corpus, targets, headline=True)
    for name in (HAYRO, FAST, PLAIN_FAST):
        theirs = peers[name] and sum(peers[name].sizes)
        report(Ratio("Size of those files", name, sum(ours.sizes), theirs, "B", None))
    report(Bound("Largest process, on the corpus", ours.measure_memory(), "B", 250e6))


def test_draft(contest, corpus):
    contest("Corpus to PNG, --draft", corpus, {FAST: 1.35}, only_ours=["--draft"], headline=True)


def test_jpeg(contest, corpus):
    contest("Corpus to JPEG", corpus, {PLAIN: 1.4}, "--format=jpeg", headline=True)


def test_thumbnails(contest, corpus):
    contest("Corpus to thumbnails", corpus, {PLAIN: 1.2}, *THUMBNAILS, headline=True)


def test_scans(contest, scans):
    contest("Scans to PNG", scans, {HAYRO: 1.6, FAST: 1.6}, headline=True, fastest_only=True)


def test_thumbnails_of_scans(contest, scans):
    contest("Scans to thumbnails", scans, {PLAIN: 1.8}, *THUMBNAILS, headline=True)


def test_pages_in_memory(race, corpus, output):
    peers = {
        name: (commands.pool_of(ENGINES[name][0], corpus, output, "--format=memory"), 1)
        for name in (PLAIN, MUPDF)
    }
    peers["render_files"] = Command(output, sys.executable, "-c", WRITE_FILES, corpus, output), 1
    ours = Command(output, sys.executable, "-c", READ_PAGES, corpus)
    race("Corpus into memory", ours, peers, rounds=5, before_each=lambda: Command.clear(output))


@pytest.mark.parametrize("dpi", [72, 300])
def test_other_resolutions(contest, excerpts, dpi):
    contest(f"Excerpts to PNG, {dpi} dpi", excerpts, dict.fromkeys([HAYRO, FAST]), dpi=dpi)


@pytest.mark.parametrize("format", ["webp", "tiff", "ppm"])
def test_other_formats(contest, excerpts, format):
    contest(f"Excerpts to {format.upper()}", excerpts, {PLAIN: None}, f"--format={format}")


@pytest.mark.parametrize(
    ("kind", "page"), [("word", Page(size=(612, 792))), ("page of text", letter(1))]
)
def test_cold_start(race, output, tmp_path, kind, page):
    source = write_pdf(tmp_path / "small.pdf", page)
    peer = Command(
        output, PROGRAMS / "pypdfium2", "render", source, "-o", output, "--scale", 150 / 72
    )
    ours = commands.fastexec(source, output)
    peers = {"pypdfium2 render": (peer, 0.7)}
    race(f"One {kind}, cold", ours, peers, rounds=21, before_each=lambda: Command.clear(output))

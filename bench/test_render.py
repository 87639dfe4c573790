"""Whole programs, from start to exit, on 2 processes and with output on a RAM disk."""

import sys

import pypdfium2
import pytest

import commands
from commands import PROGRAMS, Command
from documents import letter
from results import Bound, Ratio
from support.pdfs import Page, write_pdf

PLAIN, MUPDF, MUTOOL, FAST = "pypdfium2 + Pillow", "PyMuPDF", "mutool draw", "fastpdf2png"
ENGINES = {PLAIN: "pypdfium2", MUPDF: "pymupdf", MUTOOL: "mutool"}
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


@pytest.fixture
def contest(race, output, request):
    """Races `ours` with the named peers, each with its target, and returns those."""

    def run(work, ours, targets, folder=None, dpi=150, format="png", rounds=5, **options):
        def make(peer):
            if peer == FAST:
                program = request.config.getoption("--fastpdf2png")
                return commands.fastpdf2png(program, folder, output, dpi)
            return commands.pool_of(ENGINES[peer], folder, output, dpi, format)

        peers = {
            name: target if isinstance(target, tuple) else (make(name), target)
            for name, target in targets.items()
        }
        race(work, ours, peers, rounds=rounds, before_each=lambda: Command.clear(output), **options)
        Command.clear(output)
        ran = {name: command for name, (command, _) in peers.items() if command}
        assert format == "memory" or {len(peer.sizes) for peer in ran.values()} <= {len(ours.sizes)}
        return ran

    return run


def test_png(contest, report, corpus, output):
    ours = commands.fastexec(corpus, output, "--workers=2")
    targets = {PLAIN: 7, MUPDF: 6, MUTOOL: 6, FAST: 1.25}
    plain = contest("Corpus to PNG", ours, targets, corpus, headline=True)[PLAIN]
    report(Ratio("Size of those files", PLAIN, sum(ours.sizes), sum(plain.sizes), "B", 1 / 1.05))
    report(Bound("Largest process, on the corpus", ours.measure_memory(), "B", 400e6))


def test_draft(contest, corpus, output):
    ours = commands.fastexec(corpus, output, "--workers=2", "--draft")
    contest("Corpus to PNG, --draft", ours, {FAST: 1.7}, corpus, headline=True)


def test_jpeg(contest, corpus, output):
    ours = commands.fastexec(corpus, output, "--workers=2", "--format=jpeg")
    contest("Corpus to JPEG", ours, {PLAIN: 1, MUPDF: 1}, corpus, format="jpeg", headline=True)


def test_pages_in_memory(contest, corpus, output):
    ours = Command(output, sys.executable, "-c", READ_PAGES, corpus)
    to_files = Command(output, sys.executable, "-c", WRITE_FILES, corpus, output)
    targets = {PLAIN: 1, MUPDF: 1, "render_files": (to_files, 1)}
    contest("Corpus into memory", ours, targets, corpus, format="memory")


@pytest.mark.parametrize("dpi", [72, 300])
def test_other_resolutions(contest, excerpts, output, dpi):
    ours = commands.fastexec(excerpts, output, "--workers=2", f"--dpi={dpi}")
    contest(f"Excerpts to PNG, {dpi} dpi", ours, dict.fromkeys([PLAIN, MUPDF, FAST]), excerpts, dpi)


@pytest.mark.parametrize("format", ["webp", "tiff", "ppm"])
def test_other_formats(contest, excerpts, output, format):
    ours = commands.fastexec(excerpts, output, "--workers=2", f"--format={format}")
    contest(f"Excerpts to {format.upper()}", ours, {PLAIN: None}, excerpts, format=format)


def test_scans(contest, corpus, output, tmp_path):
    for copy in range(4):
        for path in corpus.glob("scan*.pdf"):
            (tmp_path / f"{copy}-{path.name}").symlink_to(path)
    if not any(tmp_path.iterdir()):
        pytest.skip("the corpus has no scan*.pdf")
    exact = commands.fastexec(tmp_path, output, "--workers=2", "--exact")
    ours = commands.fastexec(tmp_path, output, "--workers=2")
    contest("Scans to PNG", ours, {"fastexec --exact": (exact, 2), FAST: None}, tmp_path)


@pytest.mark.parametrize(
    ("kind", "page"), [("word", Page(size=(612, 792))), ("page of text", letter(1))]
)
def test_cold_start(contest, output, tmp_path, kind, page):
    source = write_pdf(tmp_path / "small.pdf", page)
    peer = Command(
        output, PROGRAMS / "pypdfium2", "render", source, "-o", output, "--scale", 150 / 72
    )
    ours = commands.fastexec(source, output)
    contest(f"One {kind}, cold", ours, {"pypdfium2 render": (peer, 1)}, rounds=21)

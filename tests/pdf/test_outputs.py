"""One bit a pixel, one TIFF for a document, and more images from one pass."""

import io
import pickle
from pathlib import Path

import numpy
import pytest
from PIL import Image, ImageSequence

from fastexec import CancellationTokenSource, OperationCancelled, pdf
from fastexec.pdf import _tiff
from support.pdfs import (
    BLACK_TEXT,
    RED_SQUARE,
    Page,
    filled_field,
    make_pdf,
    numbered_pages,
    write_pdf,
)
from support.processes import run_script

THUMB = "--variant=thumb:max-side=64,format=webp"


def frames_of(path):
    with Image.open(path) as image:
        return [frame.tobytes() for frame in ImageSequence.Iterator(image)]


@pytest.mark.parametrize("format", [None, "png", "tiff", "ppm"])
@pytest.mark.parametrize("width", [7, 64, 301])
def test_mono_is_the_grey_image_by_threshold(renderer, format, width):
    data = make_pdf(Page(f"{BLACK_TEXT} {RED_SQUARE} 1 1 0 rg 90 0 50 50 re f"))
    grey, mono = (
        renderer.submit_page(data, 1, size=(width, None), color=color, format=format).result()
        for color in ("gray", "mono")
    )
    assert mono.to_pil().mode == "1"
    assert (numpy.asarray(mono) == (numpy.asarray(grey) >= 128)).all()
    if format == "tiff":
        assert mono.to_pil().info["compression"] == "group4"


class TestMultipage:
    @pytest.mark.parametrize("color", ["mono", "rgb"])
    def test_it_holds_the_pages_in_order(self, renderer, color):
        source = write_pdf(Path("in/a.b.pdf"), *numbered_pages(40))
        report = renderer.render_files("in", "out", multipage=True, color=color)
        expected = [page.to_pil().tobytes() for page in renderer.render_pages(source, color=color)]
        assert (report.rendered, frames_of("out/a.b.tif")) == (40, expected)
        assert sorted(path.name for path in Path("out").iterdir()) == ["a.b.tif", "manifest.jsonl"]

    def test_a_rerun_redoes_it_only_if_it_is_damaged_or_other_pages_are_wanted(self, render):
        arguments = write_pdf(Path("a.pdf"), *numbered_pages(3)), "--multipage", "--text", THUMB
        first = render(*arguments)
        assert (first.pages("done"), len(first.files)) == ([1, 2, 3], 7)
        assert render(*arguments).pages("skipped") == [1, 2, 3]
        whole = Path("out/a.tif").read_bytes()
        Path("out/a.tif").write_bytes(whole[:-9])
        assert render(*arguments).pages("done") == [1, 2, 3]
        assert Path("out/a.tif").read_bytes() == whole
        for pages, count in ("2-3", 2), ("1-", 3), ("2-3", 2):
            assert render(*arguments, f"--pages={pages}").status == 0
            assert len(frames_of("out/a.tif")) == count

    def test_a_failed_page_leaves_no_file(self, render):
        source = write_pdf(Path("a.pdf"), Page(), Page(size=(14_000, 14_000)), Page())
        outcome = render(source, "--multipage", "--dpi=200", "--text")
        assert (outcome.status, outcome.pages("failed"), outcome.pages("done")) == (1, [2], [])
        assert "a.tif" not in outcome.files
        assert render(source, "--multipage", "--max-side=99", "--text").pages("done") == [1, 2, 3]

    def test_a_stopped_run_leaves_whole_files_only(self, renderer):
        for name in "abcdefgh":
            write_pdf(Path(f"in/{name}.pdf"), *numbered_pages(30))
        stop = CancellationTokenSource()
        with pytest.raises(OperationCancelled):
            renderer.render_files(
                "in", "out", multipage=True, token=stop.token, progress=lambda _: stop.cancel()
            )
        left = [path for path in Path("out").iterdir() if path.name != "manifest.jsonl"]
        assert {len(frames_of(path)) for path in left} == {30}
        report = renderer.render_files("in", "out", multipage=True)
        assert (report.failures, report.skipped + report.rendered) == ([], 240)

    def test_a_file_of_the_user_is_kept(self, render):
        source = write_pdf(Path("a.pdf"))
        Path("out").mkdir()
        Path("out/a.tif").write_text("mine")
        assert "--overwrite" in render(source, "--multipage").messages
        assert Path("out/a.tif").read_text() == "mine"
        assert render(source, "--multipage", "--overwrite").pages("done") == [1]

    def test_a_new_version_of_the_source_replaces_it(self, render):
        for count in (3, 2):
            assert not render(
                write_pdf(Path("a.pdf"), *numbered_pages(count)), "--multipage"
            ).status
            assert len(frames_of("out/a.tif")) == count

    def test_past_the_largest_file_it_fails_clearly(self, renderer, monkeypatch):
        monkeypatch.setattr(_tiff, "LARGEST_FILE", (1 << 20) + 2000)
        source = write_pdf(Path("a.pdf"), *numbered_pages(30))
        [failure] = renderer.render_files(source, "out", multipage=True).failures
        assert "4 GB" in failure.error
        assert [path.name for path in Path("out").iterdir()] == ["manifest.jsonl"]


class TestVariants:
    def test_each_is_what_its_options_would_give_alone(self, renderer):
        data = make_pdf(Page(f"{BLACK_TEXT} {RED_SQUARE}", entries="/CropBox [5 5 100 70]"))
        variants = {
            "thumb": {"max_side": 64, "format": "webp"},
            "fit": {"size": (50, None)},
            "whole": {"box": "media", "color": "gray"},
        }
        inherited = {"rotate": 90}
        page = renderer.submit_page(data, 1, variants=variants, **inherited).result()
        assert page.data == renderer.submit_page(data, 1, **inherited).result().data
        for name, options in variants.items():
            alone = renderer.submit_page(data, 1, **inherited, **options).result()
            assert page.variants[name].data == alone.data
        assert Image.open(io.BytesIO(page.variants["thumb"].data)).size == (44, 64)

    def test_one_may_have_the_fields_that_the_page_leaves_out(self, renderer):
        data = make_pdf(Page("", entries=filled_field("filled")))
        page = renderer.submit_page(data, 1, forms=False, variants={"a": {"forms": True}}).result()
        assert (min(page.data), min(page.variants["a"].data)) == (255, 0)

    def test_a_size_takes_the_place_of_an_inherited_dpi(self, renderer):
        variants = {"small": {"size": (50, None)}}
        page = renderer.submit_page(make_pdf(Page()), 1, dpi=300, variants=variants).result()
        assert (page.width, page.variants["small"].width) == (600, 50)

    def test_files_are_resumed_like_the_page(self, render):
        source = write_pdf(Path("a.pdf"), *numbered_pages(2))
        render(source)
        assert render(source, THUMB).files[:2] == ["a/page-0001.png", "a/page-0001.thumb.webp"]
        Path("out/a/page-0002.thumb.webp").unlink()
        assert render(source, THUMB).pages("done") == [2]
        assert render(source).pages("skipped") == [1, 2]
        assert render(source, THUMB.replace("64", "32")).pages("done") == [1, 2]
        with Image.open("out/a/page-0001.thumb.webp") as thumbnail:
            assert thumbnail.size == (32, 16)
        assert render(write_pdf(source, Page(RED_SQUARE))).files == ["a/page-0001.png"]

    @pytest.mark.parametrize("text", ["thumb", "a:max-side", "a:nonsense=1", "a/b:dpi=9"])
    def test_the_command_refuses_a_bad_one(self, render, text):
        outcome = render(write_pdf(Path("a.pdf")), f"--variant={text}")
        assert (outcome.status, "variant" in outcome.messages) == (2, True)


def test_a_page_crosses_to_another_process_whole():

    page = next(pdf.render_pages(make_pdf(Page()), words=True, variants={"a": {"dpi": 9}}))
    copy = pickle.loads(pickle.dumps(page))
    assert (copy.words, copy.variants["a"].data) == (page.words, page.variants["a"].data)


def test_a_multipage_document_is_given_up_at_its_first_failure(renderer):
    source = write_pdf(Path("a.pdf"), Page(size=(100, 16000)), *[Page()] * 500)
    report = renderer.render_files(source, "out", multipage=True, text=True)
    assert (len(report.failures), len(list(Path("out").glob("a/*.txt"))) < 250) == (1, True)


def test_a_spool_that_cannot_be_written_costs_only_its_document():
    write_pdf(Path("in/a.pdf"), *[Page(size=(2000, 2000))] * 60)
    write_pdf(Path("in/b.pdf"))
    said = run_script("""
        import resource, signal
        from fastexec import pdf
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        print(pdf.render_files("in", "out", multipage=True))
    """)
    assert said == "<Report: 1 rendered, 0 skipped, 1 failed>"

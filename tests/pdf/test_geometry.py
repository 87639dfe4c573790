"""Regions, boxes and sizes, and where words are on the image."""

import json
from pathlib import Path

import numpy
import pytest

from fastexec import pdf
from support.pdfs import BLACK_TEXT, RED_SQUARE, Page, make_pdf, one_page, showing, write_pdf

CROPPED = Page(RED_SQUARE, entries="/CropBox [50 0 144 36]")
TWO_LINES = "BT /Helvetica 12 Tf 10 50 Td (Two words) Tj 0 -30 Td (below) Tj ET"


@pytest.fixture
def draw(renderer):
    def draw(page, **options):
        data = page if isinstance(page, bytes) else make_pdf(page)
        return renderer.submit_page(data, 1, **options).result()

    return draw


def ink_of(page):
    rows, columns = numpy.nonzero(numpy.asarray(page.to_pil().convert("L")) < 200)
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


class TestRegion:
    @pytest.mark.parametrize("rotate", [0, 90, 180, 270])
    def test_tiles_make_up_the_whole_image(self, draw, rotate):
        page = Page(f"{RED_SQUARE} 0 g {BLACK_TEXT}", entries="/CropBox [5 3 140 70]")
        whole = numpy.asarray(draw(page, rotate=rotate))
        pieced = numpy.zeros_like(whole)
        for top in range(0, whole.shape[0], 64):
            for left in range(0, whole.shape[1], 64):
                tile = draw(page, rotate=rotate, region=(left, top, left + 64, top + 64))
                left, top, right, bottom = tile.region
                pieced[top:bottom, left:right] = numpy.asarray(tile)
        assert abs(pieced.astype(int) - whole).max() <= 1

    def test_it_is_cut_to_the_page(self, draw):
        tile = draw(Page(), region=(-5, 100, 999, 999))
        assert (tile.region, tile.width, tile.height) == ((0, 100, 300, 150), 300, 50)
        assert draw(Page()).region == (0, 0, 300, 150)

    def test_only_its_own_size_is_limited(self, draw):
        letter = Page(RED_SQUARE, (612, 792))
        edge, bottom = 1000, 79_200 - 1000
        tile = draw(letter, dpi=7200, region=(edge - 1, bottom - 1, edge + 1, bottom))
        assert bytes(tile.data) == bytes([255, 255, 255, 255, 0, 0])
        with pytest.raises(pdf.PageTooLarge):
            draw(letter, dpi=7200, region=(0, 0, 40_000, 10))

    def test_one_that_is_off_the_page_fails(self, draw):
        with pytest.raises(pdf.RenderError, match=r"region.*300"):
            draw(Page(), region=(300, 0, 400, 10))

    def test_the_command_records_it_and_redraws_for_another(self, render):
        source = write_pdf(Path("a.pdf"))
        [record] = render(source, "--region=0,0,500,20").records
        assert (record["region"], record["width"], record["height"]) == ([0, 0, 300, 20], 300, 20)
        assert render(source, "--region=0,0,500,20").pages("skipped") == [1]
        assert render(source, "--region=0,0,500,21").pages("done") == [1]


class TestBoxAndSize:
    def test_the_media_box_shows_what_the_crop_box_hides(self, draw):
        for _ in range(2):  # neither may stay with the worker's open document
            crop, media = draw(CROPPED, dpi=72), draw(CROPPED, dpi=72, box="media")
            assert (crop.box, set(crop.data)) == ((50, 0, 144, 36), {255})
            assert (media.box, ink_of(media)) == ((0, 0, 144, 72), (10, 32, 40, 62))
        assert pdf.info(make_pdf(CROPPED), box="media").page_sizes == [(144, 72)]

    def test_a_media_box_may_be_inherited(self, draw):
        data = one_page(
            pages="<< /Type /Pages /Kids [@page] /Count 1 /MediaBox [0 0 200 90] >>",
            page="<< /Type /Page /Parent @pages /CropBox [0 0 50 50] >>",
        )
        assert draw(data, box="media").box == (0, 0, 200, 90)

    @pytest.mark.parametrize(
        ("options", "size"),
        [
            ({"size": (500, None)}, (500, 250)),
            ({"size": "x500"}, (1000, 500)),
            ({"size": (100, 100), "stretch": True}, (100, 100)),
            ({"dpi": 100.1}, (200, 100)),
            ({"dpi": 100.1, "round_up": True}, (201, 101)),
            ({"dpi": 100, "round_up": True}, (200, 100)),
        ],
    )
    def test_sizes(self, draw, options, size):
        page = draw(Page(), **options)
        assert (page.width, page.height) == size


class TestWords:
    def test_they_come_by_line(self, draw):
        words = draw(Page(TWO_LINES), words=True).words
        assert [(word.text, word.line) for word in words] == [
            ("Two", 0),
            ("words", 0),
            ("below", 1),
        ]
        assert draw(Page(TWO_LINES)).words is None

    @pytest.mark.parametrize("rotate", [0, 90, 180, 270])
    @pytest.mark.parametrize("entries", ["", "/Rotate 90 /CropBox [5 9 140 70]", "/UserUnit 2"])
    def test_a_box_holds_its_ink(self, draw, rotate, entries):
        page = draw(Page(entries=entries), words=True, rotate=rotate)
        [word], ink = page.words, ink_of(page)
        margins = numpy.subtract(ink, word[1:5]) * (1, 1, -1, -1) / page.height
        assert margins.min() >= -0.01
        assert margins.max() < 0.15

    def test_in_a_region_they_are_in_its_pixels(self, draw):
        *_, below = draw(Page(TWO_LINES), words=True).words
        [word] = draw(Page(TWO_LINES), words=True, region=(10, 70, 300, 150)).words
        assert word[:5] == ("below", *numpy.subtract(below[1:5], (10, 70, 10, 70)))

    def test_hebrew_reads_from_the_right(self, draw):
        first, second = draw(showing("שלום עולם"[::-1]), words=True).words
        assert (first.text, second.text) == ("שלום", "עולם")
        assert first.left > second.left

    def test_no_image_need_be_drawn(self, draw, render):
        page = draw(Page(TWO_LINES), words=True, format="none")
        assert (page.data, page.words) == (b"", draw(Page(TWO_LINES), words=True).words)
        arguments = write_pdf(Path("a.pdf"), Page(TWO_LINES)), "--words", "--format=none"
        assert render(*arguments).files == ["a/page-0001.json"]
        written = json.loads(Path("out/a/page-0001.json").read_bytes())
        assert written == [word._asdict() for word in page.words]
        assert render(*arguments).pages("skipped") == [1]
        assert render(*arguments, "--dpi=72").pages("done") == [1]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"region": (5, 5, 5, 9)}, "region"),
        ({"region": (0, 0, 9)}, "region"),
        ({"region": (0, 0, 9.5, 9)}, "region"),
        ({"box": "trim"}, "box"),
        ({"size": (None, None)}, "size"),
        ({"stretch": True}, "stretch"),
        ({"format": "none"}, "format"),
        ({"format": "jpeg", "color": "mono"}, "color"),
        ({"multipage": True, "format": "png"}, "multipage"),
        ({"variants": {"../a": {}}}, "variants"),
        ({"variants": {"a": {"pages": 1}}}, "pages"),
        ({"variants": {"a": {"dpi": -1}}}, "dpi"),
        ({"variants": {"a": {}, "A": {}}}, "variants"),
    ],
)
def test_a_bad_value_is_refused_at_the_call(renderer, options, named):
    with pytest.raises((TypeError, ValueError), match=named):
        renderer.render_files("a.pdf", "out", **options)
    assert not Path("out").exists()

"""What the images look like."""

import ctypes
import io
import zlib
from pathlib import Path

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from fastexec import pdf
from fastexec.pdf._tiff import lay_out
from fastexec.pdf._worker.encoding.png import encode_png
from fastexec.pdf._worker.encoding.strips import deflate
from fastexec.pdf._worker.encoding.tiff import encode_tiff
from fastexec.pdf._worker.pixels.raster import Canvas
from support.pdfs import (
    BLACK_TEXT,
    RED_SQUARE,
    SQUARE_ANNOTATION,
    Page,
    filled_field,
    numbered_pages,
    write_pdf,
)
from support.reference import largest_difference, load_image, reference_pages

CORPUS_PASSWORDS = {
    "password-libreoffice": "openpassword",
    "password-graph": "user",
    "password-small": "test_user",
}


@pytest.fixture
def draw(render):
    def draw(page, *options):
        assert render(write_pdf(Path("a.pdf"), page), *options).status == 0
        return load_image("out/a/page-0001.png")

    return draw


def assert_matches_reference(source, **options):
    count = 0
    for count, reference in enumerate(reference_pages(source, **options), 1):
        image = load_image(f"out/{source.stem}/page-{count:04}.png")
        assert largest_difference(image, reference) <= 2, f"{source.name}, page {count}"
    return count


def test_every_kind_of_page_matches_the_reference(render):
    source = write_pdf(
        Path("a.pdf"),
        Page(size=(612, 792)),
        Page(RED_SQUARE),
        Page(f"{RED_SQUARE} /Difference gs 0 1 1 rg 20 20 40 40 re f"),
        Page(f"/Half gs {RED_SQUARE} {BLACK_TEXT}"),
        Page(entries="/Rotate 90"),
        Page(entries="/CropBox [5 20 60 60]"),
        Page(entries=SQUARE_ANNOTATION),
        Page("", entries=filled_field("filled")),
        Page("", size=(0.1, 0.1)),
    )
    assert render(source, "--workers", "1").status == 0
    assert assert_matches_reference(source) == 9


@pytest.mark.parametrize("options", [[], ["--exact"]])
@pytest.mark.parametrize(("folder", "pages"), [("bench", 285), ("features", 46)])
def test_the_corpus_matches_the_reference(render, corpus, folder, pages, options):
    passwords = [f"--password={password}" for password in CORPUS_PASSWORDS.values()]
    # The reference ignores /UserUnit, clips away a drawing, and paints a lost image black.
    mended = ("userunit-poster", "annotations", "pdf20-layers-utf8")
    sources = [source for source in (corpus / folder).iterdir() if source.stem not in mended]
    outcome = render(*sources, *passwords, *options)
    assert (outcome.status, len(outcome.files)) == (0, pages)
    assert pages == sum(
        assert_matches_reference(source, password=CORPUS_PASSWORDS.get(source.stem))
        for source in sources
    )


@pytest.mark.parametrize(
    ("dpi", "size"), [("150", (1275, 1650)), ("72", (612, 792)), ("100.5", (854, 1106))]
)
def test_the_size_is_rounded_to_nearest_and_the_dpi_is_recorded(draw, dpi, size):
    image = draw(Page(size=(612, 792)), "--dpi", dpi)
    assert image.size == size
    assert image.info["dpi"] == pytest.approx((float(dpi),) * 2, abs=0.02)


def test_a_page_is_grey_unless_it_has_any_colour(draw):
    assert draw(Page()).mode == "L"
    assert draw(Page(f"{BLACK_TEXT} 1 1 0.99 rg 143 0 1 1 re f")).mode == "RGB"


def test_blend_modes_do_not_see_the_paper(draw):
    image = draw(Page(f"/Difference gs {RED_SQUARE}"), "--dpi", "72")
    assert (image.getpixel((20, 50)), image.getpixel((100, 10))) == ((255, 0, 0), (255, 255, 255))


def test_annotations_are_drawn(draw):
    assert draw(Page("", entries=SQUARE_ANNOTATION), "--dpi", "72").getpixel((25, 47)) == (
        0,
        0,
        255,
    )


def test_a_form_value_is_drawn_without_highlight_or_fringes(draw):
    image = draw(Page("", entries=filled_field("filled")))
    assert (image.mode, image.getextrema()) == ("L", (0, 255))


def test_draft_turns_anti_aliasing_off(draw):
    page = Page(f"{BLACK_TEXT} 80 5 m 140 20 l 100 60 l f")
    assert len(draw(page).getcolors()) > 50
    assert len(draw(page, "--draft").getcolors()) == 2


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(1, 700), st.integers(1, 200), st.booleans(), st.integers(0, 999))
def test_any_canvas_is_flattened_and_encoded_exactly(width, height, grey, seed):
    rgba = numpy.random.default_rng(seed).integers(0, 256, (height, width, 4), numpy.uint8)
    if grey:
        rgba[..., 1] = rgba[..., 2] = rgba[..., 0]
    alpha = rgba[..., 3:] / 255
    expected = numpy.round(rgba[..., :3] * alpha + 255 * (1 - alpha))
    canvas = Canvas()
    for encode in (encode_png, lambda *arguments: lay_out([encode_tiff(*arguments)])):
        canvas.reset(width, height, transparent=True)
        memory = (ctypes.c_uint8 * rgba.size).from_address(canvas.address)
        numpy.frombuffer(memory, numpy.uint8)[:] = rgba[..., [2, 1, 0, 3]].ravel()
        canvas.finish(flatten=True)
        data = b"".join(encode(canvas, 24 if canvas.has_color() else 8, 150))
        Image.open(io.BytesIO(data)).verify()
        assert (numpy.asarray(Image.open(io.BytesIO(data)).convert("RGB")) == expected).all()


def test_deflating_does_not_depend_on_where_its_memory_lies(draw):
    page = draw(numbered_pages(4)[-1]._replace(size=(1200, 1200)))
    data = memoryview(numpy.pad(page, [(0, 0), (1, 0)]).tobytes())
    ballast, streams = [], set()
    for _ in range(8000):  # about one address in 2,000 would change it
        streams.add(b"".join(deflate(iter([data]))))
        ballast.append(numpy.empty(70_000, numpy.uint8))
    assert list(map(zlib.decompress, streams)) == [data]


@pytest.mark.parametrize("color", ["gray", "rgb"])
def test_a_jpeg_with_blank_rows_left_out_is_the_one_that_pillow_would_write(renderer, color):
    source = write_pdf(Path("a.pdf"), Page(f"{RED_SQUARE} 0 400 40 9 re f", size=(300, 500)))
    pixels = renderer.submit_page(source, 1, color=color).result().to_pil()
    pixels.save("reference.jpg", quality=90)
    ours = renderer.submit_page(source, 1, color=color, format="jpeg").result()
    assert b"\xff\xd7" in ours.data
    assert ours.to_pil().tobytes() == load_image("reference.jpg").tobytes()


def test_nothing_of_one_page_is_left_on_the_next():
    pages = [Page("0 0 900 900 re f", size=(300, 300)), Page(RED_SQUARE), Page("", size=(400, 400))]
    pages += [Page(f"/Difference gs {RED_SQUARE}"), Page("", size=(350, 400))]
    source = write_pdf(Path("a.pdf"), *pages * 2)
    with pdf.Renderer(1) as renderer:
        for color in ("rgb", "rgba", "rgb"):
            drawn = [page.to_pil() for page in renderer.render_pages(source, color=color)]
            assert [len(image.getcolors()) for image in drawn[2::5] + drawn[4::5]] == [1] * 4
            assert drawn[:5] == drawn[5:]

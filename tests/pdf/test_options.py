"""What each option does to the picture, the file and the text."""

import io
from pathlib import Path

import numpy
import pytest
from PIL import Image

from support.pdfs import (
    BLACK_TEXT,
    JAPANESE_TEXT,
    RED_SQUARE,
    SQUARE_ANNOTATION,
    Page,
    filled_field,
    make_pdf,
    write_pdf,
)
from support.reference import largest_difference, load_image

FORMATS = {"png": "png", "jpeg": "jpg", "webp": "webp", "tiff": "tif", "ppm": "ppm"}


@pytest.fixture
def draw(renderer):
    return lambda page, **options: renderer.submit_page(make_pdf(page), 1, **options).result()


def is_blank(page):
    return numpy.asarray(page).min() == 255


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"size": "1024x1448"}, (1024, 512)),
        ({"size": (1000, 36)}, (72, 36)),
        ({"size": "100 X 100", "rotate": 90}, (50, 100)),
        ({"max_side": 100}, (100, 50)),
        ({"max_side": 1000}, (300, 150)),
        ({"max_side": 100, "size": "500x500"}, (100, 50)),
        ({"dpi": 0.001}, (1, 1)),
    ],
)
def test_sizes(draw, options, size):
    page = draw(Page(size=(144, 72)), **options)
    assert (page.width, page.height) == page.to_pil().size == size


def test_max_side_rescues_a_page_that_is_too_large(draw):
    assert draw(Page(size=(100, 16000)), max_side=1600).height == 1600


@pytest.mark.parametrize("degrees", [90, 180, 270, -90])
def test_rotation_is_clockwise_and_adds_to_the_pages_own(draw, degrees):
    page = Page(RED_SQUARE, entries="/Rotate 90 /CropBox [5 0 100 60]")
    turned = draw(page, rotate=degrees, dpi=72)
    assert (numpy.asarray(turned) == numpy.rot90(draw(page, dpi=72), -degrees // 90)).all()
    assert (turned.rotation, turned.box, turned.scale) == ((90 + degrees) % 360, (5, 0, 100, 60), 1)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("content", "mode"), [(BLACK_TEXT, "L"), (RED_SQUARE, "RGB")])
def test_each_format_holds_the_picture_and_the_dpi(renderer, draw, format, content, mode):
    renderer.render_files(write_pdf(Path("a.pdf"), Page(content)), "out", format=format, dpi=200)
    image = load_image(f"out/a/page-0001.{FORMATS[format]}")
    assert (image.format.lower(), image.mode) == (format, "RGB" if format == "webp" else mode)
    errors = numpy.asarray(image.convert("RGB"), int) - numpy.asarray(draw(Page(content), dpi=200))
    assert abs(errors).mean() <= (1 if format in ("jpeg", "webp") else 0)
    if format != "ppm":
        dpi = image.getexif()[282] if format == "webp" else image.info["dpi"][0]
        assert float(dpi) == pytest.approx(200, abs=0.02)


@pytest.mark.parametrize("format", ["jpeg", "webp"])
def test_quality_trades_size(draw, format):
    low, high = (draw(Page(), format=format, quality=quality).data for quality in (10, 100))
    assert len(low) < len(high)
    assert Image.open(io.BytesIO(low)).format.lower() == format


def test_webp_refuses_what_it_cannot_hold(renderer):
    source = write_pdf(Path("a.pdf"), Page(size=(10, 9000)))
    [failure] = renderer.render_files(source, "out", format="webp").failures
    assert failure.error_type == "PageTooLarge"
    assert "16,383" in failure.error


def test_grey_is_the_luma_of_the_colour_picture(draw):
    page = Page(f"{RED_SQUARE} 0 0.5 1 rg {BLACK_TEXT}")
    luma = draw(page).to_pil().convert("L").convert("RGB")
    assert largest_difference(draw(page, color="gray").to_pil(), luma) <= 1


@pytest.mark.parametrize("format", [None, "png", "tiff", "webp"])
def test_rgba_has_no_paper(draw, format):
    pixels = numpy.asarray(
        draw(Page(f"/Half gs {RED_SQUARE}"), color="rgba", format=format, dpi=72)
    )
    assert pixels[5, 100, 3] == 0
    assert pixels[50, 20].tolist() == pytest.approx([255, 0, 0, 127], abs=3)


def test_annotations_and_forms_are_left_out_separately(draw):
    annotated, filled = Page("", entries=SQUARE_ANNOTATION), Page("", entries=filled_field("x"))
    assert is_blank(draw(annotated, annotations=False))
    assert not is_blank(draw(annotated, forms=False))
    assert is_blank(draw(filled, forms=False))
    assert not is_blank(draw(filled, annotations=False))


def test_a_form_with_appearances_of_its_own_can_be_left_out(renderer, corpus):
    path = corpus / "features" / "form-filled-text-checkbox.pdf"
    ink = [
        (255 - numpy.asarray(renderer.submit_page(path, 1, forms=forms).result())).sum()
        for forms in (True, False, True)
    ]
    assert ink[0] == ink[2] > ink[1]


def test_text_is_written_beside_the_image(render):
    lines = "BT /Helvetica 9 Tf 5 60 Td (first hy-) Tj 0 -11 Td (phen) Tj 0 -11 Td (last) Tj ET"
    outcome = render(write_pdf(Path("a.pdf"), Page(lines), Page(JAPANESE_TEXT), Page("")), "--text")
    assert len(outcome.files) == 6
    texts = [Path(f"out/a/page-000{number}.txt").read_bytes().decode() for number in (1, 2, 3)]
    assert texts == ["first hy-\nphen\nlast", "日本", ""]


def test_a_full_xfa_form_is_flagged(render):
    catalog = "/NeedsRendering true /AcroForm << /Fields [] /XFA [] >>"
    outcome = render(write_pdf(Path("a.pdf"), catalog=catalog))
    assert "warning: a.pdf, page 1: the document is an XFA form" in outcome.messages


@pytest.mark.parametrize(
    ("options", "error", "complaint"),
    [
        ({"dpi": -1}, ValueError, "dpi: -1 is not a number above 0"),
        ({"max_side": 1.5}, TypeError, "max_side"),
        ({"draft": "no"}, TypeError, "True or False"),
        ({"pages": []}, ValueError, "no pages"),
        ({"pages": range(3)}, ValueError, "from 1"),
        ({"overwrite": True}, TypeError, "'overwrite' is not an option here"),
        ({"priority": 9}, ValueError, "Priority"),
    ],
)
def test_a_bad_option_is_refused_at_the_call(renderer, options, error, complaint):
    with pytest.raises(error, match=complaint):
        renderer.render_pages("a.pdf", **options)

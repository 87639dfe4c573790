"""fastexec.pdf2image. The expected sizes, modes and names are those of pdf2image 1.17."""

import inspect
import io
import os
import pickle
import re
import time
from pathlib import Path

import pikepdf
import pytest

from fastexec import pdf2image
from fastexec.pdf2image import (
    convert_from_bytes,
    convert_from_path,
    pdfinfo_from_bytes,
    pdfinfo_from_path,
)
from fastexec.pdf2image.exceptions import (
    PDFPageCountError,
    PDFPopplerTimeoutError,
    PDFSyntaxError,
)
from support.pdfs import (
    RED_SQUARE,
    SQUARE_ANNOTATION,
    Page,
    filled_field,
    make_pdf,
    slow_page,
    write_pdf,
)

SQUARE = make_pdf(Page(RED_SQUARE))
LETTER = Page(RED_SQUARE, (612, 792))
TWELVE = make_pdf(*(Page("", (number, 10)) for number in range(1, 13)))
"""At 72 dpi, each page is as wide as its number."""


def sizes(data, **options):
    return [image.size for image in convert_from_bytes(data, **options)]


def names(**options):
    paths = convert_from_bytes(TWELVE, output_folder=".", paths_only=True, **options)
    assert sorted(paths) == sorted(f"./{name}" for name in os.listdir())
    return [path.removeprefix("./") for path in paths]


def test_the_defaults():
    [image] = convert_from_path(write_pdf(Path("-a b%d.pdf"), LETTER))
    assert (image.size, image.mode, image.format, image.filename) == (
        (1700, 2200),
        "RGB",
        "PPM",
        "",
    )
    assert (image.getpixel((70, 2130)), image.getpixel((0, 0))) == ((255, 0, 0), (255, 255, 255))


@pytest.mark.parametrize(
    "use",
    [
        lambda image: image,
        lambda image: image.copy(),
        lambda image: image.crop((0, 0, 50, 50)),
        lambda image: pickle.loads(pickle.dumps(image)),
    ],
)
def test_a_page_without_colour_is_rgb_too(use):
    [image] = convert_from_bytes(make_pdf(Page("0.2 g 0 62 10 10 re f")), 72)
    assert (image.mode, image.format, image.size) == ("RGB", "PPM", (144, 72))
    used = use(image)
    used.putpixel((1, 0), (1, 2, 3))
    assert [used.getpixel((x, 0)) for x in (0, 1, 10)] == [(51, 51, 51), (1, 2, 3), (255, 255, 255)]


def test_paths_and_bytes_take_the_same_parameters():
    for pair in (convert_from_path, convert_from_bytes), (pdfinfo_from_path, pdfinfo_from_bytes):
        one, other = ([*inspect.signature(each).parameters.values()][1:] for each in pair)
        assert one == other


def test_every_public_name_has_a_docstring():
    for module in pdf2image, pdf2image.exceptions:
        assert [name for name in module.__all__ if not getattr(module, name).__doc__] == []


@pytest.mark.parametrize(
    ("options", "kind", "mode", "extension"),
    [
        ({"fmt": "unheard"}, "PPM", "RGB", "ppm"),
        ({"fmt": ".JPG"}, "JPEG", "RGB", "jpg"),
        ({"fmt": "jpeg", "transparent": True}, "JPEG", "RGB", "jpg"),
        ({"fmt": "png"}, "PNG", "RGB", "png"),
        ({"fmt": "png", "transparent": True}, "PNG", "RGBA", "png"),
        ({"fmt": "tif", "transparent": True}, "TIFF", "RGBA", "tif"),
        ({"grayscale": True}, "PPM", "L", "pgm"),
        ({"fmt": "tiff", "grayscale": True}, "TIFF", "L", "tif"),
        ({"fmt": "png", "grayscale": True}, "PNG", "RGB", "png"),
        ({"fmt": "jpg", "grayscale": True}, "JPEG", "RGB", "jpg"),
        ({"use_pdftocairo": True, "poppler_path": "nowhere"}, "PPM", "RGB", "ppm"),
    ],
)
@pytest.mark.parametrize("folder", [None, Path()])
def test_formats_and_modes(options, kind, mode, extension, folder):
    [image] = convert_from_bytes(SQUARE, 72, folder, output_file="a", **options)
    with image:
        assert (image.format, image.mode) == (kind, mode)
        assert image.filename == (f"./a0001-1.{extension}" if folder else "")
        ink = (77, 77, 77) if "grayscale" in options else (255, 0, 0)
        assert image.convert("RGB").getpixel((25, 47)) == pytest.approx(ink, abs=3)
        assert image.convert("RGBA").getpixel((100, 5))[3] == (0 if mode == "RGBA" else 255)


@pytest.mark.parametrize(
    ("jpegopt", "step", "is_progressive"),
    [
        (None, 8, False),
        ({"quality": 100, "progressive": False}, 1, False),
        ({"quality": "50", "progressive": "y", "optimize": True}, 16, True),
    ],
)
def test_jpegopt(jpegopt, step, is_progressive):
    [image] = convert_from_bytes(SQUARE, fmt="jpeg", jpegopt=jpegopt)
    assert (image.quantization[0][0], "progressive" in image.info) == (step, is_progressive)


@pytest.mark.parametrize(
    ("size", "upright", "sideways"),
    [
        (400, (310, 400), (400, 310)),
        ((400.5,), (310, 400), (400, 310)),
        ((400, 300), (400, 300), (300, 400)),
        ((400, None), (400, 518), (518, 400)),
        ((-1, 400), (310, 400), (400, 310)),
        ((None, None), (85, 110), (110, 85)),
    ],
)
def test_size(size, upright, sideways):
    turned = LETTER._replace(entries="/Rotate 90")
    data = make_pdf(LETTER, turned, turned, LETTER)
    assert sizes(data, size=size, dpi=10) == [upright, sideways, sideways, upright]


@pytest.mark.parametrize("size", ["400", [400, 300], (1, 2, 3)])
def test_a_bad_size(size):
    with pytest.raises(ValueError, match="size must be"):
        convert_from_bytes(SQUARE, size=size)


def test_the_page_is_the_media_box_rounded_up():
    data = make_pdf(Page("", (100.2, 50.2), "/CropBox [10 10 40.2 30]"))
    assert sizes(data, dpi=72) == [(101, 51)]
    assert sizes(data, dpi=72, use_cropbox=True) == [(31, 20)]


@pytest.mark.parametrize(
    ("first", "last", "numbers"),
    [(11, None, [11, 12]), (-1, 2, [1, 2]), (12, 99, [12]), (5, 4, []), (13, None, []), (1, 0, [])],
)
def test_ranges(first, last, numbers):
    options = {"first_page": first, "last_page": last, "dpi": 72}
    assert sizes(TWELVE, **options) == [(number, 10) for number in numbers]
    assert names(output_file="", **options) == [f"0001-{number:02}.ppm" for number in numbers]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"output_file": "{a}", "thread_count": 0}, ["{a}0001-08", "{a}0001-09", "{a}0001-10"]),
        ({"output_file": "a", "thread_count": 2}, ["a0001-08", "a0001-09", "a0002-10"]),
        ({"output_file": iter("zyx"), "thread_count": 9}, ["z-08", "y-09", "x-10"]),
        ({"output_file": "a", "thread_count": 2, "single_file": True}, ["a"]),
    ],
)
def test_file_names(options, expected):
    assert names(first_page=8, last_page=10, **options) == [f"{stem}.ppm" for stem in expected]


def test_the_default_name_is_random():
    assert re.fullmatch(r"[0-9a-f-]{36}-01\.ppm", *names(last_page=1))


def test_paths_only_needs_a_folder_that_exists():
    assert sizes(SQUARE, paths_only=True) == [(400, 200)]
    with pytest.raises(FileNotFoundError):
        convert_from_bytes(SQUARE, output_folder="missing", paths_only=True)


@pytest.mark.parametrize("entries", [SQUARE_ANNOTATION, filled_field("Text")])
def test_hide_annotations(entries):
    data = make_pdf(Page("", entries=entries))
    for hide in False, True:
        [image] = convert_from_bytes(data, grayscale=True, hide_annotations=hide)
        assert (image.getextrema() == (255, 255)) == hide


def test_passwords():
    data = make_pdf(Page(), password="user")
    assert sizes(data, userpw="user") == sizes(data, userpw="x", ownerpw="owner") == [(400, 200)]
    assert pdfinfo_from_bytes(data, "user")["Encrypted"] == "yes"
    with pytest.raises(PDFPageCountError, match="password"):
        convert_from_bytes(data, userpw="wrong")


@pytest.mark.parametrize("call", [convert_from_path, pdfinfo_from_path])
@pytest.mark.parametrize("name", ["missing.pdf", "empty.pdf", "text.pdf", ""])
def test_a_document_that_cannot_be_opened(call, name):
    Path("empty.pdf").touch()
    Path("text.pdf").write_text("no PDF")
    with pytest.raises(PDFPageCountError, match="Unable to get page count"):
        call(name)


def test_damage():
    broken = (
        "/Width 9 /Height 9 /BitsPerComponent 8 /ColorSpace /DeviceGray /Filter /DCTDecode",
        "x",
    )
    data = make_pdf(Page(RED_SQUARE + " /Im0 Do", images=(broken,)))
    assert sizes(data) == sizes(SQUARE, strict=True) == [(400, 200)]
    with pytest.raises(PDFSyntaxError, match="page 1"):
        convert_from_bytes(data, strict=True)
    with pytest.raises(PDFSyntaxError, match="page 2"):
        convert_from_bytes(make_pdf(Page(), Page("/Im0 Do", images=(broken,))))


def test_timeouts():
    with pytest.raises(PDFPopplerTimeoutError):
        convert_from_bytes(make_pdf(slow_page()), dpi=72, timeout=0.3)
    with pytest.raises(PDFPopplerTimeoutError):
        pdfinfo_from_bytes(SQUARE, timeout=1e-5)
    assert sizes(SQUARE, timeout=60) == [(400, 200)]


@pytest.fixture
def in_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("in_utc")
def test_pdfinfo():
    date = "D:20240105013000+02'00'"
    with pikepdf.open(io.BytesIO(make_pdf(LETTER, Page()))) as document:
        document.docinfo.Title, document.docinfo.CreationDate = "Été: 1", date
        document.save("a.pdf")
    assert pdfinfo_from_path(Path("a.pdf")) == {
        "Title": "Été: 1",
        "CreationDate": "Thu Jan  4 23:30:00 2024 UTC",
        "Custom Metadata": "no",
        "Pages": 2,
        "Encrypted": "no",
        "Page size": "612 x 792 pts (letter)",
        "Page rot": "0",
        "File size": f"{os.path.getsize('a.pdf')} bytes",
        "PDF version": "1.7",
    }
    assert pdfinfo_from_path("a.pdf", rawdates=True)["CreationDate"] == date


def test_pdfinfo_of_a_range():
    data = make_pdf(LETTER, Page("", (595.276, 841.89), "/Rotate 270"), Page())
    facts = pdfinfo_from_bytes(data, first_page=2, last_page=9)
    assert {key: value for key, value in facts.items() if key.startswith("Page ")} == {
        "Page    2 size": "595.276 x 841.89 pts (A4)",
        "Page    2 rot": "270",
        "Page    3 size": "144 x 72 pts",
        "Page    3 rot": "0",
    }
    with pytest.raises(PDFPageCountError):
        pdfinfo_from_bytes(data, first_page=4)

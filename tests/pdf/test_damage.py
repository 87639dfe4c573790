"""Damage is never a clean success, and mere untidiness is never a warning."""

import base64
import io
import random
import struct
import zlib

import pytest
from PIL import Image

from fastexec import pdf
from support.pdfs import HELVETICA, one_page, showing
from support.pictures import SQUARE, SQUARE_BOX, color_at, draw, ink_box

SAMPLES = random.Random(0).randbytes(64 * 64)
JUNK = b"junk" * 99
GRAY = "/Subtype /Image /Width 64 /Height 64 /ColorSpace /DeviceGray"
PLACED = "q 64 0 0 64 200 20 cm /Picture Do Q"


def encoded(format):
    Image.frombytes("L", (64, 64), SAMPLES).save(file := io.BytesIO(), format)
    return file.getvalue()


def jbig2():
    """A black page, and a region on it that is coded as a fax of white rows."""
    page = struct.pack(">4IBH", 64, 64, 0, 0, 4, 0)
    region = struct.pack(">4IBB", 64, 32, 0, 0, 0, 1) + b"\xff" * 40
    return b"".join(
        struct.pack(">I3BI", number, kind, 0, 1, len(data)) + data
        for number, (kind, data) in enumerate([(48, page), (38, region)])
    )


WHOLE = {
    "FlateDecode": zlib.compress(SAMPLES),
    "DCTDecode": encoded("jpeg"),
    "JPXDecode": encoded("jpeg2000"),
    "JBIG2Decode": jbig2(),
}
each_codec = pytest.mark.parametrize("codec", WHOLE)


def image(codec, data, entries=""):
    bits = 1 if codec == "JBIG2Decode" else 8
    return f"{GRAY} /BitsPerComponent {bits} /Filter /{codec} {entries}", data


def with_image(picture, content=f"{SQUARE} {PLACED}", **more):
    return one_page(content, "/XObject << /Picture @picture >>", picture=picture, **more)


@each_codec
@pytest.mark.parametrize("padding", [b"", b"\r\n", b"\0\0"], ids=repr)
def test_a_whole_image_gives_no_warning(renderer, codec, padding):
    page = draw(renderer, with_image(image(codec, WHOLE[codec] + padding), PLACED))
    assert (ink_box(page), page.warnings) == ((200, 20, 264, 84), ())


@pytest.mark.parametrize(
    "picture",
    [
        image("FlateDecode", WHOLE["FlateDecode"][:-4]),
        image("FlateDecode", zlib.compress(SAMPLES + b"more")),
        image("DCTDecode", WHOLE["DCTDecode"] + JUNK),
        (
            f"{GRAY} /BitsPerComponent 8 /Filter [/ASCII85Decode /DCTDecode]",
            base64.a85encode(WHOLE["DCTDecode"]) + b"~>",
        ),
        (f"{GRAY} /BitsPerComponent 8", SAMPLES),
    ],
    ids=["no-checksum", "too-long", "junk-after", "two-filters", "no-filter"],
)
def test_nor_does_an_untidy_one(renderer, picture):
    assert draw(renderer, with_image(picture)).warnings == ()


@each_codec
def test_a_page_whose_only_image_is_lost_fails(renderer, codec):
    with pytest.raises(pdf.InvalidDocument, match="the image Picture"):
        draw(renderer, with_image(image(codec, JUNK), PLACED))


@each_codec
@pytest.mark.parametrize("is_cut", [False, True])
def test_a_page_with_more_on_it_names_the_loss(renderer, codec, is_cut):
    data = WHOLE[codec][: len(WHOLE[codec]) * 2 // 3] if is_cut else JUNK
    page = draw(renderer, with_image(image(codec, data)))
    assert page.warnings == (
        f"the image Picture {'is cut short' if is_cut else 'cannot be decoded'}",
    )
    assert color_at(page, 40, 50) == [0, 0, 0]


@pytest.mark.parametrize("key", ["SMask", "Mask"])
def test_a_damaged_mask_is_named(renderer, key):
    picture = image("FlateDecode", WHOLE["FlateDecode"], f"/{key} @mask")
    page = draw(renderer, with_image(picture, mask=image("FlateDecode", JUNK)))
    assert page.warnings == ("the image Picture has a mask that cannot be decoded",)


@pytest.mark.parametrize(
    "content", [SQUARE, f"{SQUARE} % /Missing Do", f"{SQUARE} (/Missing Do) pop"]
)
def test_what_is_not_drawn_does_not_count(renderer, content):
    assert draw(renderer, with_image(image("FlateDecode", JUNK), content)).warnings == ()


@pytest.mark.parametrize(
    ("use", "what"), [("/Gone Do", "image or drawing"), ("BT /Gone 9 Tf (a) Tj ET", "font")]
)
def test_a_missing_resource_is_named(renderer, use, what):
    page = draw(renderer, one_page(f"{SQUARE} {use}", HELVETICA))
    assert page.warnings == (f"the {what} Gone is missing from the file",)


class TestContent:
    LOST = "/Subtype /Form /BBox [0 0 300 100] /Filter /FlateDecode", JUNK

    @pytest.mark.parametrize(
        "data", [JUNK, b"ab" + zlib.compress(SQUARE.encode())[2:]], ids=["junk", "header"]
    )
    def test_a_page_with_nothing_left_fails(self, renderer, data):
        with pytest.raises(pdf.InvalidDocument, match="content cannot be decoded"):
            draw(renderer, one_page(("/Filter /FlateDecode", data)))

    def test_what_comes_before_the_fault_is_still_mended(self, renderer):
        content = b"BT /F 24 Tf 20 40 Td <0021> Tj ET" + b" " * 40
        stored = b"x\x9c\0" + struct.pack("<Hh", len(content), ~len(content)) + content
        lost = "/Filter /FlateDecode", (stored + b"\xff" * 9).decode("latin-1")
        page = draw(renderer, showing("\u0416", entries="/Contents @lost", lost=lost))
        assert page.data == draw(renderer, showing("\u0416")).data
        assert page.warnings == ("part of the page's content cannot be decoded",)

    @pytest.mark.parametrize(
        ("data", "loss"),
        [
            (
                one_page(SQUARE, entries="/Contents [@content @lost]", lost=LOST),
                "cannot be decoded",
            ),
            (
                one_page(f"{SQUARE} /X Do", "/XObject << /X @lost >>", lost=LOST),
                "cannot be decoded",
            ),
            (one_page(SQUARE, entries="/Contents [@content 99 0 R]"), "is missing from the file"),
            (
                one_page(
                    (
                        "/Filter /FlateDecode",
                        zlib.compress(f"{SQUARE} % {SAMPLES.hex()}".encode())[:-99],
                    )
                ),
                "is cut short",
            ),
        ],
        ids=["part", "form", "missing", "cut"],
    )
    def test_what_is_left_is_drawn_with_a_warning(self, renderer, data, loss):
        page = draw(renderer, data)
        assert (ink_box(page), page.warnings) == (
            SQUARE_BOX,
            (f"part of the page's content {loss}",),
        )

    @pytest.mark.parametrize(
        "content", ["", ("/Filter /FlateDecode", b""), ("/Filter /FlateDecode", zlib.compress(b""))]
    )
    def test_an_empty_page_is_not_damaged(self, renderer, content):
        assert draw(renderer, one_page(content)).warnings == ()

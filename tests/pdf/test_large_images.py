"""Images that we scale ourselves look as PDFium would draw them, and the rest are left to it."""

import ctypes
import io
import random
import zlib
from pathlib import Path

import numpy
import pikepdf
import pypdfium2
import pytest
from PIL import Image

import fastexec
from fastexec.pdf._options import options_in_memory
from fastexec.pdf._storage.sources import source_of
from fastexec.pdf._worker.drawing.cache import DocumentCache
from fastexec.pdf._worker.images import painter, self_check
from fastexec.pdf._worker.images.decoding import read_gray
from fastexec.pdf._worker.images.painter import ImagePainter
from fastexec.pdf._worker.pixels.raster import Axis, Canvas, Samples, scale
from support.pdfs import BLACK_TEXT, RED_SQUARE, SQUARE_ANNOTATION, Page, make_pdf, write_pdf
from support.processes import run_script
from support.reference import largest_difference

WIDTH, HEIGHT = 1204, 602  # 602 dpi on the default page, and not whole JPEG blocks
SPACES = {"1": "/DeviceGray", "L": "/DeviceGray", "RGB": "/DeviceRGB", "CMYK": "/DeviceCMYK"}
FULL_PAGE = "q 144 0 0 72 0 0 cm /Im0 Do Q"
INVERT = "<< /FunctionType 2 /Domain [0 1] /C0 [1] /C1 [0] /N 1 >>"
HIDDEN_LAYER = "<< /Type /OCG /Name (hidden) /Usage << /View << /ViewState /OFF >> >> >>"


def picture(mode, size=(WIDTH, HEIGHT)):
    """Blocks with hard edges, so that a shift of a fraction of a pixel shows."""
    blocks = numpy.random.default_rng(0).integers(0, 256, (23, 37, 3), numpy.uint8)
    return Image.fromarray(blocks).resize(size, Image.NEAREST).convert(mode, dither=Image.NONE)


def _entries(image, filter, more):
    return (
        f"/Width {image.width} /Height {image.height} /ColorSpace {SPACES[image.mode]} "
        f"/BitsPerComponent {1 if image.mode == '1' else 8} /Filter /{filter} {more}"
    )


def lossless(image, more=""):
    return _entries(image, "FlateDecode", more), zlib.compress(image.tobytes(), 1)


def jpeg(image, more="", **options):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90, **options)
    return _entries(image, "DCTDecode", more), file.getvalue()


COLOR, JPEG = lossless(picture("RGB")), jpeg(picture("RGB"))


@pytest.fixture(scope="module")
def documents():
    cache = DocumentCache()
    yield cache
    # Other tests use PDFium in this process too, and expect it without our font mapper.
    pypdfium2.raw.FPDF_DestroyLibrary()
    pypdfium2.raw.FPDF_InitLibrary()


@pytest.fixture
def compare(documents, monkeypatch):
    """Draws in this process. Gives our image, PDFium's, and how many images we scaled."""
    pastes = []
    paint = ImagePainter.paint
    monkeypatch.setattr(
        ImagePainter,
        "paint",
        lambda *args, **more: pastes.append(paint(*args, **more)) or pastes[-1],
    )

    def draw(data, **given):
        options, canvas = options_in_memory(given), Canvas()
        document, _ = documents.open(source_of(data), options)
        drawing = document.draw(1, options, canvas, fastexec.current_token())
        pixels = memoryview(bytearray(canvas.width * canvas.height * 4))
        canvas.take_rows(0, canvas.height, 32, pixels)
        image = Image.frombytes("RGBA", (canvas.width, canvas.height), bytes(pixels))
        image.info["text"] = drawing.text
        return image

    def compare(page, **options):
        pastes.clear()
        data = page if isinstance(page, bytes) else make_pdf(page)
        reference = draw(data, exact=True, **options)
        assert pastes == []
        image = draw(data, **options)
        assert image.info == reference.info
        assert (
            largest_difference(image.getchannel("A"), reference.getchannel("A").convert("RGB")) <= 2
        )
        return image, reference.convert("RGB"), sum(pastes)

    return compare


@pytest.mark.parametrize("dpi", [101, 150, 451, 602, 1000])
@pytest.mark.parametrize(
    "image",
    [
        *(lossless(picture(mode)) for mode in SPACES),
        lossless(picture("1"), "/Decode [1 0]"),
        lossless(
            picture("L"),
            "/ColorSpace [/Indexed /DeviceRGB 255 <" + "ff8000" * 99 + "0040ff" * 157 + ">]",
        ),
        *(jpeg(picture(mode)) for mode in ("L", "RGB", "CMYK")),
        jpeg(picture("RGB"), progressive=True),
        jpeg(picture("RGB"), "/Decode [1 0 0 1 0 1]"),
        jpeg(picture("RGB"), "/Decode [0 1]"),
        jpeg(picture("RGB"), "/DecodeParms << /ColorTransform 0 >>"),
        jpeg(picture("RGB"), "/ColorSpace [/CalRGB << /WhitePoint [0.95 1 1.09] >>]"),
        jpeg(picture("RGB"), keep_rgb=True),
    ],
    ids=lambda image: image[0].partition("/ColorSpace")[2][:99],
)
def test_every_kind_of_image_comes_out_within_two_levels(compare, image, dpi):
    ours, reference, scaled = compare(Page(FULL_PAGE, images=[image]), dpi=dpi)
    assert scaled == 1
    assert largest_difference(ours, reference) <= 2


@pytest.mark.parametrize("seed", range(150))
def test_an_image_lands_on_the_same_pixels_however_it_is_turned_and_cut(compare, seed):
    chance = random.Random(seed)

    def number(low, high):
        return round(chance.uniform(low, high), chance.choice([0, 2]))

    width, height = number(100, 200), number(100, 200)
    left, right, bottom, top = chance.choice(
        [(0, width, 0, height), (number(-9, 30), number(70, 220), number(-9, 30), number(70, 220))]
    )
    (x0, x1), (y0, y1) = chance.sample([left, right], 2), chance.sample([bottom, top], 2)
    turn = chance.choice(["{0:.2f} 0 0 {1:.2f}", "0 {1:.2f} {0:.2f} 0"])
    clip = chance.choice(["", f"{number(0, 50)} {number(0, 50)} 60.3 70 re W n"])
    page = Page(
        f"{clip} {turn.format(x1 - x0, y1 - y0)} {x0} {y0} cm /Im0 Do",
        (width, height),
        f"/Rotate {chance.randrange(0, 360, 90)} "
        + chance.choice(["", "/CropBox [3.3 7 90 95.1]"]),
        images=[COLOR],
    )
    options = {"dpi": chance.choice([150, 170, 200]), "rotate": chance.randrange(0, 360, 90)}
    ours, reference, scaled = compare(page, **options)
    assert scaled == 1
    assert largest_difference(ours, reference) <= 2


@pytest.mark.parametrize("color", ["rgb", "rgba"])
@pytest.mark.parametrize("blend", ["", "/Half gs", "/Difference gs"])
def test_what_lies_under_between_and_over_images_keeps_its_order(compare, color, blend):
    first, second = "q 60 0 0 40 20 20 cm /Im0 Do Q", "q 60 0 0 40 30 5 cm /Im0 Do Q"
    content = f"{RED_SQUARE} {first} q {blend} {BLACK_TEXT} Q {second} {blend} 50 0 9 72 re f"
    page = Page(content, entries=SQUARE_ANNOTATION.replace("/F 4", "/F 4 /CA 0.5"), images=[COLOR])
    ours, reference, scaled = compare(page, color=color, text=True)
    assert (scaled, ours.info["text"].strip()) == (2, "Page")
    assert largest_difference(ours, reference) <= 2


def fax(image, more="", parameters=""):
    image.save(file := io.BytesIO(), "TIFF", compression="group4", strip_size=1 << 30)
    with Image.open(file) as tiff:
        [start], [size] = tiff.tag_v2[273], tiff.tag_v2[279]
    more += f" /DecodeParms << /K -1 /Columns {image.width} {parameters} >>"
    return _entries(image, "CCITTFaxDecode", more), file.getvalue()[start : start + size]


SOFT = lossless(picture("L", (300, 333)).rotate(180))
SECOND = FULL_PAGE.replace("Im0", "Im1")
ALSO_PLAIN = {
    "fax": Page(FULL_PAGE, images=[fax(picture("1"))]),
    "fax with black as 1": Page(FULL_PAGE, images=[fax(picture("1"), "", "/BlackIs1 true")]),
    "fax stencil": Page(f"0 0 1 rg {FULL_PAGE}", images=[fax(picture("1"), "/ImageMask true")]),
    "stencil": Page(f"1 0 0 rg {FULL_PAGE}", images=[lossless(picture("1"), "/ImageMask true")]),
    "inverted stencil": Page(
        FULL_PAGE, images=[lossless(picture("1"), "/ImageMask true /Decode [1 0]")]
    ),
    "soft mask": Page(
        f"{RED_SQUARE} {SECOND}", images=[SOFT, lossless(picture("RGB"), "/SMask {0}")]
    ),
    "JPEG mask": Page(SECOND, images=[jpeg(picture("L")), jpeg(picture("RGB"), "/SMask {0}")]),
    "in a form": Page(f"{RED_SQUARE} {FULL_PAGE} {BLACK_TEXT}", images=[COLOR], in_form=True),
    "blocky": Page(FULL_PAGE, images=[lossless(picture("RGB", (30, 18)))]),
    "interpolated": Page(
        FULL_PAGE, images=[lossless(picture("RGB", (30, 18)), "/Interpolate true")]
    ),
}


@pytest.mark.parametrize("options", [{}, {"rotate": 270}, {"draft": True}, {"color": "rgba"}])
@pytest.mark.parametrize("name", ALSO_PLAIN)
def test_so_do_masks_stencils_forms_and_enlargements(compare, name, options):
    ours, reference, scaled = compare(ALSO_PLAIN[name], **options)
    assert scaled == 1
    all_but_clear = ours.getchannel("A").point(lambda alpha: 255 * (alpha <= 2))
    ours.paste(reference, mask=all_but_clear)  # the colour of such a pixel does not show
    assert largest_difference(ours, reference) <= 2


def test_pillows_libtiff_gives_us_packed_fax_bits():
    entries, data = fax(picture("1"))
    with pikepdf.open(io.BytesIO(make_pdf(Page(images=[(entries, data)])))) as document:
        assert read_gray(document.pages[0].Resources.XObject.Im0).width == WIDTH


def test_other_kinds_of_fax_come_as_packed_bits_from_pdfium(compare):
    picture("1").save(file := io.BytesIO(), "TIFF", compression="tiff_ccitt", strip_size=1 << 30)
    with Image.open(file) as tiff:
        [start], [size] = tiff.tag_v2[273], tiff.tag_v2[279]
    parameters = f" /DecodeParms << /K 0 /Columns {WIDTH} /EncodedByteAlign true >>"
    image = _entries(picture("1"), "CCITTFaxDecode", parameters), file.getvalue()[start:][:size]
    ours, reference, scaled = compare(Page(FULL_PAGE, images=[image]))
    assert (scaled, largest_difference(ours, reference) <= 2) == (1, True)


def test_a_jpeg_that_shrinks_much_is_decoded_small_and_stays_within_40_db(compare):
    gradient = Image.radial_gradient("L").resize((WIDTH, HEIGHT))
    page = Page(FULL_PAGE, images=[jpeg(Image.merge("RGB", [gradient, picture("L"), gradient]))])
    ours, reference, scaled = compare(page, dpi=37)
    error = numpy.asarray(ours.convert("RGB"), float) - numpy.asarray(reference)
    assert (scaled, 0 < (error**2).mean() <= 255**2 / 10**4) == (1, True)


def test_a_repeated_image_is_kept_and_looks_the_same(documents, monkeypatch):
    decodings, decode = [], painter._decode
    monkeypatch.setattr(painter, "_decode", lambda *args: decodings.append(1) or decode(*args))
    options, canvas = options_in_memory({}), Canvas()
    document, _ = documents.open(source_of(make_pdf(Page(FULL_PAGE, images=[JPEG]))), options)
    pictures = set()
    for _ in range(4):
        document.draw(1, options, canvas, fastexec.current_token())
        pictures.add(ctypes.string_at(canvas.address, canvas.width * canvas.height * 4))
    assert (len(pictures), len(decodings)) == (1, 2)


def test_a_pdfium_that_places_images_otherwise_draws_them_all(compare, monkeypatch, request):
    shifted = lambda count, whole, visible: Axis(count, (whole[0] + 1, whole[1]), visible)  # noqa: E731
    monkeypatch.setattr(self_check, "Axis", shifted)
    self_check.is_pdfium_as_expected.cache_clear()
    request.addfinalizer(self_check.is_pdfium_as_expected.cache_clear)
    assert compare(Page(FULL_PAGE, images=[COLOR]))[2] == 0


def inline(entries, data):
    return f"144 0 0 72 0 0 cm BI {entries} ID {data.decode('latin-1')} EI"


COMPLICATED = {
    "matte": Page(
        FULL_PAGE.replace("Im0", "Im1"),
        images=[lossless(picture("L"), "/Matte [0 0 0]"), lossless(picture("RGB"), "/SMask {0}")],
    ),
    "colour key": Page(FULL_PAGE, images=[lossless(picture("L"), "/M#61sk [0 128]")]),
    "stencil by default": Page(
        f"1 0 0 rg {FULL_PAGE}",
        images=[
            (lossless(picture("1"))[0].replace("/ColorSpace", "/No"), lossless(picture("1"))[1])
        ],
    ),
    "hidden image": Page(FULL_PAGE, images=[lossless(picture("L"), f"/OC {HIDDEN_LAYER}")]),
    "hidden content": Page(
        f"/OC /Layer BDC {FULL_PAGE} EMC",
        images=[COLOR],
        resources=f"/Properties << /Layer {HIDDEN_LAYER} >>",
    ),
    "transfer function": Page(
        f"/G gs {FULL_PAGE}", images=[COLOR], states=f"/G << /TR {INVERT} >>"
    ),
    "default colour space": Page(
        FULL_PAGE,
        images=[COLOR],
        resources="/ColorSpace << /DefaultRGB [/Lab << /WhitePoint [0.95 1 1.09] >>] >>",
    ),
    "alpha": Page(f"/Half gs {FULL_PAGE}", images=[COLOR]),
    "blend mode": Page(f"{RED_SQUARE} /Difference gs {FULL_PAGE}", images=[COLOR]),
    "slanted clip": Page(f"0 0 m 144 0 l 100 72 l 9 72 l 0 0 l W n {FULL_PAGE}", images=[COLOR]),
    "text clip": Page(f"7 Tr {BLACK_TEXT} {FULL_PAGE}", images=[COLOR]),
    "skew": Page("140 2 0 70 0 0 cm /Im0 Do", images=[COLOR]),
    "inline": Page(inline(*lossless(picture("L"), "/Mask [0 128]"))),
    "wrong colour space": Page(
        f"{RED_SQUARE} {FULL_PAGE}", images=[jpeg(picture("L"), "/ColorSpace /DeviceRGB")]
    ),
    "wrong size": Page(FULL_PAGE, images=[jpeg(picture("RGB"), "/Width 1100")]),
    "whole JPEG blocks": Page(FULL_PAGE, images=[jpeg(picture("RGB", (1280, 640)))]),
    "whole JPEG blocks, cropped": Page(
        "500 0 0 250 0 0 cm /Im0 Do", images=[jpeg(picture("RGB", (1280, 640)))]
    ),
    "undecodable": Page(f"{RED_SQUARE} {FULL_PAGE}", images=[(JPEG[0], b"no JPEG")]),
    "cut short": Page(FULL_PAGE, images=[(JPEG[0], JPEG[1][:20_000])]),
}


@pytest.mark.parametrize("name", COMPLICATED)
def test_anything_else_is_left_to_pdfium(compare, name):
    ours, reference, scaled = compare(COMPLICATED[name])
    assert (largest_difference(ours, reference), scaled) == (0, 0)


def test_an_encrypted_image_is_plain_too(compare):
    data = make_pdf(Page(FULL_PAGE, images=[COLOR]), password="secret")
    ours, reference, scaled = compare(data, password=["wrong", "secret"])
    assert scaled == 1
    assert largest_difference(ours, reference) <= 2


def test_a_page_comes_out_the_same_whatever_was_drawn_before_it(renderer):
    pages = [Page(FULL_PAGE, images=[JPEG]), COMPLICATED["matte"]] * 3
    source = write_pdf(Path("a.pdf"), *pages)
    drawn = [bytes(page.data) for page in renderer.render_pages(source)]
    assert drawn == drawn[:2] * 3
    assert drawn[0] != renderer.submit_page(source, 1, exact=True).result().data


def test_a_late_page_comes_out_the_same_whether_or_not_it_is_drawn_first(documents):
    scan, blanks = Page(FULL_PAGE, images=[JPEG]), [Page("")] * 8000
    source = source_of(make_pdf(*blanks, scan, *blanks, scan))

    def draw(number):
        options, canvas = options_in_memory({}), Canvas()
        documents.open(source, options)[0].draw(number, options, canvas, fastexec.current_token())
        return ctypes.string_at(canvas.address, canvas.width * canvas.height * 4)

    assert len({draw(number) for number in (16002, 8001, 16002)}) == 1


def test_images_that_all_pages_share_are_not_all_loaded():
    unused = [(JPEG[0], bytes(2 << 20))] * 100
    write_pdf(Path("a.pdf"), Page(FULL_PAGE, images=[COLOR, *unused]))
    output = run_script("""
        from fastexec import pdf
        print(pdf.render_files("a.pdf", "out", memory_limit="120M"))
    """)
    assert output == "<Report: 1 rendered, 0 skipped, 0 failed>"


@pytest.mark.parametrize(("size", "visible"), [(99, 10), (100, 11)])
def test_scaling_refuses_to_overrun_either_bitmap(size, visible):
    canvas, axis = Canvas(), Axis(10, (0, 20), (0, visible))
    canvas.reset(10, 10, transparent=False)
    with pytest.raises(ValueError, match="image"):
        scale(Samples(bytes(size), "L", 10, 10), canvas, axis, axis, False)

"""The ways of decoding an image that are faster than PDFium's. Each gives None if it cannot."""

import contextlib
import io
import struct

from pikepdf import Dictionary, Stream
lazy from PIL.JpegImagePlugin import JpegImageFile

from fastexec.pdf._storage.sources import Contents
from fastexec.pdf._worker.drawing.pdfium import LoadedPdf
from fastexec.pdf._worker.pixels.raster import Samples
from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.objects import Obj
from fastexec.pdf._worker.reading.streams import filters_of, read_content
lazy from fastexec.pdf._worker.images import fax

_LOSSLESS = {"FlateDecode", "LZWDecode", "RunLengthDecode", "ASCII85Decode", "ASCIIHexDecode"}
_JPEG_LAYOUTS = {"DeviceGray": ("L", "L"), "DeviceRGB": ("RGB", "RGBX")}  # Pillow's mode, and ours
_SRGB_SIZE, _SRGB_NAME = 3144, b"sRGB IEC61966-2.1"  # by which PDFium knows that profile
_GROUP_4, _USUAL_FAX_WIDTH = 4, 1728
_TIFF_LONG = 4


def size_of(image: Obj) -> tuple[int, int]:
    return objects.integer(image, "/Width"), objects.integer(image, "/Height")


def is_stencil(image: Obj) -> bool:
    return image.get("/ImageMask") is True


def read_gray(image: Obj, data: bytes | bytearray | None = None) -> Samples | None:
    """A bilevel image as packed bits, or an 8-bit grey one. A stencil is white where it paints.

    `data` is its stream, if that has been decoded already.
    """
    filters, decode = filters_of(image), objects.numbers(image, "/Decode") or [0, 1]
    if not (is_stencil(image) or objects.name(image, "/ColorSpace") == "DeviceGray"):
        return None
    bits = 1 if is_stencil(image) else objects.integer(image, "/BitsPerComponent")
    is_inverted = (decode == [1, 0]) != is_stencil(image)
    if decode not in ([0, 1], [1, 0]) or bits not in (1, 8) or (bits == 8 and is_inverted):
        return None
    if filters == ["CCITTFaxDecode"] and bits == 1:
        parameters: Obj = [*objects.dictionaries(image, "/DecodeParms"), {}][0]
        if (data := _read_group_4(image, parameters)) is None:
            return _read_any_fax(image, parameters, "1;I" if is_inverted else "1")
        is_inverted ^= parameters.get("/BlackIs1") is not True  # in libtiff's bits, black is 1
    elif data is None and _LOSSLESS.issuperset(filters):
        data = read_content(image)[0]
    with contextlib.suppress(ValueError):  # it is cut short
        layout = "L" if bits == 8 else "1;I" if is_inverted else "1"
        return None if data is None else Samples(data, layout, *size_of(image))
    return None


def read_rgb(image: Obj, data: bytearray) -> Samples | None:
    """From its decoded stream, if that needs no conversion."""
    is_plain = objects.integer(image, "/BitsPerComponent") == 8 and "/Decode" not in image
    if is_plain and _device_space_of(image) == "DeviceRGB":
        with contextlib.suppress(ValueError):  # it is cut short
            return Samples(data, "RGB", *size_of(image))
    return None


def read_jpeg(image: Obj, reduction: int) -> Samples | None:
    """A grey or RGB JPEG, at a half, quarter or eighth of its size or at all of it."""
    layouts = _JPEG_LAYOUTS.get(_device_space_of(image))
    is_plain = objects.numbers(image, "/Decode") in ([], [0, 1], [0, 1] * 3)
    if filters_of(image) != ["DCTDecode"] or not layouts or not is_plain or _has_options(image):
        return None
    width, height = size_of(image)
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        picture = JpegImageFile(io.BytesIO(data := image.read_raw_bytes()))
        if (picture.mode, picture.size) != (layouts[0], (width, height)):
            return None
        picture.decodermaxblock = len(data)
        picture.draft(None, (max(width // reduction, 1), max(height // reduction, 1)))
        if picture.size == (-(-width // reduction), -(-height // reduction)):
            return Samples(picture.tobytes("raw", layouts[1]), layouts[1], *picture.size)
    return None


def _has_options(image: Obj) -> bool:
    return any("/ColorTransform" in each for each in objects.dictionaries(image, "/DecodeParms"))


def _device_space_of(image: Obj) -> str:
    name, *rest = objects.as_list(image.get("/ColorSpace")) or [None]
    if objects.as_name(name) == "ICCBased" and rest and isinstance(rest[0], Stream):
        profile = read_content(rest[0])[0]
        return "DeviceRGB" if len(profile) == _SRGB_SIZE and _SRGB_NAME in profile else ""
    return objects.as_name(name)


def _read_group_4(image: Obj, parameters: Obj) -> bytes | None:
    width, height = size_of(image)
    is_usual = (
        objects.number(parameters, "/K") < 0 and parameters.get("/EncodedByteAlign") is not True
    )
    if not is_usual or objects.integer(parameters, "/Columns", _USUAL_FAX_WIDTH) != width:
        return None
    data = image.read_raw_bytes()
    # Width, height, compression, colours, and where the one strip is, its rows and its size
    fields = {256: width, 257: height, 259: _GROUP_4, 262: 0, 273: 8, 278: height, 279: len(data)}
    entries = [struct.pack("<HHII", tag, _TIFF_LONG, 1, value) for tag, value in fields.items()]
    header = struct.pack("<2sHI", b"II", 42, 8 + len(data))
    parts = [header, data, struct.pack("<H", len(fields)), *entries, bytes(4)]
    return fax.read_only_strip(parts, (width + 7) // 8 * height)


def _read_any_fax(image: Obj, parameters: Obj, layout: str) -> Samples | None:
    """As a page's thumbnail, which is the one image that PDFium does not widen to 8 bits."""
    settings = Dictionary(
        {key: value for key, value in parameters.items() if type(value) in (int, bool)}
    )
    data = image.read_raw_bytes()
    document = (
        b"%%PDF-1.7\n1 0 obj <</Pages <</Kids [2 0 R] /Count 1>>>> endobj\n"
        b"2 0 obj <</Type /Page /Thumb 3 0 R>> endobj\n"
        b"3 0 obj <</Width %d /Height %d /ColorSpace /DeviceGray /BitsPerComponent 1"
        b" /Filter /CCITTFaxDecode /DecodeParms %s /Length %d>> stream\n%s\nendstream endobj\n"
        b"trailer <</Root 1 0 R>>"
    ) % (*size_of(image), settings.unparse(), len(data), data)
    with contextlib.closing(LoadedPdf(Contents(None, document), b"")) as loaded:
        bitmap = (page := loaded.load_page(1, False)) and page.thumbnail()
    if bitmap is None or bitmap.size != size_of(image) or bitmap.layout is not None:
        return None
    return Samples(bitmap, layout, *bitmap.size, bitmap.stride)

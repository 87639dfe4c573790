"""TIFF: strips deflated by ISA-L, which is many times faster than libtiff's zlib, or Group 4."""

import io

lazy from PIL import Image, TiffImagePlugin

from fastexec.pdf._tiff import LONG, RATIONAL, SHORT, TiffPage
from fastexec.pdf._worker.encoding.strips import deflate, rows_per_strip, strips
from fastexec.pdf._worker.pixels.raster import Canvas
lazy from fastexec.pdf._worker.images import fax

_GROUP_4, _DEFLATE, _INCH, _STRAIGHT_ALPHA = 4, 8, 2, 2
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2


def encode_tiff(canvas: Canvas, bits: int, dpi: float) -> TiffPage:
    """`bits` is for one pixel."""
    channels, resolution = max(bits // 8, 1), [min(round(dpi * 1000), 2**32 - 1), 1000]
    if bits == 1:  # fax software expects one strip, with white as 0
        compression, colors, rows = _GROUP_4, _WHITE_IS_ZERO, canvas.height
        compressed = [_group_4(canvas)]
    else:
        compression, colors = _DEFLATE, _BLACK_IS_ZERO if channels == 1 else _RGB
        rows = rows_per_strip(canvas, bits)
        compressed = [b"".join(deflate(iter([strip]))) for strip in strips(canvas, bits)]
    fields = [
        (256, LONG, [canvas.width]),
        (257, LONG, [canvas.height]),
        (258, SHORT, [min(bits, 8)] * channels),  # BitsPerSample
        (259, SHORT, [compression]),
        (262, SHORT, [colors]),
        (277, SHORT, [channels]),
        (278, LONG, [rows]),
        (282, RATIONAL, resolution),
        (283, RATIONAL, resolution),
        (296, SHORT, [_INCH]),
    ]
    if channels == 4:
        fields.append((338, SHORT, [_STRAIGHT_ALPHA]))
    return TiffPage(fields, compressed)


def _group_4(canvas: Canvas) -> bytes:
    bits = memoryview(bytearray((canvas.width + 7) // 8 * canvas.height))
    canvas.take_rows(0, canvas.height, 1, bits, inverted=True)
    if (strip := fax.encode_group_4(bits, canvas.width, canvas.height)) is not None:
        return strip
    # A Pillow that hides its libtiff does the same, after widening each bit to a byte.
    image = Image.frombytes("1", (canvas.width, canvas.height), bytes(bits))
    image.save(file := io.BytesIO(), "TIFF", compression="group4", strip_size=len(bits))
    tags = TiffImagePlugin.TiffImageFile(io.BytesIO(file.getvalue())).tag_v2
    return file.getvalue()[tags[273][0] :][: tags[279][0]]

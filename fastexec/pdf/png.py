"""Encoding a canvas as PNG: unfiltered rows, deflated by ISA-L."""

import struct
from collections.abc import Iterator

from isal import isal_zlib

from fastexec.pdf.raster import Canvas

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GRAY, _RGB = 0, 2
_LEVEL = 1
_STRIP_BYTES = 1 << 18  # so that packed rows are still in the cache when they are deflated
_METRES_PER_INCH = 0.0254


def encode_png(canvas: Canvas, dpi: float) -> Iterator[bytes]:
    """The file, piece by piece. A page with no colour is stored as grey, which loses nothing."""
    color = canvas.has_color()
    header = struct.pack(">IIBB3x", canvas.width, canvas.height, 8, _RGB if color else _GRAY)
    per_metre = min(round(dpi / _METRES_PER_INCH), 2**31 - 1)
    yield _SIGNATURE
    yield from _chunk(b"IHDR", header)
    yield from _chunk(b"pHYs", struct.pack(">IIB", per_metre, per_metre, 1))
    for deflated in _deflate_rows(canvas, color):
        if deflated:
            yield from _chunk(b"IDAT", deflated)
    yield from _chunk(b"IEND", b"")


def _deflate_rows(canvas: Canvas, color: bool) -> Iterator[bytes]:
    stride = 1 + canvas.width * (3 if color else 1)
    rows_per_strip = max(_STRIP_BYTES // stride, 1)
    strip = memoryview(bytearray(rows_per_strip * stride))
    deflater = isal_zlib.compressobj(_LEVEL)
    for first in range(0, canvas.height, rows_per_strip):
        count = min(rows_per_strip, canvas.height - first)
        canvas.pack_rows(first, count, color, strip)
        yield deflater.compress(strip[: count * stride])
    yield deflater.flush()


def _chunk(kind: bytes, data: bytes) -> tuple[bytes, ...]:
    checksum = isal_zlib.crc32(data, isal_zlib.crc32(kind))
    return struct.pack(">I4s", len(data), kind), data, struct.pack(">I", checksum)

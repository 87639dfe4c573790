"""PNG: unfiltered rows, deflated by ISA-L."""

import struct
from collections.abc import Iterator

from isal import isal_zlib

from fastexec.pdf._worker.encoding.strips import deflate, strips
from fastexec.pdf._worker.pixels.raster import Canvas

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOR_TYPES = {1: 0, 8: 0, 24: 2, 32: 6}  # by the bits of a pixel
_METRES_PER_INCH = 0.0254


def encode_png(canvas: Canvas, bits: int, dpi: float) -> Iterator[bytes]:
    header = struct.pack(">IIBB3x", canvas.width, canvas.height, min(bits, 8), _COLOR_TYPES[bits])
    per_metre = min(round(dpi / _METRES_PER_INCH), 2**31 - 1)
    yield _SIGNATURE
    yield from _chunk(b"IHDR", header)
    yield from _chunk(b"pHYs", struct.pack(">IIB", per_metre, per_metre, 1))
    for deflated in deflate(strips(canvas, bits, margin=1)):  # that byte names a row's filter
        yield from _chunk(b"IDAT", deflated)
    yield from _chunk(b"IEND", b"")


def _chunk(kind: bytes, data: bytes) -> tuple[bytes, ...]:
    checksum = isal_zlib.crc32(data, isal_zlib.crc32(kind))
    return struct.pack(">I4s", len(data), kind), data, struct.pack(">I", checksum)

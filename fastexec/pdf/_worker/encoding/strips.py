"""Deflating the canvas, in strips small enough to be still in the cache."""

import itertools
import struct
from collections.abc import Iterator

from isal import isal_zlib
from zlib_ng.zlib_ng import adler32  # several times as fast as ISA-L's

from fastexec.pdf._worker.pixels.raster import Canvas

_ZLIB_HEADER = b"\x78\x01"
_LEAD_BYTES = 8
_STRIP_BYTES = 1 << 18


def rows_per_strip(canvas: Canvas, bits: int) -> int:
    return max(_STRIP_BYTES // _row_size(canvas, bits), 1)


def strips(canvas: Canvas, bits: int, margin: int = 0) -> Iterator[memoryview]:
    """Each is valid until the next. Each row starts with `margin` zero bytes."""
    stride = margin + _row_size(canvas, bits)
    rows = min(rows_per_strip(canvas, bits), canvas.height)
    strip = memoryview(bytearray(rows * stride))
    for first in range(0, canvas.height, rows):
        count = min(rows, canvas.height - first)
        canvas.take_rows(first, count, bits, strip, margin)
        yield strip[: count * stride]


def deflate(pieces: Iterator[memoryview]) -> Iterator[bytes]:
    """One zlib stream, in parts that are never empty."""
    first = next(pieces)
    # With no history, ISA-L hashes one of its own addresses, and its output can vary between runs.
    # So the first bytes go into a stored block, and serve as its history.
    lead = bytes(first[:_LEAD_BYTES])
    yield _ZLIB_HEADER + struct.pack("<BHh", 0, len(lead), ~len(lead)) + lead
    deflater = isal_zlib.compressobj(1, wbits=-isal_zlib.MAX_WBITS, memLevel=9, zdict=lead)
    checksum = adler32(lead)
    for piece in itertools.chain([first[len(lead) :]], pieces):
        checksum = adler32(piece, checksum)
        if deflated := deflater.compress(piece):
            yield deflated
    yield deflater.flush() + checksum.to_bytes(4)


def _row_size(canvas: Canvas, bits: int) -> int:
    return (canvas.width * bits + 7) // 8

"""TIFF: strips deflated by ISA-L, which is many times faster than libtiff's zlib."""

import itertools
import struct

from fastexec.pdf._worker.encoding.strips import deflate, rows_per_strip, strips
from fastexec.pdf._worker.pixels.raster import Canvas

_HEADER_SIZE = 8
_SHORT, _LONG, _RATIONAL = 3, 4, 5
_DEFLATE, _INCH, _STRAIGHT_ALPHA = 8, 2, 2
_BLACK_IS_ZERO, _RGB = 1, 2


def encode_tiff(canvas: Canvas, channels: int, dpi: float) -> list[bytes]:
    """A header, the strips, and then the directory that describes them."""
    deflated = [b"".join(deflate(iter([strip]))) for strip in strips(canvas, channels)]
    sizes = list(map(len, deflated))
    *offsets, end = itertools.accumulate(sizes, initial=_HEADER_SIZE)
    resolution = [min(round(dpi * 1000), 2**32 - 1), 1000]
    fields = [
        (256, _LONG, [canvas.width]),
        (257, _LONG, [canvas.height]),
        (258, _SHORT, [8] * channels),  # BitsPerSample
        (259, _SHORT, [_DEFLATE]),
        (262, _SHORT, [_BLACK_IS_ZERO if channels == 1 else _RGB]),
        (273, _LONG, offsets),
        (277, _SHORT, [channels]),
        (278, _LONG, [rows_per_strip(canvas, channels)]),
        (279, _LONG, sizes),
        (282, _RATIONAL, resolution),
        (283, _RATIONAL, resolution),
        (296, _SHORT, [_INCH]),
    ]
    if channels == 4:
        fields.append((338, _SHORT, [_STRAIGHT_ALPHA]))
    padding = bytes(end % 2)  # a directory starts on a word
    start = end + len(padding)
    return [struct.pack("<2sHI", b"II", 42, start), *deflated, padding, _directory(fields, start)]


def _directory(fields: list[tuple[int, int, list[int]]], start: int) -> bytes:
    entries, long_values = struct.pack("<H", len(fields)), b""
    long_values_start = start + 2 + 12 * len(fields) + 4
    for tag, kind, numbers in fields:
        value = struct.pack(f"<{len(numbers)}{'H' if kind == _SHORT else 'I'}", *numbers)
        if len(value) > 4:
            offset = long_values_start + len(long_values)
            long_values, value = long_values + value, struct.pack("<I", offset)
        entries += struct.pack("<HHI4s", tag, kind, 1 if kind == _RATIONAL else len(numbers), value)
    return entries + bytes(4) + long_values

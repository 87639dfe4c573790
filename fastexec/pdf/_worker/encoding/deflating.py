"""Deflating the canvas's rows, in strips small enough to be still in the cache."""

import functools
import itertools
import re
import struct
from collections.abc import Iterator

from isal import isal_zlib
from zlib_ng.zlib_ng import adler32  # several times as fast as ISA-L's

from fastexec.pdf._worker.pixels.raster import Canvas

_ZLIB_HEADER, _LAST_BLOCK = b"\x78\x01", b"\x03\x00"
_ADLER_BASE = 65521
_LEAD_BYTES = 8
_STRIP_BYTES = 1 << 18
_BLANK_ROWS = 8  # in a ready-made block
_FEWEST_BLANK_BYTES = 30_000  # a shorter band does not repay starting afresh after it


class Deflater:
    """Each row gets `margin` zero bytes before it."""

    def __init__(self, canvas: Canvas, channels: int, margin: int = 0) -> None:
        self._canvas = canvas
        self._channels = channels
        self._margin = margin
        self._stride = margin + canvas.width * channels
        self.rows_per_strip = min(max(_STRIP_BYTES // self._stride, 1), canvas.height)
        self._strip = memoryview(bytearray(self.rows_per_strip * self._stride))
        self._inked = canvas.inked_rows()
        self._blank_band = _blank_band(-(-_FEWEST_BLANK_BYTES // (_BLANK_ROWS * self._stride)))

    def deflate(self, first: int, end: int) -> Iterator[bytes]:
        """One zlib stream of those rows, in parts."""
        self._checksum = adler32(b"")
        yield _ZLIB_HEADER
        for band in self._blank_band.finditer(self._inked, first, end):
            yield from self._compress(first, band.start())
            first = band.end()
            yield self._blank(band.start(), (first - band.start()) // _BLANK_ROWS)
        yield from self._compress(first, end)
        yield _LAST_BLOCK + self._checksum.to_bytes(4)

    def _compress(self, first: int, end: int) -> Iterator[bytes]:
        strips = (
            self._pack(row, min(self.rows_per_strip, end - row))
            for row in range(first, end, self.rows_per_strip)
        )
        return _compress(strips)

    def _pack(self, first: int, count: int) -> memoryview:
        self._canvas.pack_rows(first, count, self._channels, self._strip, self._margin)
        strip = self._strip[: count * self._stride]
        self._checksum = adler32(strip, self._checksum)
        return strip

    def _blank(self, row: int, blocks: int) -> bytes:
        self._canvas.pack_rows(row, 1, self._channels, self._strip, self._margin)
        block, checksum = _blank_block(bytes(self._strip[: self._stride]))
        self._checksum = _repeat_adler(self._checksum, checksum, _BLANK_ROWS * self._stride, blocks)
        return block * blocks


@functools.cache
def _blank_band(fewest_blocks: int) -> re.Pattern[bytes]:
    return re.compile(b"(?:%s){%d,}" % (bytes(_BLANK_ROWS), fewest_blocks))


@functools.lru_cache(32)
def _blank_block(row: bytes) -> tuple[bytes, int]:
    rows = row * _BLANK_ROWS
    return b"".join(_compress(iter([memoryview(rows)]))), adler32(rows)


def _compress(pieces: Iterator[memoryview]) -> Iterator[bytes]:
    """Deflate blocks that refer to nothing before them, and end on a byte."""
    if (first := next(pieces, None)) is None:
        return
    # With no history, ISA-L hashes one of its own addresses, and its output can vary between runs.
    # So the first bytes go into a stored block, and serve as its history.
    lead = bytes(first[:_LEAD_BYTES])
    yield struct.pack("<BHh", 0, len(lead), ~len(lead)) + lead
    deflater = isal_zlib.compressobj(1, wbits=-isal_zlib.MAX_WBITS, memLevel=9, zdict=lead)
    yield from map(deflater.compress, itertools.chain([first[len(lead) :]], pieces))
    yield deflater.flush(isal_zlib.Z_SYNC_FLUSH)


def _repeat_adler(checksum: int, of_block: int, size: int, count: int) -> int:
    """The checksum once a block of that size and checksum has been added so many times."""
    gain = (of_block & 0xFFFF) - 1
    low = checksum & 0xFFFF
    high = (checksum >> 16) + count * ((of_block >> 16) + size * (low - 1))
    high += size * gain * count * (count - 1) // 2
    return high % _ADLER_BASE << 16 | (low + count * gain) % _ADLER_BASE

"""Laying out a TIFF file, of one page or many, from strips that are already compressed."""

import itertools
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

SHORT, LONG, RATIONAL = 3, 4, 5
LARGEST_FILE = 2**32 - 1

_HEADER_SIZE = 8
_STRIP_OFFSETS, _STRIP_SIZES = 273, 279

Field = tuple[int, int, list[int]]
"""A tag, a type and the numbers."""


class TiffPage(NamedTuple):
    fields: list[Field]
    strips: list[bytes]


def lay_out(pages: Iterable[TiffPage]) -> Iterator[bytes]:
    """A header, and then each page's strips and the directory that describes them.

    Raises OverflowError past the size that the format allows.
    """
    position = _HEADER_SIZE
    for page, following in itertools.pairwise(itertools.chain(pages, [None])):
        assert page is not None
        start = position + _padded_size(page)
        if position == _HEADER_SIZE:
            yield struct.pack("<2sHI", b"II", 42, start)
        sizes = list(map(len, page.strips))
        offsets = list(itertools.accumulate(sizes[:-1], initial=position))
        fields = sorted(
            [*page.fields, (_STRIP_OFFSETS, LONG, offsets), (_STRIP_SIZES, LONG, sizes)]
        )
        position = start + len(_directory(fields, 0, 0))
        link = 0 if following is None else position + _padded_size(following)
        if link + (1 << 20) > LARGEST_FILE:  # leave room for that page's directory
            raise OverflowError
        yield from (*page.strips, bytes(sum(sizes) % 2), _directory(fields, start, link))


def _padded_size(page: TiffPage) -> int:
    """A directory starts on a word."""
    size = sum(map(len, page.strips))
    return size + size % 2


def _directory(fields: list[Field], start: int, link: int) -> bytes:
    entries, long_values = struct.pack("<H", len(fields)), b""
    long_values_start = start + 2 + 12 * len(fields) + 4
    for tag, kind, numbers in fields:
        value = struct.pack(f"<{len(numbers)}{'H' if kind == SHORT else 'I'}", *numbers)
        if len(value) > 4:
            offset = long_values_start + len(long_values)
            long_values, value = long_values + value, struct.pack("<I", offset)
        entries += struct.pack("<HHI4s", tag, kind, 1 if kind == RATIONAL else len(numbers), value)
    return entries + struct.pack("<I", link) + long_values

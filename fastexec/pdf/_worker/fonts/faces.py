"""One font in a file, or in one of the font packages."""

import contextlib
import functools
import io
import struct
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

lazy from fontTools.ttLib import TTFont

_FAMILY, _FULL_NAME, _POSTSCRIPT_NAME = 1, 4, 6
_MACINTOSH = 1
_MOST_FACES = 256  # in one collection; more means that the file is damaged
_ITALIC_BIT = 2


class Glyph(NamedTuple):
    number: int
    width: float
    """In thousandths of the font's size."""


class Face:
    def __init__(self, open_file: Callable[[], BinaryIO], index: int = 0) -> None:
        self.open = open_file
        self.index = index
        """Its place in a collection."""

    @functools.cached_property
    def glyphs(self) -> dict[str, Glyph]:
        """By character. A face that cannot be read has none."""
        # fontTools raises all manner of errors on a damaged font.
        with contextlib.suppress(Exception), self.open() as file:
            font = TTFont(file, fontNumber=self.index, lazy=True)
            # Made-up names, since reading the real ones takes most of the time.
            font.setGlyphOrder([f"{number}" for number in range(font["maxp"].numGlyphs)])
            metrics, scale = font["hmtx"].metrics, 1000 / font["head"].unitsPerEm
            return {
                chr(code): Glyph(int(name), metrics[name][0] * scale)
                for code, name in (font.getBestCmap() or {}).items()
                if name in metrics
            }
        return {}

    @functools.cached_property
    def characters(self) -> dict[int, str]:
        """By glyph number. Of two characters with one glyph, it has the lower."""
        return {glyph.number: char for char, glyph in sorted(self.glyphs.items(), reverse=True)}


class Description(NamedTuple):
    """What a font file says of one of its faces."""

    index: int  # type: ignore[assignment]
    families: set[str]
    full_names: set[str]
    weight: int
    is_italic: bool


def describe_faces(path: str) -> list[Description]:
    """Those that have outlines. This is read for every installed font, too often for fontTools."""
    with contextlib.suppress(OSError, struct.error, KeyError), open(path, "rb") as file:
        found = [_describe(file, *place) for place in enumerate(face_offsets(file))]
        return [description for description in found if description is not None]
    return []


def face_offsets(file: BinaryIO) -> tuple[int, ...]:
    """Where each face's table directory begins."""
    tag, _, count = _read(file, 0, ">4sII")
    return _read(file, 12, f">{min(count, _MOST_FACES)}I") if tag == b"ttcf" else (0,)


def _describe(file: BinaryIO, index: int, offset: int) -> Description | None:
    [count] = _read(file, offset + 4, ">H")
    tables = {
        tag: rest for tag, *rest in struct.iter_unpack(">4s4xII", file.read(16 * count + 6)[6:])
    }
    if b"glyf" not in tables and b"CFF " not in tables:
        return None
    [style] = _read(file, tables[b"head"][0] + 44, ">H")
    [weight] = _read(file, tables[b"OS/2"][0] + 4, ">H") if b"OS/2" in tables else [400]
    description = Description(index, set(), set(), weight, bool(style & _ITALIC_BIT))
    file.seek(tables[b"name"][0])
    table = file.read(min(tables[b"name"][1], 1 << 20))
    count, strings = _read(io.BytesIO(table), 2, ">HH")
    for platform, kind, size, start in struct.iter_unpack(">H4xHHH", table[6 : 6 + 12 * count]):
        if kind in (_FAMILY, _FULL_NAME, _POSTSCRIPT_NAME):
            data = table[strings + start : strings + start + size]
            name = data.decode("latin-1" if platform == _MACINTOSH else "utf-16-be", "replace")
            (description.families if kind == _FAMILY else description.full_names).add(name)
    return description


def _read(file: BinaryIO, position: int, layout: str) -> tuple[Any, ...]:
    file.seek(position)
    return struct.unpack(layout, file.read(struct.calcsize(layout)))

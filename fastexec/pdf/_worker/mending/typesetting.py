"""Setting text in a box, for the appearance of a note, a stamp or a form field."""

import itertools
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from pikepdf import Pdf

from fastexec.pdf._worker.fonts.catalog import FontCatalog
from fastexec.pdf._worker.fonts.scripts import to_visual_order
from fastexec.pdf._worker.mending.contents import operands
from fastexec.pdf._worker.mending.font_objects import font_of_characters
from fastexec.pdf._worker.mending.stand_ins import choose_stand_in
from fastexec.pdf._worker.reading.fonts import PdfFont
from fastexec.pdf._worker.reading.objects import Obj

FONT_NAME = "/Text"
"""What the instructions call their font."""

LEFT, CENTER = 0, 1

_LINE_HEIGHT, _ASCENT, _MIDDLE = 1.15, 0.9, 0.3  # in font sizes; the last two from the baseline
_HIGHLIGHT = "0.6 0.75 0.85"
_AUTOMATIC_SIZES = range(12, 3, -1)
_WIDTH_OF_A_MISSING_GLYPH = 500.0
_WORD = r"[^\s\u2e80-\ud7ff]+\s*|.\s*"  # a line may break after any ideograph
# A Thai tone mark that shares its consonant with a vowel above has to go over that vowel.
_HIGH_TONE_MARK = re.compile(
    "((?<=[\u0e31\u0e34-\u0e37])[\u0e48-\u0e4c]|[\u0e48-\u0e4b](?=\u0e33))"
)
_TONE_MARK_RISE = 0.25


class TextBox(NamedTuple):
    text: str
    width: float
    height: float
    size: float = 0.0
    """Of the font. With 0, it is as large as fits."""
    alignment: int = LEFT
    is_multiline: bool = False
    cells: int = 0
    """If not 0, it is a row of this many, with a character in each."""
    selected: frozenset[int] | None = None
    """For a list, whose items are never wrapped: the rows to highlight."""


class Typesetter:
    def __init__(self, font: PdfFont, catalog: FontCatalog) -> None:
        self._font = font
        self._catalog = catalog
        self._widths: dict[str, float] = {}  # in thousandths, in the order of their codes

    def set(self, box: TextBox) -> str:
        """The instructions, for a box whose lower left corner is the origin."""
        text = unicodedata.normalize("NFC", box.text).expandtabs(4)
        if box.is_multiline:
            size, lines = self._wrapped(text, box)
            top = box.height - _ASCENT * size
        else:
            lines = [" ".join(text.splitlines())]
            fitting = box.width / max(self.width_of(lines[0]), 1e-3)
            size = box.size or min(box.height / _LINE_HEIGHT, fitting)
            top = box.height / 2 - _MIDDLE * size
        shown = [
            f"1 0 0 1 {operands(x, top - row * size * _LINE_HEIGHT)} Tm {self._show(part, size)}"
            for row, line in enumerate(lines)
            for x, part in self._place(to_visual_order(line.rstrip()), size, box)
        ]
        step = size * _LINE_HEIGHT
        bars = [
            operands(0, box.height - (row + 1) * step, box.width, step)
            for row in sorted(box.selected or ())
        ]
        highlights = "".join(f"q {_HIGHLIGHT} rg {bar} re f Q " for bar in bars)
        return f"{highlights}BT {FONT_NAME} {operands(size)} Tf {' '.join(shown)} ET"

    def font(self, pdf: Pdf) -> Obj:
        """The font for all that has been set."""
        return font_of_characters(pdf, self._font, self._widths)

    def width_of(self, text: str) -> float:
        """At a font size of 1."""
        for char in set(text) - self._widths.keys() and text:
            if char not in self._widths:
                found = choose_stand_in(char, self._font, self._catalog)
                width = found and found.face.glyphs[found.character].width
                self._widths[char] = _WIDTH_OF_A_MISSING_GLYPH if width is None else width
        return sum(map(self._widths.__getitem__, text)) / 1000

    def _place(self, line: str, size: float, box: TextBox) -> Iterator[tuple[float, str]]:
        if not box.cells:
            yield (box.width - self.width_of(line) * size) * box.alignment / 2, line
            return
        for cell, char in enumerate(line):
            yield (cell + 0.5) * box.width / box.cells - self.width_of(char) * size / 2, char

    def _show(self, text: str, size: float) -> str:
        codes = {char: f"{number:04x}" for number, char in enumerate(self._widths, 1)}
        runs = ("".join(codes[char] for char in run) for run in _HIGH_TONE_MARK.split(text))
        rises = itertools.cycle((0, _TONE_MARK_RISE * size))
        return " ".join(f"{operands(next(rises))} Ts <{run}> Tj" for run in runs)

    def _wrapped(self, text: str, box: TextBox) -> tuple[float, list[str]]:
        for size in [box.size] if box.size else _AUTOMATIC_SIZES:
            lines = text.splitlines()
            if box.selected is None:
                lines = [line for each in lines for line in self._wrap(each, box.width / size)]
            if len(lines) * size * _LINE_HEIGHT <= box.height:
                break
        return size, lines

    def _wrap(self, paragraph: str, room: float) -> Iterator[str]:
        line = ""
        for word in re.findall(_WORD, paragraph):
            for piece in word if self.width_of(word.rstrip()) > room else [word]:
                if line and self.width_of(line + piece.rstrip()) > room:
                    yield line
                    line = ""
                line += piece
        yield line

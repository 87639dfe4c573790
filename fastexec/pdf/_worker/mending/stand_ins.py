"""Choosing a face and a glyph for each code that a page shows in a font that it does not embed."""

import re
import string
import unicodedata
from collections import Counter, defaultdict
from typing import NamedTuple

from fastexec.pdf._fonts import GUESSED_FONT, MISSING_FONT
from fastexec.pdf._worker.fonts import symbols
from fastexec.pdf._worker.fonts.catalog import FontCatalog
from fastexec.pdf._worker.fonts.faces import Face
from fastexec.pdf._worker.fonts.fallbacks import BUILT_IN, arimo, cjk
from fastexec.pdf._worker.fonts.glyph_orders import glyph_order
from fastexec.pdf._worker.fonts.scripts import join_arabic
from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.fonts import PdfFont

_LEFT_TO_PDFIUM = ""
_SYMBOLIC = 4
_STANDARD_FAMILY = re.compile(
    "(arial|helvetica|courier(new)?|times(new)?(roman)?)(ps|bold|oblique)*"
)
_SYMBOL_AREA = range(0xF000, 0xF100)  # where Windows puts a symbol font's codes in Unicode
_LIGATURES = {unicodedata.normalize("NFKC", char): char for char in "ﬀﬁﬂﬃﬄﻵﻷﻹﻻ"}
_FEWEST_GLYPHS_OF_A_COLLECTION = 5000


class StandIn(NamedTuple):
    face: Face
    character: str
    """The one of the face's that is drawn."""
    text: str
    """What it reads as."""


def may_need_stand_ins(font: PdfFont, catalog: FontCatalog) -> bool:
    """Whether it has any code that PDFium would not draw, judging by its dictionary alone."""
    if font.is_composite:
        return True
    installed = installed_face(font, catalog)
    if symbols.symbol_codes(font.name) is not None:
        return installed is None and not _is_built_in_symbol_font(font)
    if installed is not None and not installed.glyphs.keys() >= set(string.ascii_letters + "é"):
        return True
    if _lacks_widths(font, installed):
        return True
    is_by_map = "/Encoding" not in font.entries
    texts = font.to_unicode.values() if is_by_map else font.differences.values()
    return font.base_codec == "mac_roman" or not BUILT_IN.issuperset(texts)


def _is_built_in_symbol_font(font: PdfFont) -> bool:
    """Under any other name or description, PDFium draws Latin letters for it."""
    is_symbolic = objects.integer(font.descriptor, "/Flags", _SYMBOLIC) & _SYMBOLIC
    is_type_1 = objects.name(font.entries, "/Subtype") == "Type1"
    return font.name in ("Symbol", "ZapfDingbats") and is_type_1 and bool(is_symbolic)


def _lacks_widths(font: PdfFont, installed: Face | None) -> bool:
    """PDFium would take them from its all-purpose font, in the shape that it last gave to that."""
    if font.is_composite or installed is not None or "/Widths" in font.entries:
        return False
    return not _STANDARD_FAMILY.fullmatch(symbols.family_of(font.name))


def installed_face(font: PdfFont, catalog: FontCatalog) -> Face | None:
    return catalog.named(font.name.encode("latin-1"), font.style.is_bold, font.style.is_italic)


def choose_stand_in(text: str, font: PdfFont, catalog: FontCatalog) -> StandIn | None:
    """From the installed font of that name if it will do, and otherwise from a fallback."""
    installed, composed = installed_face(font, catalog), unicodedata.normalize("NFC", text)
    for char in (_LIGATURES.get(text, composed), unicodedata.normalize("NFKC", text)):
        if installed is not None and char in installed.glyphs:
            return StandIn(installed, char, text)
        if len(char) == 1 and (face := catalog.covering(char, font.style)):
            return StandIn(face, char, text)
    return None


class FontUse:
    """One font on one page."""

    def __init__(self, font: PdfFont, catalog: FontCatalog) -> None:
        self.font = font
        self.codes: list[bytes] = []
        """As they are shown, one after another."""
        self.stand_ins: dict[bytes, StandIn] = {}
        self.warnings: dict[str, None] = {}
        self._catalog = catalog
        self._installed = installed_face(font, catalog)
        self._symbols = symbols.symbol_codes(font.name)

    def face_of(self, code: bytes) -> Face | None:
        return self.stand_ins[code].face if code in self.stand_ins else None

    def choose_stand_ins(self) -> None:
        texts = {code: self._text_of(code) for code in dict.fromkeys(self.codes)}
        lacking = {code for code, text in texts.items() if not self._is_drawn_as_it_is(text)}
        # A word looks wrong in two faces, so one missing letter takes all the others with it.
        has_letter = any((texts[code] or "").isalpha() for code in lacking)
        takes_all = self.font.has_glyph_codes or (has_letter and self.font.collection is None)
        takes_all |= _lacks_widths(self.font, self._installed)
        forms = self._arabic_forms(texts) if self.font.has_glyph_codes else {}
        for code, text in texts.items():
            if code not in lacking and not (takes_all and text):
                continue
            if text == _LEFT_TO_PDFIUM:
                self.stand_ins[code] = StandIn(cjk(self.font.style.region), text, text)
            elif text and (
                found := choose_stand_in(forms.get(code, text), self.font, self._catalog)
            ):
                self.stand_ins[code] = found._replace(text=text)
            else:
                self._leave_blank(code, text)

    def _leave_blank(self, code: bytes, text: str | None) -> None:
        if self.font.has_glyph_codes:  # or PDFium would draw some other font's glyph of that number
            self.stand_ins[code] = StandIn(arimo(), " ", text or " ")
        if text is None or not _has_no_shape(text):
            name = objects.printable(self.font.name)
            self.warnings[f"{MISSING_FONT}{name} is neither embedded nor installed"] = None

    def _text_of(self, code: bytes) -> str | None:
        """None if nothing says what it is."""
        font, number = self.font, int.from_bytes(code)
        mapped = font.mapped_text(code)
        if self._symbols is not None and mapped and ord(mapped[0]) in _SYMBOL_AREA:
            return self._symbols.get(ord(mapped[0]) & 0xFF)
        if font.has_glyph_codes:
            return mapped or self._text_of_glyph(font.glyph_of(code))
        if font.is_composite:
            unknown = _LEFT_TO_PDFIUM if font.collection else None
            return font.encoded_text(code) or mapped or unknown
        if self._symbols is not None:
            named = font.differences.get(number)
            if named and ord(named[0]) in _SYMBOL_AREA:
                return self._symbols.get(ord(named[0]) & 0xFF)
            if named and (named in self._symbols.values() or named not in BUILT_IN):
                return named
            return self._symbols.get(number) if number >= ord(" ") else mapped or _LEFT_TO_PDFIUM
        if number in font.differences:
            return font.differences[number] or mapped
        by_map = mapped if "/Encoding" not in font.entries else None
        by_default = chr(number) if number < 127 else _LEFT_TO_PDFIUM
        return font.encoded_text(code) or by_map or by_default

    def _text_of_glyph(self, number: int) -> str | None:
        if number == 0:
            return " "
        if self._installed is not None and number in self._installed.characters:
            return self._installed.characters[number]
        order, is_known = glyph_order(self.font.name)
        if not is_known and number in order:
            name = objects.printable(self.font.name)
            self.warnings[f"{GUESSED_FONT}{name}, which is neither embedded nor installed"] = None
        return order.get(number)

    def _is_drawn_as_it_is(self, text: str | None) -> bool:
        if text is None:
            return False
        if self.font.collection is not None:
            face = self._installed or cjk(self.font.style.region)
            if text == _LEFT_TO_PDFIUM:  # only PDFium has the table of that collection
                return not self._installed or len(face.glyphs) > _FEWEST_GLYPHS_OF_A_COLLECTION
            return _has_no_shape(text) or text in face.glyphs
        is_installed = self._installed is None or text in self._installed.glyphs
        is_built_in = _LIGATURES.get(text, text) in BUILT_IN and self._symbols is None
        return _has_no_shape(text) or (is_built_in and is_installed)

    def _arabic_forms(self, texts: dict[bytes, str | None]) -> dict[bytes, str]:
        """/ToUnicode gives a letter, but not which of its forms a glyph is. Its neighbours do."""
        if not any(text and "\u0620" <= text[0] <= "\u06d3" for text in texts.values()):
            return {}
        in_reading_order = self.codes[::-1]
        joined = join_arabic([texts[code] or " " for code in in_reading_order])
        votes: defaultdict[bytes, Counter[str]] = defaultdict(Counter)
        for code, form in zip(in_reading_order, joined, strict=True):
            votes[code][form] += 1
        return {code: forms.most_common(1)[0][0] for code, forms in votes.items()}


def _has_no_shape(text: str) -> bool:
    return all(unicodedata.category(char) in ("Zs", "Zl", "Zp", "Cc", "Cf") for char in text)

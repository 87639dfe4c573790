"""Writing font dictionaries."""

import struct
from collections.abc import Mapping

from pikepdf import Dictionary, Name, Pdf, Stream

from fastexec.pdf._worker.fonts.fallbacks import Style
from fastexec.pdf._worker.mending.stand_ins import StandIn
from fastexec.pdf._worker.reading.fonts import PdfFont
from fastexec.pdf._worker.reading.objects import Obj

_NOT_SYMBOLIC, _ITALIC = 32, 64
_REGULAR_STEM, _BOLD_STEM = 80, 140  # PDFium takes the weight from this, and thickens to match
_CMAP_BLOCK = 100  # the most entries that one may have


def stand_in_font(pdf: Pdf, font: PdfFont, alias: str, glyphs: Mapping[bytes, StandIn]) -> Obj:
    """A font with the same codes and widths, in which these codes are drawn from one face."""
    clone = font.entries.copy()
    inner = font.descendant.copy() if font.is_composite else clone
    clone.BaseFont = inner.BaseFont = Name("/" + alias)
    inner.FontDescriptor = _descriptor(alias, font.style)
    if not font.is_composite:
        names = (
            (code[0], Name(f"/{_glyph_name(found.character)}")) for code, found in glyphs.items()
        )
        clone.Subtype = Name.Type1
        clone.Encoding = Dictionary(Differences=[item for pair in names for item in pair])
    else:
        inner.Subtype = Name.CIDFontType2
        if font.has_glyph_codes:
            inner.CIDToGIDMap = Stream(pdf, _glyph_numbers(font, glyphs))
        elif "/CIDToGIDMap" in inner:
            del inner.CIDToGIDMap
        clone.DescendantFonts = [inner]
    if font.collection is None:
        clone.ToUnicode = _to_unicode(pdf, {code: found.text for code, found in glyphs.items()})
    return pdf.make_indirect(clone)


def font_of_characters(pdf: Pdf, like: PdfFont, widths: Mapping[str, float]) -> Obj:
    """A font that is not embedded, whose two-byte codes count through these characters from 1."""
    name = Name("/" + like.name) if like.name.isascii() and like.name else Name.Helvetica
    inner = Dictionary(
        Type=Name.Font,
        Subtype=Name.CIDFontType2,
        BaseFont=name,
        W=[1, [round(width) for width in widths.values()]],
        FontDescriptor=Dictionary(Flags=like.descriptor.get("/Flags", _NOT_SYMBOLIC)),
    )
    texts = {number.to_bytes(2): char for number, char in enumerate(widths, 1)}
    font = Dictionary(
        Type=Name.Font,
        Subtype=Name.Type0,
        BaseFont=name,
        Encoding=Name("/Identity-H"),
        DescendantFonts=[inner],
        ToUnicode=_to_unicode(pdf, texts),
    )
    return pdf.make_indirect(font)


def _descriptor(alias: str, style: Style) -> Obj:
    return Dictionary(
        FontName=Name("/" + alias),
        Flags=_NOT_SYMBOLIC | _ITALIC * style.is_italic,
        ItalicAngle=-12 * style.is_italic,
        StemV=_BOLD_STEM if style.is_bold else _REGULAR_STEM,
        Ascent=900,
        Descent=-200,
        CapHeight=700,
    )


def _glyph_name(character: str) -> str:
    return f"uni{ord(character):04X}" if character <= "\uffff" else f"u{ord(character):X}"


def _glyph_numbers(font: PdfFont, glyphs: Mapping[bytes, StandIn]) -> bytes:
    table = bytearray(2 * max(map(font.cid_of, glyphs)) + 2)
    for code, (face, character, _) in glyphs.items():
        struct.pack_into(">H", table, 2 * font.cid_of(code), face.glyphs[character].number)
    return bytes(table)


def _to_unicode(pdf: Pdf, texts: Mapping[bytes, str]) -> Obj:
    lines = [f"<{code.hex()}> <{text.encode('utf-16-be').hex()}>" for code, text in texts.items()]
    blocks = (lines[start : start + _CMAP_BLOCK] for start in range(0, len(lines), _CMAP_BLOCK))
    body = "".join(f"{len(block)} beginbfchar {' '.join(block)} endbfchar\n" for block in blocks)
    return Stream(pdf, f"begincmap\n{body}endcmap".encode())

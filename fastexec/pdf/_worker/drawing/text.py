"""A page's text, and the fonts in which it comes out blank."""

import contextlib
import ctypes
import re
from collections.abc import Iterator
from typing import Any

import pypdfium2_raw as pdfium

_BROKEN_WORD = "\x02"  # PDFium's stand-in for a hyphen and the line break after it

# PDFium's built-in fonts have Windows-1252, and spaces and joiners have no shape in any font.
_MAY_BE_MISSING = re.compile(
    r"[^\x00-\xff\u0152\u0153\u0160\u0161\u0178\u017d\u017e\u0192\u02c6\u02dc"
    r"\u2000-\u206f\u20ac\u2122\u3000\ufe00-\ufe0f\ufeff\ufffe]"
)


def read_text(page: Any, box: tuple[float, ...]) -> str:
    """The text inside the box, in the order in which the page has it."""
    with _text_page(page) as text_page:
        text = _text_in(text_page, box)
    return text.replace("\r\n", "\n").replace(_BROKEN_WORD, "-\n")


def find_missing_fonts(page: Any, box: tuple[float, ...]) -> list[str]:
    """The fonts that are not embedded, and whose stand-ins lack a character that the page shows."""
    missing, tried = {}, set()
    with _text_page(page) as text_page:
        if not (suspects := set(map(ord, _MAY_BE_MISSING.findall(_text_in(text_page, box))))):
            return []
        for index in range(pdfium.FPDFText_CountChars(text_page)):
            if (character := pdfium.FPDFText_GetUnicode(text_page, index)) not in suspects:
                continue
            run = pdfium.FPDFText_GetTextObject(text_page, index)
            font = pdfium.FPDFTextObj_GetFont(run)
            if pdfium.FPDFFont_GetIsEmbedded(font) != 0 or _is_invisible(run):
                continue
            key = ctypes.addressof(font.contents)
            if key not in missing and (key, character) not in tried:
                tried.add((key, character))
                if not pdfium.FPDFFont_GetGlyphPath(font, character, 12):
                    missing[key] = _font_name(font)
    return sorted(set(missing.values()))


@contextlib.contextmanager
def _text_page(page: Any) -> Iterator[Any]:
    text_page = pdfium.FPDFText_LoadPage(page)
    try:
        yield text_page
    finally:
        pdfium.FPDFText_ClosePage(text_page)


def _text_in(text_page: Any, box: tuple[float, ...]) -> str:
    left, bottom, right, top = box
    area = (text_page, left, top, right, bottom)
    length = pdfium.FPDFText_GetBoundedText(*area, None, 0)
    units = (ctypes.c_ushort * length)()
    pdfium.FPDFText_GetBoundedText(*area, units, length)
    return bytes(units).decode("utf-16-le", "replace")


def _is_invisible(run: Any) -> bool:
    return bool(pdfium.FPDFTextObj_GetTextRenderMode(run) == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE)


def _font_name(font: Any) -> str:
    name = ctypes.create_string_buffer(pdfium.FPDFFont_GetBaseFontName(font, None, 0))
    pdfium.FPDFFont_GetBaseFontName(font, name, len(name))
    return name.value.decode(errors="backslashreplace") or "(unnamed)"

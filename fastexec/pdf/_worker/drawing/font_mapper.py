"""Answering PDFium when it asks for a font that a document does not embed.

Its own search matches parts of names, and ranks East Asian fonts whatever their folder.
"""

import contextlib
import ctypes
import os
from typing import Any

import pypdfium2_raw as pdfium

from fastexec.pdf._worker.fonts.catalog import FontCatalog
from fastexec.pdf._worker.fonts.faces import face_offsets
from fastexec.pdf._worker.fonts.fallbacks import cjk

_REGIONS = {
    pdfium.FXFONT_SHIFTJIS_CHARSET: "Japan1",
    pdfium.FXFONT_HANGEUL_CHARSET: "Korea1",
    pdfium.FXFONT_GB2312_CHARSET: "GB1",
    pdfium.FXFONT_CHINESEBIG5_CHARSET: "CNS1",
}
_WHOLE_FACE, _WHOLE_COLLECTION = 0, int.from_bytes(b"ttcf")
_LIGHTEST_BOLD = 600


class FontMapper:
    """It must live as long as the library. A handle is a face's number in the catalog, plus 1."""

    def __init__(self, catalog: FontCatalog) -> None:
        self._catalog = catalog
        self._interface = interface = pdfium.FPDF_SYSFONTINFO(version=2)
        callbacks = {
            "MapFont": self._map_font,
            "GetFontData": self._read_font,
            "GetFaceName": self._name_font,
            "DeleteFont": lambda _, handle: None,
        }
        for name, callback in callbacks.items():
            setattr(interface, name, type(getattr(interface, name))(callback))
        pdfium.FPDF_SetSystemFontInfo(interface)

    def _map_font(
        self, _: Any, weight: int, is_italic: int, charset: int, pitch: int, name: Any, exact: Any
    ) -> int | None:
        """With None, PDFium uses one of its own."""
        face = self._catalog.named(
            ctypes.string_at(name), weight >= _LIGHTEST_BOLD, bool(is_italic)
        )
        if face is None and charset in _REGIONS:
            face = cjk(_REGIONS[charset])
        return None if face is None else self._catalog.number_of(face) + 1

    def _read_font(self, _: Any, handle: int, table: int, buffer: Any, room: int) -> int:
        """Return the size of what is asked for, and copy it if there is room."""
        face = self._catalog.numbered(handle - 1)
        with contextlib.suppress(OSError), face.open() as file:
            offset, size = face_offsets(file)[face.index], file.seek(0, os.SEEK_END)
            if table not in (_WHOLE_FACE, _WHOLE_COLLECTION) or (
                table != _WHOLE_FACE and offset == 0
            ):
                return 0
            # From the difference of the two sizes, PDFium finds the face in a collection.
            size -= file.seek(offset if table == _WHOLE_FACE else 0)
            if buffer and room >= size:
                target = (ctypes.c_char * size).from_address(ctypes.addressof(buffer.contents))
                return int(file.readinto(target))  # type: ignore[attr-defined]
            return size
        return 0

    def _name_font(self, _: Any, handle: int, buffer: Any, room: int) -> int:
        """PDFium keeps faces by this name, so it has to be each face's own."""
        name = self._catalog.alias_of(self._catalog.numbered(handle - 1)).encode() + b"\0"
        if buffer and room >= len(name):
            ctypes.memmove(buffer, name, len(name))
        return len(name)

"""Answering PDFium when it asks for a font that a document does not embed.

Its own search matches parts of names, and ranks East Asian fonts whatever their folder.
"""

import contextlib
import os

from fastexec.pdf._worker.fonts.catalog import FontCatalog
from fastexec.pdf._worker.fonts.faces import face_offsets
from fastexec.pdf._worker.fonts.fallbacks import cjk

_REGIONS = {128: "Japan1", 129: "Korea1", 134: "GB1", 136: "CNS1"}  # by Windows's character sets
_WHOLE_FACE, _WHOLE_COLLECTION = 0, int.from_bytes(b"ttcf")
_LIGHTEST_BOLD = 600


class FontMapper:
    """A handle is a face's number in the catalog, plus 1."""

    def __init__(self, catalog: FontCatalog) -> None:
        self._catalog = catalog

    def map_font(self, name: bytes, weight: int, is_italic: bool, charset: int) -> int:
        """With 0, PDFium uses one of its own."""
        face = self._catalog.named(name, weight >= _LIGHTEST_BOLD, is_italic)
        if face is None and charset in _REGIONS:
            face = cjk(_REGIONS[charset])
        return 0 if face is None else self._catalog.number_of(face) + 1

    def read_font(self, handle: int, table: int, target: memoryview) -> int:
        """Return the size of what is asked for, and copy it if there is room."""
        face = self._catalog.numbered(handle - 1)
        with contextlib.suppress(OSError), face.open() as file:
            offset, size = face_offsets(file)[face.index], file.seek(0, os.SEEK_END)
            if table != _WHOLE_FACE and (table != _WHOLE_COLLECTION or offset == 0):
                return 0
            # From the difference of the two sizes, PDFium finds the face in a collection.
            size -= file.seek(offset if table == _WHOLE_FACE else 0)
            return int(file.readinto(target)) if 0 < size <= len(target) else size  # type: ignore[attr-defined]
        return 0

    def name_font(self, handle: int) -> bytes:
        """PDFium keeps faces by this name, so it has to be each face's own."""
        return self._catalog.alias_of(self._catalog.numbered(handle - 1)).encode()

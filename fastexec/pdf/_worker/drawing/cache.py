"""The library, and the few documents that a worker keeps open."""

import ctypes
import os

import pypdfium2_raw as pdfium

from fastexec.pdf._fonts import digest_of_fonts, font_folders
from fastexec.pdf._options import Options
from fastexec.pdf._storage.sources import Source, Version
from fastexec.pdf._worker.drawing.document import PdfDocument

# PDFium keeps every stream that it has parsed until the document closes, so a long one is
# reopened after this many pages, or once they amount to about this much of the file.
_PAGES_PER_OPENING = 500
_BYTES_PER_OPENING = 32 << 20

_OPEN_AT_ONCE = 4  # so that callers who take turns do not each reopen theirs


class DocumentCache:
    def __init__(self) -> None:
        self._documents: dict[object, tuple[object, PdfDocument]] = {}  # least recent first
        self._parents_font_digest = ""
        self._start_library(())

    def open(self, source: Source, options: Options) -> tuple[PdfDocument, Version | None]:
        """The document as it is now, opened only if it has to be."""
        if options.image.font_dir != self._font_dir:
            self._restart_library(options.image.font_dir)
        identity = source.identify()
        key = (source.key, options.document.password.candidates, options.image.forms)
        opened_identity, document = self._documents.pop(key, (None, None))
        if document is not None and (opened_identity != identity or _is_worn(document)):
            document.close()
            document = None
        if document is None:
            self._keep(_OPEN_AT_ONCE - 1)
            document = PdfDocument(source, options)
        self._documents[key] = identity, document
        return document, identity.version

    def notice_fonts(self, digest: str) -> None:
        """The parent sees these fonts. PDFium lists them only once, so it may have to restart."""
        if digest not in (self.font_digest, self._parents_font_digest):
            self._parents_font_digest = digest  # on a cluster, ours may never be the same
            self._restart_library(self._font_dir)

    def _restart_library(self, font_dir: tuple[str, ...]) -> None:
        self._keep(0)
        pdfium.FPDF_DestroyLibrary()
        self._start_library(font_dir)

    def _keep(self, count: int) -> None:
        """Close all but the most recent documents, and any that hold too much between them."""
        held = sum(document.bytes_held for _, document in self._documents.values())
        while len(self._documents) > count or (self._documents and held > _BYTES_PER_OPENING):
            _, document = self._documents.pop(next(iter(self._documents)))
            held -= document.bytes_held
            document.close()

    def _start_library(self, font_dir: tuple[str, ...]) -> None:
        folders = [os.fsencode(folder) for folder in font_folders(font_dir)]
        self.font_digest = digest_of_fonts(font_dir)
        self._font_dir = font_dir
        self._font_paths = (ctypes.c_char_p * (len(folders) + 1))(*folders)  # PDFium borrows it
        paths = ctypes.cast(self._font_paths, ctypes.POINTER(ctypes.POINTER(ctypes.c_char)))
        pdfium.FPDF_InitLibraryWithConfig(
            pdfium.FPDF_LIBRARY_CONFIG(version=2, m_pUserFontPaths=paths)
        )


def _is_worn(document: PdfDocument) -> bool:
    return document.pages_drawn >= _PAGES_PER_OPENING or document.bytes_held > _BYTES_PER_OPENING

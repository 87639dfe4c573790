"""The library, and the few documents that a worker keeps open."""

import ctypes
import os

import pypdfium2_raw as pdfium

from fastexec.pdf.diagnosis import identify
from fastexec.pdf.drawing.document import PdfDocument
from fastexec.pdf.options import Options
from fastexec.pdf.steps import DataNeeded, Document

# PDFium keeps every stream that it has parsed until the document closes, so a long one is
# reopened after this many pages, or once they amount to about this much of the file.
_PAGES_PER_OPENING = 500
_BYTES_PER_OPENING = 32 << 20

_OPEN_AT_ONCE = 4  # so that callers who take turns do not each reopen theirs
_SYSTEM_FONTS = (  # PDFium's own list, which any other replaces
    "/usr/share/fonts",
    "/usr/share/X11/fonts/Type1",
    "/usr/share/X11/fonts/TTF",
    "/usr/local/share/fonts",
)


class Shelf:
    def __init__(self) -> None:
        self._documents: dict[object, tuple[object, PdfDocument]] = {}  # least recent first
        self._start_library(())

    def open(self, source: Document, options: Options) -> PdfDocument:
        """The document as it is now, opened only if it has to be."""
        if options.appearance.font_dir != self._font_dir:
            self._keep(0)
            pdfium.FPDF_DestroyLibrary()
            self._start_library(options.appearance.font_dir)
        passwords, forms = options.scope.password.candidates, options.appearance.forms
        key, version = (source.digest or source.label, passwords, forms), None
        if source.digest is None:
            status = identify(source.label)
            version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

        opened_version, document = self._documents.pop(key, (None, None))
        if document is not None and (opened_version != version or _is_worn(document)):
            document.close()
            document = None
        if document is None:
            if source.digest is not None and source.data is None:
                raise DataNeeded
            self._keep(_OPEN_AT_ONCE - 1)
            document = PdfDocument(source, passwords, forms)
        self._documents[key] = version, document
        return document

    def _keep(self, count: int) -> None:
        """Close all but the most recent documents, and any that hold too much between them."""
        held = sum(document.bytes_held for _, document in self._documents.values())
        while len(self._documents) > count or (self._documents and held > _BYTES_PER_OPENING):
            _, document = self._documents.pop(next(iter(self._documents)))
            held -= document.bytes_held
            document.close()

    def _start_library(self, font_dir: tuple[str, ...]) -> None:
        data_home = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
        own = (os.path.join(data_home, "fonts"), os.path.expanduser("~/.fonts"))
        folders = [os.fsencode(folder) for folder in (*font_dir, *own, *_SYSTEM_FONTS)]
        self._font_dir = font_dir
        self._font_paths = (ctypes.c_char_p * (len(folders) + 1))(*folders)  # PDFium borrows it
        paths = ctypes.cast(self._font_paths, ctypes.POINTER(ctypes.POINTER(ctypes.c_char)))
        pdfium.FPDF_InitLibraryWithConfig(
            pdfium.FPDF_LIBRARY_CONFIG(version=2, m_pUserFontPaths=paths)
        )


def _is_worn(document: PdfDocument) -> bool:
    return document.pages_drawn >= _PAGES_PER_OPENING or document.bytes_held > _BYTES_PER_OPENING

"""One open document, and its pages."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import pypdfium2_raw as pdfium

from fastexec import CancellationToken
from fastexec.pdf._fonts import MISSING_FONT
from fastexec.pdf._options import Options
from fastexec.pdf._storage.sources import Contents, Source
from fastexec.pdf._worker.drawing.defects import find_defect
from fastexec.pdf._worker.drawing.geometry import measure
from fastexec.pdf._worker.drawing.inspector import Inspector
from fastexec.pdf._worker.drawing.painting import paint
from fastexec.pdf._worker.drawing.survey import borrows_fonts
from fastexec.pdf._worker.drawing.text import find_missing_fonts, read_text
from fastexec.pdf._worker.raster import Canvas
from fastexec.pdf.errors import InvalidDocument, PasswordError
from fastexec.pdf.results import Geometry

_XFA_WARNING = "the document is an XFA form, of which only the fallback page can be drawn"
_PLAUSIBLE_GAP = 100  # missing pages in a row; after more, the page count is taken to be false


class Drawing(NamedTuple):
    """What is known of the page on the canvas."""

    geometry: Geometry
    text: str | None
    warnings: tuple[str, ...]


class PdfDocument:
    def __init__(self, source: Source, options: Options) -> None:
        self._name = source.name
        self._contents = contents = source.open()  # PDFium borrows its data
        self._handle, password = _load(contents, source.name, options)
        self._was_repaired = not pdfium.FPDF_DocumentHasValidCrossReferenceTable(self._handle)
        self._inspector = Inspector(contents, password)
        # Even without /AcroForm: a file can have filled widgets and no such entry.
        self._form_callbacks = pdfium.FPDF_FORMFILLINFO(version=2)  # must outlive the environment
        self._form = None
        if options.image.forms:
            self._form = pdfium.FPDFDOC_InitFormFillEnvironment(self._handle, self._form_callbacks)
        self.page_count: int = pdfium.FPDF_GetPageCount(self._handle)
        self._checked_page_count: int | None = None
        self.pages_drawn = 0
        if defect := self._find_defect():
            self.close()
            raise InvalidDocument(source.name, None, defect)

    @property
    def bytes_held(self) -> int:
        """Roughly how much of the file PDFium has parsed, and so keeps."""
        return self._contents.size * min(self.pages_drawn, self.page_count) // self.page_count

    def close(self) -> None:
        self._inspector.close()
        pdfium.FPDFDOC_ExitFormFillEnvironment(self._form)
        pdfium.FPDF_CloseDocument(self._handle)

    def count_pages(self) -> int:
        """Its length. If the file claims pages past its last, one of those stands for them all."""
        if self._checked_page_count is None:
            self._checked_page_count = self._check_page_count()
        return self._checked_page_count

    def _check_page_count(self) -> int:
        if self._size_of(self.page_count) is not None:
            return self.page_count
        number = last_found = 0
        while number < min(last_found + _PLAUSIBLE_GAP, self.page_count):
            number += 1
            last_found = last_found if self._size_of(number) is None else number
        return last_found + 1

    def page_sizes(self, count: int) -> list[tuple[float, float]]:
        """A page that is missing has (0, 0)."""
        return [self._size_of(number) or (0.0, 0.0) for number in range(1, count + 1)]

    def _size_of(self, number: int) -> tuple[float, float] | None:
        size = pdfium.FS_SIZEF()
        if not pdfium.FPDF_GetPageSizeByIndexF(self._handle, number - 1, ctypes.byref(size)):
            return None
        return round(size.width, 3), round(size.height, 3)

    def draw(
        self, number: int, options: Options, canvas: Canvas, token: CancellationToken
    ) -> Drawing:
        self.pages_drawn += 1
        with self._page(number) as page:
            geometry = measure(page, options, self._name, number)
            inspect = functools.partial(self._inspect, number)
            if not paint(page, self._form, geometry, options.image, canvas, token, inspect):
                raise InvalidDocument(self._name, number, "PDFium could not draw it")
            text = read_text(page, geometry.box) if options.document.text else None
            return Drawing(geometry, text, tuple(self._warnings(page, geometry)))

    def _inspect(self, number: int, most_bytes: int) -> bytes:
        # Opening a file that needs repair means reading all of it.
        return b"" if self._was_repaired else self._inspector.dictionaries(number, most_bytes)

    def _warnings(self, page: Any, geometry: Geometry) -> Iterator[str]:
        if pdfium.FPDF_GetFormType(self._handle) == pdfium.FORMTYPE_XFA_FULL:
            yield _XFA_WARNING
        for font in find_missing_fonts(page, geometry.box) if borrows_fonts(page) else ():
            yield f"{MISSING_FONT}{font} is neither embedded nor installed"

    def _find_defect(self) -> str | None:
        # PDFium patches up what it can of a truncated file, and draws the missing parts blank.
        if self._was_repaired and (defect := find_defect(self._contents)):
            return defect
        return "the document has no pages" if self.page_count < 1 else None

    @contextlib.contextmanager
    def _page(self, number: int) -> Iterator[Any]:
        if number > self.page_count:
            cause = f"the document has only {self.page_count} page(s)"
            raise InvalidDocument(self._name, number, cause)
        page = pdfium.FPDF_LoadPage(self._handle, number - 1)
        if not page:
            cause = "the page is missing or damaged"
            if self.count_pages() == number < self.page_count:
                cause += f", as are the rest of the {self.page_count:,} that the file claims"
            raise InvalidDocument(self._name, number, cause)
        if self._form is None:
            _hide_form_fields(page)
        pdfium.FORM_OnAfterLoadPage(page, self._form)
        try:
            yield page
        finally:
            pdfium.FORM_OnBeforeClosePage(page, self._form)
            pdfium.FPDF_ClosePage(page)


def _load(contents: Contents, name: str, options: Options) -> tuple[Any, bytes]:
    """The document, and the password that opened it."""
    passwords = options.document.password.candidates
    for password in (b"", *passwords):
        if contents.path is not None:
            handle = pdfium.FPDF_LoadDocument(os.fsencode(contents.path), password)
        else:
            handle = pdfium.FPDF_LoadMemDocument64(contents.data, contents.size, password)
        if handle:
            return handle, password
        error = pdfium.FPDF_GetLastError()
        if error == pdfium.FPDF_ERR_SECURITY:
            raise PasswordError(name, None, "it is encrypted in a way that PDFium cannot read")
        if error != pdfium.FPDF_ERR_PASSWORD:
            raise InvalidDocument(name, None, find_defect(contents) or "the PDF is damaged")
    option = options.name_of("password")
    problem = "no password given opens it" if passwords else f"needs a password ({option})"
    raise PasswordError(name, None, f"it is encrypted, and {problem}")


def _hide_form_fields(page: Any) -> None:
    """They are annotations too, and would be drawn with the others."""
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        if pdfium.FPDFAnnot_GetSubtype(annotation) == pdfium.FPDF_ANNOT_WIDGET:
            pdfium.FPDFAnnot_SetFlags(annotation, pdfium.FPDF_ANNOT_FLAG_HIDDEN)
        pdfium.FPDFPage_CloseAnnot(annotation)

"""One open document, and its pages."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pypdfium2_raw as pdfium

from fastexec import CancellationToken
from fastexec.pdf.diagnosis import find_defect
from fastexec.pdf.drawing.geometry import measure
from fastexec.pdf.drawing.inspector import Inspector
from fastexec.pdf.drawing.painting import paint
from fastexec.pdf.drawing.survey import borrows_fonts
from fastexec.pdf.drawing.text import find_missing_fonts, read_text
from fastexec.pdf.errors import InvalidDocument, PasswordError
from fastexec.pdf.options import Options
from fastexec.pdf.page import Geometry
from fastexec.pdf.raster import Canvas
from fastexec.pdf.steps import Document

_XFA_WARNING = "the document is an XFA form, of which only the fallback page can be drawn"


class Drawing(NamedTuple):
    """What is known of the page on the canvas."""

    geometry: Geometry
    text: str | None
    warnings: tuple[str, ...]


class PdfDocument:
    def __init__(self, source: Document, passwords: Sequence[bytes], with_forms: bool) -> None:
        self._source = source  # PDFium borrows its data
        self._size = os.path.getsize(source.label) if source.data is None else len(source.data)
        self._handle, password = _load(source, passwords)
        self._was_repaired = not pdfium.FPDF_DocumentHasValidCrossReferenceTable(self._handle)
        self._inspector = Inspector(source, self._size, password)
        # Even without /AcroForm: a file can have filled widgets and no such entry.
        self._form_callbacks = pdfium.FPDF_FORMFILLINFO(version=2)  # must outlive the environment
        self._form = None
        if with_forms:
            self._form = pdfium.FPDFDOC_InitFormFillEnvironment(self._handle, self._form_callbacks)
        self.page_count: int = pdfium.FPDF_GetPageCount(self._handle)
        self.pages_drawn = 0
        if defect := self._find_defect():
            self.close()
            raise InvalidDocument(source.label, None, defect)

    @property
    def bytes_held(self) -> int:
        """Roughly how much of the file PDFium has parsed, and so keeps."""
        return self._size * min(self.pages_drawn, self.page_count) // self.page_count

    def close(self) -> None:
        self._inspector.close()
        pdfium.FPDFDOC_ExitFormFillEnvironment(self._form)
        pdfium.FPDF_CloseDocument(self._handle)

    def page_sizes(self) -> list[tuple[float, float]]:
        """A page that is missing has (0, 0)."""
        sizes = []
        for index in range(self.page_count):
            size = pdfium.FS_SIZEF()
            pdfium.FPDF_GetPageSizeByIndexF(self._handle, index, ctypes.byref(size))
            sizes.append((round(size.width, 3), round(size.height, 3)))
        return sizes

    def draw(
        self, number: int, options: Options, canvas: Canvas, token: CancellationToken
    ) -> Drawing:
        self.pages_drawn += 1
        with self._page(number) as page:
            geometry = measure(page, options.appearance, self._source.label, number)
            inspect = functools.partial(self._inspect, number)
            if not paint(page, self._form, geometry, options.appearance, canvas, token, inspect):
                raise InvalidDocument(self._source.label, number, "PDFium could not draw it")
            text = read_text(page, geometry.box) if options.scope.text else None
            return Drawing(geometry, text, tuple(self._warnings(page, geometry)))

    def _inspect(self, number: int, most_bytes: int) -> bytes:
        # Opening a file that needs repair means reading all of it.
        return b"" if self._was_repaired else self._inspector.dictionaries(number, most_bytes)

    def _warnings(self, page: Any, geometry: Geometry) -> Iterator[str]:
        if pdfium.FPDF_GetFormType(self._handle) == pdfium.FORMTYPE_XFA_FULL:
            yield _XFA_WARNING
        for font in find_missing_fonts(page, geometry.box) if borrows_fonts(page) else ():
            yield f"text is blank where the font {font} is neither embedded nor installed"

    def _find_defect(self) -> str | None:
        # PDFium patches up what it can of a truncated file, and draws the missing parts blank.
        if self._was_repaired and (defect := find_defect(self._source)):
            return defect
        return "the document has no pages" if self.page_count < 1 else None

    @contextlib.contextmanager
    def _page(self, number: int) -> Iterator[Any]:
        if number > self.page_count:
            cause = f"the document has only {self.page_count} page(s)"
            raise InvalidDocument(self._source.label, number, cause)
        page = pdfium.FPDF_LoadPage(self._handle, number - 1)
        if not page:
            raise InvalidDocument(self._source.label, number, "the page is missing or damaged")
        if self._form is None:
            _hide_form_fields(page)
        pdfium.FORM_OnAfterLoadPage(page, self._form)
        try:
            yield page
        finally:
            pdfium.FORM_OnBeforeClosePage(page, self._form)
            pdfium.FPDF_ClosePage(page)


def _load(source: Document, passwords: Sequence[bytes]) -> tuple[Any, bytes]:
    """The document, and the password that opened it."""
    label = source.label
    for password in (b"", *passwords):
        if source.data is None:
            handle = pdfium.FPDF_LoadDocument(os.fsencode(label), password)
        else:
            handle = pdfium.FPDF_LoadMemDocument64(source.data, len(source.data), password)
        if handle:
            return handle, password
        error = pdfium.FPDF_GetLastError()
        if error == pdfium.FPDF_ERR_SECURITY:
            raise PasswordError(label, None, "it is encrypted in a way that PDFium cannot read")
        if error != pdfium.FPDF_ERR_PASSWORD:
            raise InvalidDocument(label, None, find_defect(source) or "the PDF is damaged")
    problem = "no password given opens it" if passwords else "needs a password (--password)"
    raise PasswordError(label, None, f"it is encrypted, and {problem}")


def _hide_form_fields(page: Any) -> None:
    """They are annotations too, and would be drawn with the others."""
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        if pdfium.FPDFAnnot_GetSubtype(annotation) == pdfium.FPDF_ANNOT_WIDGET:
            pdfium.FPDFAnnot_SetFlags(annotation, pdfium.FPDF_ANNOT_FLAG_HIDDEN)
        pdfium.FPDFPage_CloseAnnot(annotation)

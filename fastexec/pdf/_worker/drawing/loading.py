"""A document as PDFium has it open, and the loading of its pages."""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from typing import Any

import pypdfium2_raw as pdfium

from fastexec.pdf._storage.sources import Contents


class LoadError(Exception):
    """Its argument is PDFium's error code."""


class LoadedPdf:
    def __init__(self, contents: Contents, password: bytes, *, draws_forms: bool) -> None:
        """Raises LoadError."""
        self._contents = contents  # PDFium borrows its data
        if contents.path is not None:
            self._handle = pdfium.FPDF_LoadDocument(os.fsencode(contents.path), password)
        else:
            self._handle = pdfium.FPDF_LoadMemDocument64(contents.data, contents.size, password)
        if not self._handle:
            raise LoadError(pdfium.FPDF_GetLastError())
        self.was_repaired = not pdfium.FPDF_DocumentHasValidCrossReferenceTable(self._handle)
        # Even without /AcroForm: a file can have filled widgets and no such entry.
        self._form_callbacks = pdfium.FPDF_FORMFILLINFO(version=2)  # must outlive the environment
        self.form: Any = None
        if draws_forms:
            self.form = pdfium.FPDFDOC_InitFormFillEnvironment(self._handle, self._form_callbacks)
        self.page_count: int = pdfium.FPDF_GetPageCount(self._handle)
        self.is_xfa = pdfium.FPDF_GetFormType(self._handle) == pdfium.FORMTYPE_XFA_FULL
        self._latest_page: Any = None

    def close(self) -> None:
        self.release_page()
        pdfium.FPDFDOC_ExitFormFillEnvironment(self.form)
        pdfium.FPDF_CloseDocument(self._handle)

    def size_of(self, number: int) -> tuple[float, float] | None:
        """In the page's own units, or None if it is missing."""
        size = pdfium.FS_SIZEF()
        if not pdfium.FPDF_GetPageSizeByIndexF(self._handle, number - 1, ctypes.byref(size)):
            return None
        return size.width, size.height

    @contextlib.contextmanager
    def page(self, number: int) -> Iterator[Any]:
        """The page, or None if it is missing."""
        page = pdfium.FPDF_LoadPage(self._handle, number - 1) or None
        # Only now, since PDFium drops a font and its glyphs when no open page uses it.
        self.release_page()
        self._latest_page = page
        if self.form is None:
            _hide_form_fields(page)
        pdfium.FORM_OnAfterLoadPage(page, self.form)
        try:
            yield page
        finally:
            pdfium.FORM_OnBeforeClosePage(page, self.form)

    def release_page(self) -> None:
        """Close the page that was loaded last."""
        pdfium.FPDF_ClosePage(self._latest_page)
        self._latest_page = None


def _hide_form_fields(page: Any) -> None:
    """They are annotations too, and would be drawn with the others."""
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        if pdfium.FPDFAnnot_GetSubtype(annotation) == pdfium.FPDF_ANNOT_WIDGET:
            pdfium.FPDFAnnot_SetFlags(annotation, pdfium.FPDF_ANNOT_FLAG_HIDDEN)
        pdfium.FPDFPage_CloseAnnot(annotation)

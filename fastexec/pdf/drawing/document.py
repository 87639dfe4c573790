"""One open document, and drawing its pages."""

import contextlib
import ctypes
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pypdfium2_raw as pdfium

from fastexec import CancellationToken
from fastexec.pdf.diagnosis import find_defect
from fastexec.pdf.drawing.geometry import measure
from fastexec.pdf.drawing.survey import borrows_fonts
from fastexec.pdf.drawing.text import find_missing_fonts, read_text
from fastexec.pdf.errors import InvalidDocument, PasswordError
from fastexec.pdf.options import Appearance, Options
from fastexec.pdf.page import Geometry
from fastexec.pdf.raster import Canvas, Pause
from fastexec.pdf.steps import Document

_NO_ANTIALIASING = (
    pdfium.FPDF_RENDER_NO_SMOOTHTEXT
    | pdfium.FPDF_RENDER_NO_SMOOTHPATH
    | pdfium.FPDF_RENDER_NO_SMOOTHIMAGE
)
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
        self._handle = _load(source, passwords)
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
            if not self._paint(page, geometry, options.appearance, canvas, token):
                raise InvalidDocument(self._source.label, number, "PDFium could not draw it")
            text = read_text(page, geometry.box) if options.scope.text else None
            return Drawing(geometry, text, tuple(self._warnings(page, geometry)))

    def _paint(
        self,
        page: Any,
        geometry: Geometry,
        appearance: Appearance,
        canvas: Canvas,
        token: CancellationToken,
    ) -> bool:
        flags = pdfium.FPDF_ANNOT if appearance.annotations else 0
        flags |= _NO_ANTIALIASING if appearance.draft else 0
        placement = (0, 0, geometry.width, geometry.height, appearance.rotate // 90, flags)
        has_paper = appearance.color != "rgba"
        # Blend modes must not see the paper, so such pages get it afterwards.
        starts_clear = not has_paper or bool(pdfium.FPDFPage_HasTransparency(page))
        canvas.reset(geometry.width, geometry.height, transparent=starts_clear)
        with _bitmap_on(canvas) as bitmap:
            if not _draw_contents(bitmap, page, placement, token):
                return False
            pdfium.FPDF_FFLDraw(self._form, bitmap, page, *placement)
        if starts_clear and has_paper:
            canvas.flatten()
        return True

    def _warnings(self, page: Any, geometry: Geometry) -> Iterator[str]:
        if pdfium.FPDF_GetFormType(self._handle) == pdfium.FORMTYPE_XFA_FULL:
            yield _XFA_WARNING
        for font in find_missing_fonts(page, geometry.box) if borrows_fonts(page) else ():
            yield f"text is blank where the font {font} is neither embedded nor installed"

    def _find_defect(self) -> str | None:
        # PDFium patches up what it can of a truncated file, and draws the missing parts blank.
        was_repaired = not pdfium.FPDF_DocumentHasValidCrossReferenceTable(self._handle)
        if was_repaired and (defect := find_defect(self._source)):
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


def _load(source: Document, passwords: Sequence[bytes]) -> Any:
    label = source.label
    for password in (b"", *passwords):
        if source.data is None:
            handle = pdfium.FPDF_LoadDocument(os.fsencode(label), password)
        else:
            handle = pdfium.FPDF_LoadMemDocument64(source.data, len(source.data), password)
        if handle:
            return handle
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


@contextlib.contextmanager
def _bitmap_on(canvas: Canvas) -> Iterator[Any]:
    bitmap = pdfium.FPDFBitmap_CreateEx(
        canvas.width, canvas.height, pdfium.FPDFBitmap_BGRA, canvas.address, canvas.width * 4
    )
    try:
        yield bitmap
    finally:
        pdfium.FPDFBitmap_Destroy(bitmap)


def _draw_contents(
    bitmap: Any, page: Any, placement: tuple[int, ...], token: CancellationToken
) -> bool:
    pause = Pause(token)
    pause_pointer = ctypes.cast(pause.address, ctypes.POINTER(pdfium.IFSDK_PAUSE))
    try:
        status = pdfium.FPDF_RenderPageBitmap_Start(bitmap, page, *placement, pause_pointer)
        while status == pdfium.FPDF_RENDER_TOBECONTINUED:
            token.throw_if_cancelled()
            status = pdfium.FPDF_RenderPage_Continue(page, pause_pointer)
    finally:
        pdfium.FPDF_RenderPage_Close(page)
    return bool(status == pdfium.FPDF_RENDER_DONE)

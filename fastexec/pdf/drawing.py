"""Drawing pages with PDFium. Only worker processes import this, and only this imports PDFium.

PDFium allows one call at a time per process, even on different documents.
"""

import contextlib
import ctypes
import os
from collections.abc import Iterator, Sequence
from typing import Any

import pypdfium2_raw as pdfium

from fastexec import CancellationToken
from fastexec.pdf.diagnosis import find_defect
from fastexec.pdf.errors import InvalidDocument, PageTooLarge, PasswordError
from fastexec.pdf.options import Appearance
from fastexec.pdf.raster import Canvas, Pause

MAX_SIDE = 32_000  # PDFium silently clamps paths beyond this
MAX_PIXELS = 256_000_000

_POINTS_PER_INCH = 72
_NO_ANTIALIASING = (
    pdfium.FPDF_RENDER_NO_SMOOTHTEXT
    | pdfium.FPDF_RENDER_NO_SMOOTHPATH
    | pdfium.FPDF_RENDER_NO_SMOOTHIMAGE
)

pdfium.FPDF_InitLibraryWithConfig(pdfium.FPDF_LIBRARY_CONFIG(version=2))


class PdfDocument:
    """An open PDF, with a form environment."""

    def __init__(self, path: str, passwords: Sequence[str]) -> None:
        self._path = path
        self._handle = _load(path, passwords)
        # Even without /AcroForm: a file can have filled widgets and no such entry.
        self._form_callbacks = pdfium.FPDF_FORMFILLINFO(version=2)  # must outlive the environment
        self._form = pdfium.FPDFDOC_InitFormFillEnvironment(self._handle, self._form_callbacks)
        self.page_count: int = pdfium.FPDF_GetPageCount(self._handle)
        if defect := self._find_defect():
            self.close()
            raise InvalidDocument(path, None, defect)

    def close(self) -> None:
        pdfium.FPDFDOC_ExitFormFillEnvironment(self._form)
        pdfium.FPDF_CloseDocument(self._handle)

    def draw(
        self, number: int, appearance: Appearance, canvas: Canvas, token: CancellationToken
    ) -> None:
        """Leave the page on the canvas, on white paper, with its annotations and form values."""
        flags = pdfium.FPDF_ANNOT | (_NO_ANTIALIASING if appearance.draft else 0)
        with self._page(number) as page:
            width, height = self._pixel_size(page, number, appearance.dpi)
            # Blend modes must not see the paper, so such pages get it afterwards.
            has_transparency = bool(pdfium.FPDFPage_HasTransparency(page))
            canvas.reset(width, height, transparent=has_transparency)
            placement = (0, 0, width, height, 0, flags)
            with _bitmap_on(canvas) as bitmap:
                if not _draw_contents(bitmap, page, placement, token):
                    raise InvalidDocument(self._path, number, "PDFium could not draw it")
                pdfium.FPDF_FFLDraw(self._form, bitmap, page, *placement)
        if has_transparency:
            canvas.flatten()

    def _find_defect(self) -> str | None:
        # PDFium patches up what it can of a truncated file, and draws the missing parts blank.
        was_repaired = not pdfium.FPDF_DocumentHasValidCrossReferenceTable(self._handle)
        if was_repaired and (defect := find_defect(self._path)):
            return defect
        return "the document has no pages" if self.page_count < 1 else None

    @contextlib.contextmanager
    def _page(self, number: int) -> Iterator[Any]:
        page = pdfium.FPDF_LoadPage(self._handle, number - 1)
        if not page:
            raise InvalidDocument(self._path, number, "the page is missing or damaged")
        pdfium.FORM_OnAfterLoadPage(page, self._form)
        try:
            yield page
        finally:
            pdfium.FORM_OnBeforeClosePage(page, self._form)
            pdfium.FPDF_ClosePage(page)

    def _pixel_size(self, page: Any, number: int, dpi: float) -> tuple[int, int]:
        points = pdfium.FPDF_GetPageWidthF(page), pdfium.FPDF_GetPageHeightF(page)
        if not all(side > 0 for side in points):
            cause = "the page is empty: its CropBox and MediaBox do not overlap"
            raise InvalidDocument(self._path, number, cause)
        width, height = (max(round(side * dpi / _POINTS_PER_INCH), 1) for side in points)
        if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
            raise PageTooLarge(
                self._path,
                number,
                f"it would be {width:,} x {height:,} pixels, past the limit of {MAX_SIDE:,} a side "
                f"or {MAX_PIXELS // 1_000_000} megapixels; lower --dpi",
            )
        return width, height


def _load(path: str, passwords: Sequence[str]) -> Any:
    for password in ("", *passwords):
        handle = pdfium.FPDF_LoadDocument(os.fsencode(path), os.fsencode(password))
        if handle:
            return handle
        error = pdfium.FPDF_GetLastError()
        if error == pdfium.FPDF_ERR_SECURITY:
            raise PasswordError(path, None, "it is encrypted in a way that PDFium does not support")
        if error != pdfium.FPDF_ERR_PASSWORD:
            raise InvalidDocument(path, None, find_defect(path) or "the PDF is damaged")
    problem = "no password given opens it" if passwords else "needs a password (--password)"
    raise PasswordError(path, None, f"it is encrypted, and {problem}")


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

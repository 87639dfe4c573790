"""Putting a loaded page on the canvas."""

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any

import pypdfium2_raw as pdfium

from fastexec import CancellationToken
from fastexec.pdf._options import ImageOptions
from fastexec.pdf._worker.drawing.images import find_plain_images
from fastexec.pdf._worker.drawing.survey import show_only
from fastexec.pdf._worker.raster import Canvas, Pause
from fastexec.pdf._worker.reading.inventory import Inventory
from fastexec.pdf.results import Geometry

_NO_ANTIALIASING = (
    pdfium.FPDF_RENDER_NO_SMOOTHTEXT
    | pdfium.FPDF_RENDER_NO_SMOOTHPATH
    | pdfium.FPDF_RENDER_NO_SMOOTHIMAGE
)


def paint(
    page: Any,
    form: Any,
    geometry: Geometry,
    image_options: ImageOptions,
    canvas: Canvas,
    token: CancellationToken,
    inventory: Inventory | None,
) -> bool:
    """Return False if PDFium fails."""
    has_paper = image_options.color != "rgba"
    # Blend modes must not see the paper, so such pages get it afterwards.
    starts_clear = not has_paper or bool(pdfium.FPDFPage_HasTransparency(page))
    canvas.reset(geometry.width, geometry.height, transparent=starts_clear)
    turns = image_options.rotate // 90
    area = (0, 0, geometry.width, geometry.height, turns)
    flags = _NO_ANTIALIASING if image_options.draft else 0
    # A draft's scaling is as fast as ours.
    images = (
        []
        if image_options.exact or image_options.draft or inventory is None
        else find_plain_images(page, canvas, turns, inventory)
    )
    last_flags = flags | (pdfium.FPDF_ANNOT if image_options.annotations else 0)
    with _bitmap_on(canvas) as bitmap:
        # PDFium draws what lies between our images, and any that we turn out not to manage.
        drawn = 0
        for image in images:
            token.throw_if_cancelled()
            show_only(page, drawn, image.index_on_page)
            if not _draw_shown(bitmap, page, (*area, flags), token):
                return False
            drawn = image.index_on_page + image.draw(canvas)
            show_only(page, drawn)
        if not _draw_shown(bitmap, page, (*area, last_flags), token):
            return False
        if images:
            show_only(page, 0)  # for reading the text
        pdfium.FPDF_FFLDraw(form, bitmap, page, *area, last_flags)
    if starts_clear and has_paper:
        canvas.flatten()
    return True


@contextlib.contextmanager
def _bitmap_on(canvas: Canvas) -> Iterator[Any]:
    bitmap = pdfium.FPDFBitmap_CreateEx(
        canvas.width, canvas.height, pdfium.FPDFBitmap_BGRA, canvas.address, canvas.width * 4
    )
    try:
        yield bitmap
    finally:
        pdfium.FPDFBitmap_Destroy(bitmap)


def _draw_shown(
    bitmap: Any, page: Any, arguments: tuple[int, ...], token: CancellationToken
) -> bool:
    pause = Pause(token)
    pause_pointer = ctypes.cast(pause.address, ctypes.POINTER(pdfium.IFSDK_PAUSE))
    try:
        status = pdfium.FPDF_RenderPageBitmap_Start(bitmap, page, *arguments, pause_pointer)
        while status == pdfium.FPDF_RENDER_TOBECONTINUED:
            token.throw_if_cancelled()
            status = pdfium.FPDF_RenderPage_Continue(page, pause_pointer)
    finally:
        pdfium.FPDF_RenderPage_Close(page)
    return bool(status == pdfium.FPDF_RENDER_DONE)

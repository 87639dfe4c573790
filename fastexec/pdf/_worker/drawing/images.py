"""Large images that are plain enough for us to scale, which we do faster than PDFium.

PDFium still decodes them. Decoding a JPEG straight to a smaller size would be faster yet, but
changes saturated colours and fine text.
"""

import ctypes
import math
import os
from typing import Any, NamedTuple

import pypdfium2_raw as pdfium

from fastexec.pdf._worker.drawing.placement import Placement, page_to_canvas, place
from fastexec.pdf._worker.drawing.survey import find_images
from fastexec.pdf._worker.raster import Axis, Canvas, paste
from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.inventory import Inventory

_FEWEST_PIXELS = 500_000  # fewer do not repay the checks
_MOST_PIXELS = 11_000_000  # more need fresh memory, which costs what we would save
_MOST_IMAGES = 32  # each costs a walk over the page's objects
_MOST_ENLARGEMENT = 7  # in area. From 8, PDFium stops interpolating.
_SHORTEST_SIDE = 8
_JPEG_BLOCK = 8
_MASK_KEYS = {"/SMask", "/Mask"}
_PIXEL_SIZES = {pdfium.FPDFBitmap_Gray: 1, pdfium.FPDFBitmap_BGR: 3, pdfium.FPDFBitmap_BGRx: 4}

# Elsewhere, PDFium's compiler may fuse operations, and so place an image differently.
_PLACEMENT_IS_KNOWN = os.uname().machine == "x86_64"


class PlainImage(NamedTuple):
    index_on_page: int
    handle: Any
    size: tuple[int, int]
    placement: Placement

    def draw(self, canvas: Canvas) -> bool:
        """Return False, having drawn nothing, if it has to be left to PDFium after all."""
        bitmap = pdfium.FPDFImageObj_GetBitmap(self.handle)
        try:
            size = pdfium.FPDFBitmap_GetWidth(bitmap), pdfium.FPDFBitmap_GetHeight(bitmap)
            pixel_size = _PIXEL_SIZES.get(pdfium.FPDFBitmap_GetFormat(bitmap))
            if size != self.size or pixel_size is None:
                return False
            stride, placement = pdfium.FPDFBitmap_GetStride(bitmap), self.placement
            memory = ctypes.c_ubyte * (stride * size[1])
            pixels = memoryview(memory.from_address(pdfium.FPDFBitmap_GetBuffer(bitmap))).cast("B")
            columns = Axis(size[0], placement.columns, placement.visible_columns)
            rows = Axis(size[1], placement.rows, placement.visible_rows)
            paste(canvas, pixels, stride, pixel_size, columns, rows, placement.transposed)
            return True
        finally:
            pdfium.FPDFBitmap_Destroy(bitmap)


def find_plain_images(
    page: Any, canvas: Canvas, quarter_turns: int, inventory: Inventory
) -> list[PlainImage]:
    large = find_images(page, _FEWEST_PIXELS)
    if (
        not 0 < len(large) <= _MOST_IMAGES
        or not _PLACEMENT_IS_KNOWN
        or _has_complications(inventory)
    ):
        return []
    to_canvas = page_to_canvas(page, canvas.width, canvas.height, quarter_turns)
    images = []
    for index, width, height in large:
        handle, size = pdfium.FPDFPage_GetObject(page, index), (width, height)
        placement = place(handle, to_canvas, canvas.width, canvas.height)
        if placement and _is_worth_scaling(size, placement) and _looks_plain(page, handle):
            if b"DCTDecode" in _filters(handle) and _pdfium_may_shrink(size, placement, canvas):
                continue
            images.append(PlainImage(index, handle, size, placement))
    # An inline image is not in the inventory.
    sizes = {(image.get("/Width"), image.get("/Height")) for image in inventory.images}
    return [image for image in images if image.size in sizes]


def _has_complications(inventory: Inventory) -> bool:
    """Whether anything may make an image look other than its own pixels."""
    return (
        inventory.has_default_spaces
        or bool(inventory.layer_markers or inventory.losses)
        or any(
            _MASK_KEYS & image.keys() or image.get("/ImageMask") is True
            for image in inventory.images
        )
        or any(
            objects.is_dictionary(state.get("/SMask")) or _has_transfer(state)
            for state in inventory.states
        )
    )


def _has_transfer(state: Any) -> bool:
    return any(key in state and not objects.name(state, key) for key in ("/TR", "/TR2"))


def _is_worth_scaling(size: tuple[int, int], placement: Placement) -> bool:
    pixels = math.prod(size)
    return (
        min(*size, *placement.size) >= _SHORTEST_SIDE
        and pixels <= _MOST_PIXELS
        and math.prod(placement.size) <= _MOST_ENLARGEMENT * pixels
    )


def _looks_plain(page: Any, image: Any) -> bool:
    """As far as PDFium's API shows."""
    filters = _filters(image)
    if (
        not filters
        or b"JPXDecode" in filters  # it may have alpha, and PDFium can skip its detail
        or pdfium.FPDFPageObj_HasTransparency(image)
    ):
        return False
    facts = pdfium.FPDF_IMAGEOBJ_METADATA()
    pdfium.FPDFImageObj_GetImageMetadata(image, page, facts)
    return bool(facts.colorspace != pdfium.FPDF_COLORSPACE_UNKNOWN)  # as a stencil's is


def _pdfium_may_shrink(size: tuple[int, int], placement: Placement, canvas: Canvas) -> bool:
    """It decodes a JPEG of whole blocks straight to a smaller size, if the canvas is smaller."""
    wanted = (min(side, canvas.width, canvas.height) for side in placement.size)
    sides = zip(size, wanted, strict=True)
    return all(side % _JPEG_BLOCK == 0 and side >= 2 * least for side, least in sides)


def _filters(image: Any) -> list[bytes]:
    names = []
    for index in range(pdfium.FPDFImageObj_GetImageFilterCount(image)):
        name = ctypes.create_string_buffer(32)
        pdfium.FPDFImageObj_GetImageFilter(image, index, name, len(name))
        names.append(name.value)
    return names

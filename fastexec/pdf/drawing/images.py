"""Large images that are plain enough for us to scale, which we do faster than PDFium."""

import ctypes
import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import pypdfium2_raw as pdfium

from fastexec.pdf.drawing.placement import Placement, page_to_canvas, place
from fastexec.pdf.drawing.survey import find_images
from fastexec.pdf.raster import Axis, Canvas, paste

_FEWEST_PIXELS = 500_000  # fewer do not repay the checks
_MOST_PIXELS = 40_000_000  # PDFium needs less memory for more
_MOST_IMAGES = 32  # each costs a walk over the page's objects
_MOST_ENLARGEMENT = 7  # in area. From 8, PDFium stops interpolating.
_MOST_OTHER_BYTES = 2 << 20  # in the page's fonts and the like, which inspecting it copies
_PIXEL_SIZES = {pdfium.FPDFBitmap_Gray: 1, pdfium.FPDFBitmap_BGR: 3, pdfium.FPDFBitmap_BGRx: 4}

# Elsewhere, PDFium's compiler may fuse operations, and so place an image differently.
_PLACEMENT_IS_KNOWN = os.uname().machine == "x86_64"

# Whatever can make an image look other than its own pixels: masks, layers, transfer functions
# and substitute colour spaces.
_COMPLICATION = (
    rb"/(SMask(?!/None)|Mask|ImageMask(?! false)|OC|Properties|TR2?(?!/)|Default(Gray|RGB|CMYK))\b"
)


class PlainImage(NamedTuple):
    index_on_page: int
    handle: Any
    size: tuple[int, int]
    placement: Placement
    stream_size: int


def find_plain_images(
    page: Any, canvas: Canvas, quarter_turns: int, inspect: Callable[[int], bytes]
) -> list[PlainImage]:
    """`inspect` gives the page's dictionaries, unless it has more than so many bytes."""
    large = find_images(page, _FEWEST_PIXELS, _MOST_PIXELS)
    if not 0 < len(large) <= _MOST_IMAGES or not _PLACEMENT_IS_KNOWN:
        return []
    to_canvas = page_to_canvas(page, canvas.width, canvas.height, quarter_turns)
    images = []
    for index, width, height in large:
        handle = pdfium.FPDFPage_GetObject(page, index)
        placement = place(handle, to_canvas, canvas.width, canvas.height)
        if placement and _is_scalable(width, height, placement) and _is_opaque(handle, page):
            stream_size = pdfium.FPDFImageObj_GetImageDataRaw(handle, None, 0)
            images.append(PlainImage(index, handle, (width, height), placement, stream_size))
    if not images:
        return []
    text = inspect(sum(image.stream_size for image in images) + _MOST_OTHER_BYTES)
    if re.search(_COMPLICATION, text):
        return []
    # An inline image has no dictionary there.
    return [image for image in images if re.search(rb"/Length %d\b" % image.stream_size, text)]


def draw_image(image: PlainImage, canvas: Canvas, smooth: bool) -> bool:
    """Return False, having drawn nothing, if it has to be left to PDFium after all."""
    bitmap = pdfium.FPDFImageObj_GetBitmap(image.handle)
    try:
        size = pdfium.FPDFBitmap_GetWidth(bitmap), pdfium.FPDFBitmap_GetHeight(bitmap)
        pixel_size = _PIXEL_SIZES.get(pdfium.FPDFBitmap_GetFormat(bitmap))
        if size != image.size or pixel_size is None:
            return False
        address, stride = pdfium.FPDFBitmap_GetBuffer(bitmap), pdfium.FPDFBitmap_GetStride(bitmap)
        placement = image.placement
        columns = Axis(size[0], placement.columns, placement.visible_columns, smooth)
        rows = Axis(size[1], placement.rows, placement.visible_rows, smooth)
        paste(canvas, address, stride, pixel_size, columns, rows, placement.transposed)
        return True
    finally:
        pdfium.FPDFBitmap_Destroy(bitmap)


def _is_scalable(width: int, height: int, placement: Placement) -> bool:
    columns, rows = (abs(end - start) for start, end in (placement.columns, placement.rows))
    return (
        min(width, height, columns, rows) > 8
        and columns * rows < _MOST_ENLARGEMENT * width * height
    )


def _is_opaque(image: Any, page: Any) -> bool:
    """As far as PDFium's API shows. A stencil has no colour space, and JPEG 2000 may have alpha."""
    filters = [
        _filter(image, index) for index in range(pdfium.FPDFImageObj_GetImageFilterCount(image))
    ]
    if not filters or b"JPXDecode" in filters or pdfium.FPDFPageObj_HasTransparency(image):
        return False
    facts = pdfium.FPDF_IMAGEOBJ_METADATA()
    pdfium.FPDFImageObj_GetImageMetadata(image, page, facts)
    return bool(facts.colorspace != pdfium.FPDF_COLORSPACE_UNKNOWN)


def _filter(image: Any, index: int) -> bytes:
    name = ctypes.create_string_buffer(32)
    pdfium.FPDFImageObj_GetImageFilter(image, index, name, len(name))
    return name.value

"""Finding the large images that are plain enough for us to draw, which is faster than PDFium."""

import ctypes
import os
import re
from collections.abc import Callable
from typing import Any

import pypdfium2_raw as pdfium

from fastexec.pdf.drawing.placement import Placement, page_to_canvas, place
from fastexec.pdf.drawing.plain_image import PlainImage
from fastexec.pdf.drawing.survey import find_images
from fastexec.pdf.raster import Canvas

_FEWEST_PIXELS = 500_000  # fewer do not repay the checks
_MOST_IMAGES = 32  # each costs a walk over the page's objects
_MOST_ENLARGEMENT = 7  # in area. From 8, PDFium stops interpolating.
_SHORTEST_SIDE = 8
_MOST_OTHER_BYTES = 2 << 20  # in the page's fonts and the like, which inspecting it copies
_JPEG_BLOCK = 8
_JPEG_MODES = {pdfium.FPDF_COLORSPACE_DEVICEGRAY: "L", pdfium.FPDF_COLORSPACE_DEVICERGB: "RGB"}

# Elsewhere, PDFium's compiler may fuse operations, and so place an image differently.
_PLACEMENT_IS_KNOWN = os.uname().machine == "x86_64"

# Whatever can make an image look other than its own pixels: masks, layers, transfer functions
# and substitute colour spaces.
_COMPLICATION = (
    rb"/(SMask(?!/None)|Mask|ImageMask(?! false)|OC|Properties|TR2?(?!/)|Default(Gray|RGB|CMYK))\b"
)
# And whatever can make those pixels other than its JPEG's. A channel that /Decode omits is black.
_RECOLOURING = rb"/(Decode(?!\[( 0 1){%d,}\])|ColorTransform)\b"


def find_plain_images(
    page: Any, canvas: Canvas, quarter_turns: int, inspect: Callable[[int], bytes]
) -> list[PlainImage]:
    """`inspect` gives the page's dictionaries, unless it has more than so many bytes."""
    large = find_images(page, _FEWEST_PIXELS)
    if not 0 < len(large) <= _MOST_IMAGES or not _PLACEMENT_IS_KNOWN:
        return []
    to_canvas = page_to_canvas(page, canvas.width, canvas.height, quarter_turns)
    images = []
    for index, width, height in large:
        handle = pdfium.FPDFPage_GetObject(page, index)
        placement = place(handle, to_canvas, canvas.width, canvas.height)
        if placement and (image := _examine(page, index, handle, (width, height), placement)):
            images.append(image)
    if not images:
        return []
    text = inspect(sum(image.stream_size for image in images) + _MOST_OTHER_BYTES)
    if re.search(_COMPLICATION, text):
        return []
    modes = _JPEG_MODES.values()
    recoloured = {mode for mode in modes if re.search(_RECOLOURING % len(mode), text)}
    images = [
        image._replace(jpeg_mode=None) if image.jpeg_mode in recoloured else image
        for image in images
    ]
    # An inline image has no dictionary there.
    return [image for image in images if re.search(rb"/Length %d\b" % image.stream_size, text)]


def _examine(
    page: Any, index: int, handle: Any, size: tuple[int, int], placement: Placement
) -> PlainImage | None:
    """The image, if it is plain as far as PDFium's API shows."""
    columns, rows = placement.size
    filters = _filters(handle)
    if (
        min(*size, columns, rows) < _SHORTEST_SIDE
        or columns * rows > _MOST_ENLARGEMENT * size[0] * size[1]
        or not filters  # inspecting would deflate it
        or b"JPXDecode" in filters  # it may have alpha, and PDFium can skip its detail
        or (b"DCTDecode" in filters and _pdfium_may_shrink(size, placement))
        or pdfium.FPDFPageObj_HasTransparency(handle)
    ):
        return None
    facts = pdfium.FPDF_IMAGEOBJ_METADATA()
    pdfium.FPDFImageObj_GetImageMetadata(handle, page, facts)
    if facts.colorspace == pdfium.FPDF_COLORSPACE_UNKNOWN:  # a stencil
        return None
    jpeg_mode = _JPEG_MODES.get(facts.colorspace) if filters == [b"DCTDecode"] else None
    stream_size = pdfium.FPDFImageObj_GetImageDataRaw(handle, None, 0)
    return PlainImage(index, handle, size, placement, stream_size, jpeg_mode)


def _pdfium_may_shrink(size: tuple[int, int], placement: Placement) -> bool:
    """It decodes a JPEG straight to a smaller size too, if that is made of whole blocks."""
    sides = zip(size, placement.size, strict=True)
    return all(side % _JPEG_BLOCK == 0 and side >= 2 * wanted for side, wanted in sides)


def _filters(image: Any) -> list[bytes]:
    names = []
    for index in range(pdfium.FPDFImageObj_GetImageFilterCount(image)):
        name = ctypes.create_string_buffer(32)
        pdfium.FPDFImageObj_GetImageFilter(image, index, name, len(name))
        names.append(name.value)
    return names

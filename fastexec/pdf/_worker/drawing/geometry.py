"""How large a page's image is, and the limits on that."""

import math

from fastexec.pdf._options import NO_IMAGE, ImageOptions, Options
from fastexec.pdf._worker.drawing.pdfium import LoadedPage, View
from fastexec.pdf.errors import InvalidDocument, PageTooLarge, RenderError
from fastexec.pdf.results import Geometry

_MAX_SIDE = 32_000  # PDFium silently clamps paths beyond this
_MAX_PAGE_SIDE = 1_000_000  # of which a region is drawn. Past it, single precision is too coarse.
_MAX_WEBP_SIDE = 16_383
_MAX_PIXELS = 256_000_000
_POINTS_PER_INCH = 72


def measure(
    page: LoadedPage, unit: float, options: Options, source: str, number: int
) -> tuple[Geometry, View]:
    """`unit` is the page's /UserUnit, which PDFium ignores. Raises RenderError."""
    image_options = options.image
    points = page.size[0] * unit, page.size[1] * unit
    if not all(side > 0 for side in points):
        cause = "the page is empty: its CropBox and MediaBox do not overlap"
        raise InvalidDocument(source, number, cause)
    if image_options.rotate % 180:
        points = points[1], points[0]
    scale = _scale(points, image_options)
    size = _size(points, scale, image_options)
    if max(size) > _MAX_PAGE_SIDE:
        advice = f"shrink such pages with {options.name_of('max_side')}"
        cause = f"it would have a side of over {_MAX_PAGE_SIDE:,} pixels; {advice}"
        raise PageTooLarge(source, number, cause)
    left, top, right, bottom = image_options.region or (0, 0, *size)
    region = max(left, 0), max(top, 0), min(right, size[0]), min(bottom, size[1])
    width, height = region[2] - region[0], region[3] - region[1]
    if width < 1 or height < 1:
        cause = f"{options.name_of('region')} lies outside its {size[0]:,} x {size[1]:,} pixels"
        raise RenderError(source, number, cause)

    max_side = _MAX_WEBP_SIDE if image_options.format == "webp" else _MAX_SIDE
    is_too_large = max(width, height) > max_side or width * height > _MAX_PIXELS
    if is_too_large and image_options.format != NO_IMAGE:
        raise PageTooLarge(
            source,
            number,
            f"it would be {width:,} x {height:,} pixels, past the limit of {max_side:,} a side or "
            f"{_MAX_PIXELS // 1_000_000} megapixels; shrink such pages with "
            + options.name_of("max_side"),
        )
    edges = tuple(round(edge * unit, 3) for edge in page.box)
    rotation = (page.rotation + image_options.rotate) % 360
    view = View(size, region, image_options.rotate // 90)
    return Geometry(width, height, edges, rotation, scale, region), view


def _size(points: tuple[float, float], scale: float, options: ImageOptions) -> tuple[int, ...]:
    if options.stretch and options.size is not None:
        width, height = options.size[0] or 1, options.size[1] or 1
        shrinkage = min((options.max_side or math.inf) / max(width, height), 1)
        return max(round(width * shrinkage), 1), max(round(height * shrinkage), 1)
    # A side that should be whole may be a hair over, as PDFium has it in single precision.
    exact = (side * scale for side in points)
    return tuple(
        max(math.ceil(side * (1 - 1e-7)) if options.round_up else round(side), 1) for side in exact
    )


def _scale(points: tuple[float, float], image_options: ImageOptions) -> float:
    if image_options.size is not None:
        scale = min(
            most / side for most, side in zip(image_options.size, points, strict=True) if most
        )
    else:
        assert image_options.dpi is not None
        scale = image_options.dpi / _POINTS_PER_INCH
    return (
        scale
        if image_options.max_side is None
        else min(scale, image_options.max_side / max(points))
    )

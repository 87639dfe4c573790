"""How large a page's image is, and the limits on that."""

from fastexec.pdf._options import ImageOptions, Options
from fastexec.pdf._worker.drawing.pdfium import LoadedPage
from fastexec.pdf.errors import InvalidDocument, PageTooLarge
from fastexec.pdf.results import Geometry

_MAX_SIDE = 32_000  # PDFium silently clamps paths beyond this
_MAX_WEBP_SIDE = 16_383
_MAX_PIXELS = 256_000_000
_POINTS_PER_INCH = 72


def measure(page: LoadedPage, unit: float, options: Options, source: str, number: int) -> Geometry:
    """`unit` is the page's /UserUnit, which PDFium ignores."""
    image_options = options.image
    points = page.size[0] * unit, page.size[1] * unit
    if not all(side > 0 for side in points):
        cause = "the page is empty: its CropBox and MediaBox do not overlap"
        raise InvalidDocument(source, number, cause)
    if image_options.rotate % 180:
        points = points[1], points[0]
    scale = _scale(points, image_options)
    width, height = (max(round(side * scale), 1) for side in points)

    max_side = _MAX_WEBP_SIDE if image_options.format == "webp" else _MAX_SIDE
    if max(width, height) > max_side or width * height > _MAX_PIXELS:
        raise PageTooLarge(
            source,
            number,
            f"it would be {width:,} x {height:,} pixels, past the limit of {max_side:,} a side or "
            f"{_MAX_PIXELS // 1_000_000} megapixels; shrink such pages with "
            + options.name_of("max_side"),
        )
    edges = tuple(round(edge * unit, 3) for edge in page.box)
    rotation = (page.rotation + image_options.rotate) % 360
    return Geometry(width, height, edges, rotation, scale)


def _scale(points: tuple[float, float], image_options: ImageOptions) -> float:
    if image_options.size is not None:
        scale = min(image_options.size[0] / points[0], image_options.size[1] / points[1])
    else:
        assert image_options.dpi is not None
        scale = image_options.dpi / _POINTS_PER_INCH
    return (
        scale
        if image_options.max_side is None
        else min(scale, image_options.max_side / max(points))
    )

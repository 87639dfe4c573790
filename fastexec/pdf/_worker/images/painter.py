"""Scaling one document's plain images onto the canvas."""

from typing import NamedTuple

from fastexec.pdf._worker.drawing.pdfium import PlacedImage
from fastexec.pdf._worker.images.decoding import is_stencil, read_gray, read_jpeg, read_rgb, size_of
from fastexec.pdf._worker.images.selection import PlainImage
from fastexec.pdf._worker.pixels.raster import Axis, Canvas, Samples, scale
from fastexec.pdf._worker.reading.objects import Obj
from fastexec.pdf._worker.reading.streams import filters_of

_MOST_KEPT_PIXELS = 8_000_000
_MOST_REMEMBERED = 10_000
_REDUCTIONS = (8, 4, 2)  # at which a JPEG can be decoded
_LEAST_DETAIL = 3  # decoded pixels a side for each that is drawn. With 2, text falls below 40 dB.
_JPEG_BLOCK = 8
_BLOCKY_ENLARGEMENT = 8  # in area. From here on, PDFium does not interpolate.


class _Scaled(NamedTuple):
    """The visible part of an image. A stencil has no colours, and an opaque image no mask."""

    colors: Canvas | None
    mask: Canvas | None


class _Decoded(NamedTuple):
    samples: Samples
    entries: Obj
    is_draft: bool
    reduction: int = 1


class ImagePainter:
    def __init__(self) -> None:
        # A logo or background is on page after page, so one that comes again is kept.
        self._seen: set[object] = set()
        self._kept: dict[object, tuple[int, _Scaled]] = {}  # with its pixels; least recent first

    def release(self) -> None:
        self._kept.clear()

    def paint(self, image: PlainImage, canvas: Canvas, *, is_draft: bool) -> bool:
        """Return False, having drawn nothing, if it has to be left to PDFium after all."""
        placed, entries, _ = image
        left, top, right, bottom = placed.visible
        place = placed.xs, placed.ys, placed.transposed, placed.visible
        key = (entries.objgen, place, canvas.width, canvas.height, is_draft)
        color = placed.fill_color() if is_stencil(entries) else 0
        if color is None:
            return False
        pixels, scaled = self._kept.pop(key, (0, None))
        if scaled is None:
            colors, mask = _decode(image, canvas, is_draft)
            if colors is None and mask is None:
                return False
            if mask is None and colors is not None and key not in self._seen:
                _scale(colors, placed, canvas, (0, 0))
            else:
                scaled = _Scaled(_scale_apart(colors, placed), _scale_apart(mask, placed))
                pixels = (right - left) * (bottom - top) * (len(scaled) - scaled.count(None))
        if scaled is not None:
            canvas.draw(*scaled, left, top, color)
            if key in self._seen:
                self._keep(key, pixels, scaled)
        if len(self._seen) >= _MOST_REMEMBERED:
            self._seen.clear()
        self._seen.add(key)
        return True

    def _keep(self, key: object, pixels: int, scaled: _Scaled) -> None:
        self._kept[key] = pixels, scaled
        while sum(pixels for pixels, _ in self._kept.values()) > _MOST_KEPT_PIXELS:
            del self._kept[next(iter(self._kept))]


def _decode(
    image: PlainImage, canvas: Canvas, is_draft: bool
) -> tuple[_Decoded | None, _Decoded | None]:
    """Its colours and its mask. With neither, it is for PDFium to draw."""
    placed, entries, decoded = image
    mask = None
    if not is_stencil(entries) and (soft := entries.get("/SMask")) is not None:
        if (
            samples := read_gray(soft, decoded.get(soft.objgen)) or read_jpeg(soft, 1)
        ) is None or _pdfium_shrinks(soft, placed, canvas):
            return None, None
        mask = _Decoded(samples, soft, is_draft)
    own = _decode_own(image, canvas, is_draft)
    if own is None:
        return None, None
    return (None, own) if is_stencil(entries) else (own, mask)


def _decode_own(image: PlainImage, canvas: Canvas, is_draft: bool) -> _Decoded | None:
    placed, entries, decoded = image
    shrinkage = min(
        side / drawn for side, drawn in zip(placed.size, _drawn_size(placed), strict=True)
    )
    reduction = next((each for each in _REDUCTIONS if each * _LEAST_DETAIL <= shrinkage), 1)
    if _pdfium_shrinks(entries, placed, canvas):
        return None
    if reduction > 1 and not is_draft and (samples := read_jpeg(entries, reduction)):
        return _Decoded(samples, entries, is_draft, reduction)
    data = decoded.get(entries.objgen)
    if samples := read_gray(entries, data) or (read_rgb(entries, data) if data else None):
        return _Decoded(samples, entries, is_draft)
    if (bitmap := placed.decode()) is None or bitmap.layout is None:
        return None
    return _Decoded(Samples(bitmap, bitmap.layout, *bitmap.size, bitmap.stride), entries, is_draft)


def _pdfium_shrinks(entries: Obj, placed: PlacedImage, canvas: Canvas) -> bool:
    """It decodes a JPEG of whole blocks straight to a smaller size, if the canvas is smaller."""
    wanted = (min(side, canvas.width, canvas.height) for side in _drawn_size(placed))
    sides = zip(size_of(entries), wanted, strict=True)
    is_halved = all(side % _JPEG_BLOCK == 0 and side >= 2 * least for side, least in sides)
    return is_halved and "DCTDecode" in filters_of(entries)


def _drawn_size(placed: PlacedImage) -> tuple[int, int]:
    """On the canvas, but along the image's own rows and columns."""
    across, down = abs(placed.xs[1] - placed.xs[0]), abs(placed.ys[1] - placed.ys[0])
    return (down, across) if placed.transposed else (across, down)


def _scale_apart(decoded: _Decoded | None, placed: PlacedImage) -> Canvas | None:
    if decoded is None:
        return None
    left, top, right, bottom = placed.visible
    (canvas := Canvas()).resize(right - left, bottom - top)
    _scale(decoded, placed, canvas, (left, top))
    return canvas


def _scale(decoded: _Decoded, placed: PlacedImage, canvas: Canvas, origin: tuple[int, int]) -> None:
    """`origin` is where that canvas begins on the page's."""
    samples, entries, is_draft, reduction = decoded
    (width, height), (across, down) = size_of(entries), _drawn_size(placed)
    is_blocky = down // _BLOCKY_ENLARGEMENT >= width * height // across
    interpolates = entries.get("/Interpolate") is True or not is_blocky
    spans = [
        (
            (whole[0] - shift, whole[1] - shift),
            (placed.visible[i] - shift, placed.visible[i + 2] - shift),
        )
        for i, (whole, shift) in enumerate(zip((placed.xs, placed.ys), origin, strict=True))
    ]
    of_columns, of_rows = spans[::-1] if placed.transposed else spans
    columns = Axis(
        samples.width,
        *of_columns,
        width / reduction,
        not is_draft and (interpolates or width >= across),
    )
    rows = Axis(
        samples.height,
        *of_rows,
        height / reduction,
        not is_draft and (interpolates or height >= down),
    )
    scale(samples, canvas, columns, rows, placed.transposed)

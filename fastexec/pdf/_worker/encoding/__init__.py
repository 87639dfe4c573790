"""Turning the canvas into rows of pixels, or into an image file."""

import io
from collections.abc import Iterable

from fastexec.pdf._options import ImageOptions
from fastexec.pdf._tiff import TiffPage, lay_out
from fastexec.pdf._worker.encoding.png import encode_png
from fastexec.pdf._worker.encoding.tiff import encode_tiff
from fastexec.pdf._worker.pixels.raster import Canvas
from fastexec.pdf.results import BITS
lazy from fastexec.pdf._worker.encoding.jpeg import encode_jpeg

_MODES = {"mono": "1", "gray": "L", "rgb": "RGB", "rgba": "RGBA"}
_PPM_HEADERS = {"1": b"P4\n%d %d\n", "L": b"P5\n%d %d\n255\n", "RGB": b"P6\n%d %d\n255\n"}
_WEBP_EFFORT = 2  # of 6. More takes twice as long, to save a few percent.
_X_RESOLUTION, _Y_RESOLUTION, _RESOLUTION_UNIT, _INCH = 282, 283, 296, 2


class Encoder:
    def __init__(self, canvas: Canvas) -> None:
        self._canvas = canvas
        self._scratch = bytearray()  # kept, since fresh memory must be faulted in

    def mode(self, image_options: ImageOptions) -> str:
        if image_options.color == "auto":
            return "RGB" if self._canvas.has_color() else "L"
        return _MODES[image_options.color]

    def pixels(self, mode: str, *, header: bytes = b"", inverted: bool = False) -> memoryview:
        """The rows, packed. They are valid until the next call."""
        canvas, start = self._canvas, len(header)
        pixels = self._scratch_of(start + (canvas.width * BITS[mode] + 7) // 8 * canvas.height)
        pixels[:start] = header
        canvas.take_rows(0, canvas.height, BITS[mode], pixels[start:], inverted=inverted)
        return pixels

    def encode(
        self, image_options: ImageOptions, mode: str, scale: float
    ) -> Iterable[bytes | memoryview]:
        """The file, piece by piece."""
        canvas, dpi = self._canvas, scale * 72
        if image_options.format == "png":
            return encode_png(canvas, BITS[mode], dpi)
        if image_options.format == "tiff":
            return lay_out([self.tiff_page(mode, scale)])
        if image_options.format == "ppm":
            header = _PPM_HEADERS[mode] % (canvas.width, canvas.height)
            return [self.pixels(mode, header=header, inverted=True)]
        assert image_options.quality is not None
        if image_options.format == "jpeg":
            return [encode_jpeg(canvas, mode, image_options.quality, dpi, self._scratch_of)]
        return [self._encode_webp(mode, image_options.quality, dpi)]

    def tiff_page(self, mode: str, scale: float) -> TiffPage:
        return encode_tiff(self._canvas, BITS[mode], scale * 72)

    def _scratch_of(self, size: int) -> memoryview:
        if not size <= len(self._scratch) <= 4 * size + (64 << 20):
            self._scratch = bytearray(size)
        return memoryview(self._scratch)[:size]

    def _encode_webp(self, mode: str, quality: int, dpi: float) -> bytes:
        from PIL import Image, WebPImagePlugin  # noqa: F401 (or Pillow would import every plugin)

        # Pillow keeps four bytes a pixel, and in that layout it uses ours without a copy.
        pixels = self.pixels("L" if mode == "L" else "RGBA")
        layout = "RGBX" if mode == "RGB" else mode
        size = self._canvas.width, self._canvas.height
        image = Image.frombuffer(layout, size, pixels, "raw", layout, 0, 1)  # type: ignore[arg-type]
        exif = Image.Exif()
        exif.update({_X_RESOLUTION: dpi, _Y_RESOLUTION: dpi, _RESOLUTION_UNIT: _INCH})
        image.save(file := io.BytesIO(), "WEBP", quality=quality, method=_WEBP_EFFORT, exif=exif)
        return file.getvalue()

"""Decoding an opaque, upright image, and scaling it onto the canvas."""

import ctypes
import io
import re
import warnings
from typing import Any, NamedTuple

import pypdfium2_raw as pdfium

from fastexec.pdf.drawing.placement import Placement
from fastexec.pdf.raster import Axis, Canvas, paste

_MOST_PIXELS = 11_000_000  # decoded. More need fresh memory, which costs what we would save.
_PIXEL_SIZES = {pdfium.FPDFBitmap_Gray: 1, pdfium.FPDFBitmap_BGR: 3, pdfium.FPDFBitmap_BGRx: 4}
_JPEG_SHRINKS = (8, 4, 2)
_LEAST_SECOND_SHRINK = 1.5  # averaging twice, the second time by less, would blur
_YCBCR = 1
_USUAL_FRAMES = (b"\xff\xc0", b"\xff\xc1", b"\xff\xc2")  # baseline, extended and progressive
_BEFORE_FRAME = re.compile(rb"\xff[\xc4\xdb\xdd\xe0-\xef\xfe]")  # tables, metadata and comments


class PlainImage(NamedTuple):
    index_on_page: int
    handle: Any
    size: tuple[int, int]
    placement: Placement
    stream_size: int
    jpeg_mode: str | None
    """If its stream is a JPEG file whose colours stand as they are, the mode that it must have."""

    def draw(self, canvas: Canvas) -> bool:
        """Return False, having drawn nothing, if it has to be left to PDFium after all."""
        return self._draw_shrunk_jpeg(canvas) or self._draw_bitmap(canvas)

    def _draw_shrunk_jpeg(self, canvas: Canvas) -> bool:
        """libjpeg-turbo can decode straight to a fraction of the size."""
        shrink = next(filter(self._can_shrink, _JPEG_SHRINKS), None)
        if self.jpeg_mode is None or shrink is None or not self._fits(shrink):
            return False
        from PIL.JpegImagePlugin import JpegImageFile  # slow to import

        stream = ctypes.create_string_buffer(self.stream_size)
        pdfium.FPDFImageObj_GetImageDataRaw(self.handle, stream, len(stream))
        data = stream.raw
        if not _has_usual_coding(data):
            return False
        layout = "L" if self.jpeg_mode == "L" else "BGRX"
        try:
            with warnings.catch_warnings(action="ignore"):  # about EXIF data, which is not used
                jpeg = JpegImageFile(io.BytesIO(data))
            is_usual = jpeg.mode == "L" or jpeg.info.get("adobe_transform", _YCBCR) == _YCBCR
            if (jpeg.size, jpeg.mode, is_usual) != (self.size, self.jpeg_mode, True):
                return False
            jpeg.draft(None, (self.size[0] // shrink, self.size[1] // shrink))
            pixels = jpeg.tobytes("raw", layout)
        except (OSError, SyntaxError):
            return False
        if jpeg.size != tuple(-(-side // shrink) for side in self.size):
            return False
        self._paste(canvas, pixels, jpeg.width * len(layout), len(layout), shrink)
        return True

    def _draw_bitmap(self, canvas: Canvas) -> bool:
        if not self._fits(1):
            return False
        bitmap = pdfium.FPDFImageObj_GetBitmap(self.handle)
        try:
            size = pdfium.FPDFBitmap_GetWidth(bitmap), pdfium.FPDFBitmap_GetHeight(bitmap)
            pixel_size = _PIXEL_SIZES.get(pdfium.FPDFBitmap_GetFormat(bitmap))
            if size != self.size or pixel_size is None:
                return False
            stride = pdfium.FPDFBitmap_GetStride(bitmap)
            memory = ctypes.c_ubyte * (stride * size[1])
            pixels = memory.from_address(pdfium.FPDFBitmap_GetBuffer(bitmap))
            self._paste(canvas, memoryview(pixels).cast("B"), stride, pixel_size, 1)
            return True
        finally:
            pdfium.FPDFBitmap_Destroy(bitmap)

    def _can_shrink(self, shrink: int) -> bool:
        sides = zip(self.size, self.placement.size, strict=True)
        rests = [side / shrink / wanted for side, wanted in sides]
        return all(rest == 1 or rest >= _LEAST_SECOND_SHRINK for rest in rests)

    def _fits(self, shrink: int) -> bool:
        return self.size[0] * self.size[1] <= _MOST_PIXELS * shrink**2

    def _paste(
        self, canvas: Canvas, pixels: bytes | memoryview, stride: int, pixel_size: int, shrink: int
    ) -> None:
        placement = self.placement
        columns = Axis(self.size[0] / shrink, placement.columns, placement.visible_columns)
        rows = Axis(self.size[1] / shrink, placement.rows, placement.visible_rows)
        paste(canvas, pixels, stride, pixel_size, columns, rows, placement.transposed)


def _has_usual_coding(jpeg: bytes) -> bool:
    """PDFium lacks arithmetic coding, and Pillow 11 overruns a buffer to shrink a lossless JPEG."""
    position = 2
    while _BEFORE_FRAME.match(jpeg, position):
        position += 2 + int.from_bytes(jpeg[position + 2 : position + 4])
    return jpeg.startswith(_USUAL_FRAMES, position)

"""The canvas in strips, small enough to be still in the cache when they are deflated."""

from collections.abc import Iterator

from fastexec.pdf.raster import Canvas

DEFLATE_LEVEL = 1
_STRIP_BYTES = 1 << 18


def rows_per_strip(canvas: Canvas, channels: int) -> int:
    return max(_STRIP_BYTES // (canvas.width * channels), 1)


def strips(canvas: Canvas, channels: int, margin: int = 0) -> Iterator[memoryview]:
    """Each is valid until the next. Each row starts with `margin` zero bytes."""
    stride = margin + canvas.width * channels
    rows = min(rows_per_strip(canvas, channels), canvas.height)
    strip = memoryview(bytearray(rows * stride))
    for first in range(0, canvas.height, rows):
        count = min(rows, canvas.height - first)
        canvas.pack_rows(first, count, channels, strip, margin)
        yield strip[: count * stride]

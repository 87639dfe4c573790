"""JPEG, by libjpeg-turbo. Only the rows of blocks that have ink are encoded.

A restart marker after each such row makes its bytes independent of the others', so that one
blank row serves for them all.
"""

import io
import itertools
import re
from collections.abc import Callable

from PIL import Image

from fastexec.pdf._worker.pixels.raster import Canvas

_LARGEST_DPI = 65535
_FEWEST_BLANK_PIXELS = 50_000  # fewer do not repay the splicing
_MARKERS = [bytes([0xFF, 0xD0 + number]) for number in range(8)]
_MARKER = re.compile(rb"\xff[\xd0-\xd7]")
_START_OF_FRAME, _START_OF_SCAN, _END = 0xC0, 0xDA, b"\xff\xd9"


def encode_jpeg(
    canvas: Canvas, mode: str, quality: int, dpi: float, scratch: Callable[[int], memoryview]
) -> bytes:
    # Pillow keeps four bytes a pixel, and in that layout it uses ours without a copy.
    layout, channels, band = ("L", 1, 8) if mode == "L" else ("RGBX", 4, 16)
    inked, blank = canvas.inked_rows(), bytes(band)
    tops = range(0, canvas.height, band)
    blanks = [top for top in tops if inked[top : top + band] == blank]
    if len(blanks) * band * canvas.width < _FEWEST_BLANK_PIXELS:
        blanks = []
    encoded = sorted(set(tops).difference(blanks[1:]))
    stride, height = canvas.width * channels, canvas.height - band * len(blanks[1:])
    pixels = scratch(stride * height)
    for place, top in enumerate(encoded):
        count = min(band, canvas.height - top)
        canvas.take_rows(top, count, 8 * channels, pixels[place * band * stride :])
    image = Image.frombuffer(layout, (canvas.width, height), pixels, "raw", layout, 0, 1)  # type: ignore[arg-type]
    density = (min(dpi, _LARGEST_DPI),) * 2
    file = io.BytesIO()
    file.name = "page.jpg"  # given a format instead, Pillow would import four other plugins
    image.save(file, quality=quality, dpi=density, restart_marker_rows=int(bool(blanks)))
    if not blanks:
        return file.getvalue()
    header, scan = _split(file.getvalue(), canvas.height)
    rows = dict(zip(encoded, _MARKER.split(scan), strict=True))
    every_row = (rows.get(top) or rows[blanks[0]] for top in tops)
    parts = list(itertools.chain.from_iterable(zip(every_row, itertools.cycle(_MARKERS))))
    return b"".join([header, *parts[:-1], _END])


def _split(data: bytes, height: int) -> tuple[bytes, bytes]:
    """Its header, changed to that height, and its coded rows."""
    position, marker, height_at = 2, 0, 0
    while marker != _START_OF_SCAN:
        marker = data[position + 1]
        height_at = position + 5 if marker == _START_OF_FRAME else height_at
        position += 2 + int.from_bytes(data[position + 2 : position + 4])
    header = data[:height_at] + height.to_bytes(2) + data[height_at + 2 : position]
    return header, data[position : -len(_END)]

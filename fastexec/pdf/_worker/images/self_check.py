"""Whether this PDFium places and scales images as we expect. Another version, or CPU, may not."""

import contextlib
import functools

from fastexec import CancellationTokenSource
from fastexec.pdf._storage.sources import Contents
from fastexec.pdf._worker.drawing.pdfium import DisplayList, LoadedPdf, Surface, View
from fastexec.pdf._worker.pixels.raster import Axis, Canvas, Samples, scale

_SIDE, _CANVAS_SIDE, _TOLERANCE = 24, 40, 2
_LEVELS = bytes((index * index * 37) % 251 for index in range(_SIDE * _SIDE))
# Shrunk, enlarged, mirrored and turned, with edges that fall on or next to a pixel's
_PLACES = (b"9.9 0 0 -7.2 .9 8.1", b"24.3 0 0 26.1 11.7 9.9", b"0 10.8 -9 0 9.9 18.0001")


@functools.cache
def is_pdfium_as_expected() -> bool:
    with contextlib.closing(LoadedPdf(Contents(None, _document()), b"")) as document:
        page = document.load_page(1, False)
        assert page is not None
        ours, theirs = Canvas(), Canvas()
        for canvas in (ours, theirs):
            canvas.reset(_CANVAS_SIDE, _CANVAS_SIDE, transparent=False)
        surface = Surface(
            theirs, View((_CANVAS_SIDE,) * 2, (0, 0, _CANVAS_SIDE, _CANVAS_SIDE), 0), False
        )
        page.draw(surface, CancellationTokenSource().token, annotations=False)
        for placed in DisplayList(page, surface).images:
            spans = (placed.ys, placed.xs) if placed.transposed else (placed.xs, placed.ys)
            columns, rows = (Axis(_SIDE, span, (0, _CANVAS_SIDE)) for span in spans)
            scale(Samples(_LEVELS, "L", _SIDE, _SIDE), ours, columns, rows, placed.transposed)
    return all(
        abs(a - b) <= _TOLERANCE for a, b in zip(_levels(ours), _levels(theirs), strict=True)
    )


def _document() -> bytes:
    image = b"BI /W %d /H %d /BPC 8 /CS /G /F /AHx ID %s> EI" % (
        _SIDE,
        _SIDE,
        _LEVELS.hex().encode(),
    )
    content = b" ".join(b"q %s cm %s Q" % (place, image) for place in _PLACES)
    return (
        b"%%PDF-1.7\n1 0 obj <</Pages <</Kids [2 0 R] /Count 1>>>> endobj\n"
        b"2 0 obj <</Type /Page /MediaBox [0 0 36 36] /Contents 3 0 R>> endobj\n"
        b"3 0 obj <</Length %d>> stream\n%s\nendstream endobj\ntrailer <</Root 1 0 R>>"
    ) % (len(content), content)


def _levels(canvas: Canvas) -> memoryview:
    canvas.finish(flatten=False)
    levels = memoryview(bytearray(canvas.width * canvas.height))
    canvas.take_rows(0, canvas.height, 8, levels)
    return levels

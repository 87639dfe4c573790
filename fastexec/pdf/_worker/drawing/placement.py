"""Which pixels PDFium gives to an upright image.

It rounds outwards, after arithmetic in single precision. So that is repeated here step by step:
an error in the last place can move an edge by a pixel.
"""

import ctypes
import math
from typing import Any, NamedTuple

import pypdfium2_raw as pdfium

Span = tuple[int, int]

_RECTANGLE = [pdfium.FPDF_SEGMENT_MOVETO] + [pdfium.FPDF_SEGMENT_LINETO] * 4


def _single(value: float) -> float:
    return ctypes.c_float(value).value


class Matrix(NamedTuple):
    a: float
    b: float
    c: float
    d: float
    e: float = 0.0
    f: float = 0.0

    def map(self, x: float, y: float) -> tuple[float, float]:
        return (
            _single(_single(_single(x * self.a) + _single(y * self.c)) + self.e),
            _single(_single(_single(x * self.b) + _single(y * self.d)) + self.f),
        )

    def then(self, other: "Matrix") -> "Matrix":
        turn = Matrix(*other[:4])
        return Matrix(*turn.map(*self[0:2]), *turn.map(*self[2:4]), *other.map(*self[4:6]))


class Placement(NamedTuple):
    """Where an image's columns and rows go, each from its first to its last, and which show."""

    columns: Span
    rows: Span
    visible_columns: Span
    visible_rows: Span
    transposed: bool
    """Whether its rows go down the canvas."""

    @property
    def size(self) -> tuple[int, int]:
        return abs(self.columns[1] - self.columns[0]), abs(self.rows[1] - self.rows[0])


def page_to_canvas(page: Any, width: int, height: int, quarter_turns: int) -> Matrix:
    box = pdfium.FS_RECTF()
    pdfium.FPDF_GetPageBoundingBox(page, box)
    upright: Matrix = [
        Matrix(1, 0, 0, 1, -box.left, -box.bottom),
        Matrix(0, -1, 1, 0, -box.bottom, box.right),
        Matrix(-1, 0, 0, -1, box.right, box.top),
        Matrix(0, 1, -1, 0, box.top, -box.left),
    ][pdfium.FPDFPage_GetRotation(page)]
    across, up = pdfium.FPDF_GetPageWidthF(page), pdfium.FPDF_GetPageHeightF(page)
    onto_canvas = [
        (width / across, 0, 0, -height / up, 0, height),
        (0, height / across, width / up, 0, 0, 0),
        (-width / across, 0, 0, height / up, width, 0),
        (0, -height / across, -width / up, 0, width, height),
    ][quarter_turns]
    return upright.then(Matrix(*map(_single, onto_canvas)))


def place(image: Any, to_canvas: Matrix, width: int, height: int) -> Placement | None:
    """None if it is skewed, or clipped by anything but upright rectangles."""
    own = pdfium.FS_MATRIX()
    pdfium.FPDFPageObj_GetMatrix(image, own)
    matrix = Matrix(own.a, own.b, own.c, own.d, own.e, own.f).then(to_canvas)
    transposed = matrix.a == matrix.d == 0
    if not (transposed or matrix.b == matrix.c == 0) or not all(abs(x) < 1e6 for x in matrix):
        return None
    xs, ys = (0, width), (0, height)
    clip = pdfium.FPDFPageObj_GetClipPath(image)
    for path in range(pdfium.FPDFClipPath_CountPaths(clip)):
        if not (corners := _rectangle(clip, path)):
            return None
        clip_xs, clip_ys = _outwards(*(to_canvas.map(*corner) for corner in corners))
        xs, ys = _overlap(xs, clip_xs), _overlap(ys, clip_ys)
    whole_xs, whole_ys = _outwards(matrix.map(0, 1), matrix.map(1, 0))  # its first row is on top
    if transposed:
        return Placement(whole_ys, whole_xs, ys, xs, transposed)
    return Placement(whole_xs, whole_ys, xs, ys, transposed)


def _rectangle(clip: Any, path: int) -> list[tuple[float, float]]:
    """Two opposite corners, if the path is one."""
    if pdfium.FPDFClipPath_CountPathSegments(clip, path) != len(_RECTANGLE):
        return []
    points, x, y = [], ctypes.c_float(), ctypes.c_float()
    for index, kind in enumerate(_RECTANGLE):
        segment = pdfium.FPDFClipPath_GetPathSegment(clip, path, index)
        pdfium.FPDFPathSegment_GetPoint(segment, x, y)
        if pdfium.FPDFPathSegment_GetType(segment) != kind or not abs(x.value) + abs(y.value) < 1e6:
            return []
        points.append((x.value, y.value))
    (x0, y0), (x1, y1) = corners = [points[0], points[2]]
    is_upright = points[4] == points[0] and {points[1], points[3]} == {(x0, y1), (x1, y0)}
    return corners if is_upright and x0 != x1 and y0 != y1 else []


def _outwards(start: tuple[float, float], end: tuple[float, float]) -> list[Span]:
    return [
        (math.floor(a), math.ceil(b)) if a <= b else (math.ceil(a), math.floor(b))
        for a, b in zip(start, end, strict=True)
    ]


def _overlap(span: Span, other: Span) -> Span:
    return max(span[0], min(other)), min(span[1], max(other))

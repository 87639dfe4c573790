"""Drawings for the annotations that are lines, shapes or icons, in the page's coordinates."""

import cmath
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fastexec.pdf._worker.mending.contents import operands, set_color
from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.objects import Obj

Box = tuple[float, float, float, float]

_BLACK, _RED = [0.0], [1.0, 0.0, 0.0]
_ICON_SIZE = 20.0
# Points are complex numbers. These are for a line that ends at 0, having come from the left.
_ARROW = (-1 + 0.5j, 0j, -1 - 0.5j)
_REVERSED_ARROW = tuple(-point for point in _ARROW)
_OPEN_ENDINGS = {
    "OpenArrow": _ARROW,
    "ROpenArrow": _REVERSED_ARROW,
    "Butt": (0.5j, -0.5j),
    "Slash": (0.25 + 0.45j, -0.25 - 0.45j),
}
_CLOSED_ENDINGS = {
    "ClosedArrow": _ARROW,
    "RClosedArrow": _REVERSED_ARROW,
    "Square": (0.4 + 0.4j, -0.4 + 0.4j, -0.4 - 0.4j, 0.4 - 0.4j),
    "Diamond": (0.5 + 0j, 0.5j, -0.5 + 0j, -0.5j),
    "Circle": tuple(cmath.rect(0.4, step * math.tau / 24) for step in range(24)),
}
# In a unit square
_ICONS = {
    "Caret": (0j, 0.35 + 0.3j, 0.5 + 1j, 0.65 + 0.3j, 1 + 0j),
    "FileAttachment": (0.2 + 0.05j, 0.2 + 0.95j, 0.6 + 0.95j, 0.8 + 0.7j, 0.8 + 0.05j),
    "Sound": (0.2 + 0.35j, 0.2 + 0.65j, 0.45 + 0.65j, 0.8 + 0.95j, 0.8 + 0.05j, 0.45 + 0.35j),
}

SUBTYPES = {"Line", "PolyLine", "Polygon", "Ink", "Redact", *_ICONS}


class Shape(NamedTuple):
    instructions: str
    box: Box


def draw_shape(annotation: Obj, subtype: str, rect: Box) -> Shape:
    pen = Pen(annotation, _RED if subtype == "Redact" else _BLACK)
    if subtype == "Line":
        _draw_line(pen, annotation)
    elif subtype == "PolyLine":
        pen.draw_with_endings(as_points(annotation.get("/Vertices")), annotation.get("/LE"))
    elif subtype == "Polygon":
        pen.draw(as_points(annotation.get("/Vertices")), is_closed=True)
    elif subtype == "Ink":
        for stroke in objects.as_list(annotation.get("/InkList")):
            pen.draw(as_points(stroke))
    elif subtype == "Redact":  # it is only marked for removal, so what is under it still shows
        points = as_points(annotation.get("/QuadPoints")) or as_points(corners_of(rect))
        for a, b, c, d in zip(*[iter(points)] * 4, strict=False):
            pen.draw([a, b, d, c], is_closed=True, may_fill=False)
    else:
        pen.fill = objects.numbers(annotation, "/C") or (_BLACK if subtype == "Caret" else [0.8])
        pen.stroke = [] if subtype == "Caret" else _BLACK
        width, height = (rect[2] - rect[0] or _ICON_SIZE), (rect[3] - rect[1] or _ICON_SIZE)
        scaled = [
            complex(rect[0] + p.real * width, rect[1] + p.imag * height) for p in _ICONS[subtype]
        ]
        pen.draw(scaled, is_closed=True)
    return pen.shape(rect)


def corners_of(rect: Box) -> list[float]:
    """In the order of /QuadPoints."""
    left, bottom, right, top = rect
    return [left, top, right, top, left, bottom, right, bottom]


def as_points(value: Obj) -> list[complex]:
    numbers = value if isinstance(value, list) else objects.as_numbers(value)
    return list(map(complex, numbers[::2], numbers[1::2], strict=False))


def border_width(annotation: Obj) -> float:
    [*_, default] = objects.numbers(annotation, "/Border")[2:3] or [1.0]
    return max(objects.number(objects.dictionary(annotation, "/BS"), "/W", default), 0.0)


class Pen:
    """It draws with an annotation's colours and border style."""

    def __init__(self, annotation: Obj, default_color: list[float]) -> None:
        self.stroke = objects.numbers(annotation, "/C") if "/C" in annotation else default_color
        self.fill = objects.numbers(annotation, "/IC")
        self.width = border_width(annotation)
        style = objects.dictionary(annotation, "/BS")
        [*_, dashes] = objects.as_list(annotation.get("/Border"))[3:4] or [None]
        is_dashed = objects.name(style, "/S") == "D"
        self._dashes = (
            (objects.numbers(style, "/D") or [3]) if is_dashed else objects.as_numbers(dashes)
        )
        self._instructions: list[str] = []
        self._points: list[complex] = []

    def draw(
        self, points: Sequence[complex], *, is_closed: bool = False, may_fill: bool = True
    ) -> None:
        stroke = set_color(self.stroke, stroke=True) if self.width > 0 else ""
        fill = set_color(self.fill, stroke=False) if is_closed and may_fill else ""
        if not points or not (stroke or fill):
            return
        start, *rest = (operands(point.real, point.imag) for point in points)
        path = f"{start} m {' l '.join(rest or [start])} l{' h' * is_closed}"
        style = f"{operands(self.width)} w 1 j [{operands(*self._dashes)}] 0 d"
        painter = "B" if stroke and fill else "S" if stroke else "f"
        self._instructions.append(f"q {stroke} {fill} {style} {path} {painter} Q")
        self._points += points

    def draw_with_endings(self, points: list[complex], endings: Obj) -> None:
        self.draw(points)
        ends = [points[:2], points[:-3:-1]] if len(points) > 1 else []
        for (tip, before), name in zip(
            ends, map(objects.as_name, objects.as_list(endings)), strict=False
        ):
            step = cmath.rect(max(6 * self.width, 6), cmath.phase(tip - before))
            outline: Iterable[complex] = _CLOSED_ENDINGS.get(name) or _OPEN_ENDINGS.get(name, ())
            self.draw([tip + step * point for point in outline], is_closed=name in _CLOSED_ENDINGS)

    def shape(self, rect: Box) -> Shape:
        """What it has drawn. The box also takes in anything that lies outside `rect`."""
        xs = [p.real + side * self.width for p in self._points for side in (-1, 1)] + [*rect[::2]]
        ys = [p.imag + side * self.width for p in self._points for side in (-1, 1)] + [*rect[1::2]]
        return Shape(" ".join(self._instructions), (min(xs), min(ys), max(xs), max(ys)))


def _draw_line(pen: Pen, annotation: Obj) -> None:
    if len(ends := as_points(annotation.get("/L"))) != 2:
        return
    # A dimension line stands off from the points that it measures, on leader lines.
    sideways = cmath.rect(1, cmath.phase(ends[1] - ends[0])) * 1j
    offset = objects.number(annotation, "/LL")
    for end in ends if offset else ():
        reach = offset + math.copysign(objects.number(annotation, "/LLE"), offset)
        pen.draw([end, end + sideways * reach])
    pen.draw_with_endings([end + sideways * offset for end in ends], annotation.get("/LE"))

"""Appearances for the annotations and form fields that PDFium would leave out or draw wrongly."""

import contextlib
import re

import pikepdf
from pikepdf import Dictionary, Name, Stream

from fastexec.pdf._worker.fonts.catalog import FontCatalog
from fastexec.pdf._worker.mending import shapes
from fastexec.pdf._worker.mending.contents import operands, set_color
from fastexec.pdf._worker.mending.shapes import Box, Pen, Shape
from fastexec.pdf._worker.mending.typesetting import CENTER, FONT_NAME, TextBox, Typesetter
from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.annotations import Annotation
from fastexec.pdf._worker.reading.captions import (
    FieldFlag,
    flags_of_field,
    text_of_field,
    text_of_note,
    text_of_stamp,
)
from fastexec.pdf._worker.reading.fonts import PdfFont
from fastexec.pdf._worker.reading.objects import Obj

_TEXT_MARKUP = ("Highlight", "Underline", "Squiggly", "StrikeOut")
_USUAL_FONTS = {"TiRo": "Times-Roman", "Cour": "Courier", "HeBo": "Helvetica-Bold"}
_PADDING = 2.0
_NOTE_SIZE = 12.0
_GREEN_STAMPS = ("Approved", "Final", "For Public Release")


class Appearances:
    """`form` is the document's /AcroForm."""

    def __init__(self, form: Obj, catalog: FontCatalog) -> None:
        self._form = form
        self._catalog = catalog
        self._remakes_fields = form.get("/NeedAppearances") is True

    def is_lacking(self, annotation: Annotation) -> bool:
        """Whether we have to make its appearance, as neither the file nor PDFium has a good one."""
        entries, subtype = annotation.entries, annotation.subtype
        if subtype == "Widget":
            if annotation.appearance is not None and not self._remakes_fields:
                return False
            has_style = self._default_appearance(entries)
            is_known_to_pdfium = has_style and objects.inherited(entries, "/T") is not None
            text = text_of_field(entries)
            return bool(text) and not (is_known_to_pdfium and _is_western(text))
        if annotation.appearance is not None or _has_states(entries):
            return False
        if subtype == "FreeText":
            return not self._is_simple_note(entries)
        if subtype == "Ink":
            left, bottom, right, top = _rect_of(entries)
            return left == right or bottom == top
        is_unplaced_markup = subtype in _TEXT_MARKUP and "/QuadPoints" not in entries
        return subtype in shapes.SUBTYPES or subtype == "Stamp" or is_unplaced_markup

    def supply(self, pdf: pikepdf.Pdf, annotations: list[Annotation]) -> None:
        """Give each of a copied page's annotations what it lacks."""
        lacking = [self.is_lacking(annotation) for annotation in annotations]
        for annotation, is_lacking in zip(annotations, lacking, strict=True):
            entries = annotation.entries
            if is_lacking and annotation.subtype in _TEXT_MARKUP:
                entries.QuadPoints = shapes.corners_of(_rect_of(entries))
            elif is_lacking:
                self._supply(pdf, entries, annotation.subtype)
            elif self._remakes_fields and "/AP" in entries and _is_typed_field(entries):
                del entries.AP  # so PDFium remakes this one, though the flag is cleared
        self._form.NeedAppearances = False

    def _supply(self, pdf: pikepdf.Pdf, entries: Obj, subtype: str) -> None:
        rect, resources = _rect_of(entries), Dictionary()
        if subtype in shapes.SUBTYPES:
            shape = shapes.draw_shape(entries, subtype, rect)
        else:
            font, size, color = self._style_of(entries, subtype)
            typesetter = Typesetter(font, self._catalog)
            draw = {"Widget": self._draw_field, "FreeText": _draw_note, "Stamp": _draw_stamp}
            shape = draw[subtype](entries, rect, typesetter, size, color)
            resources.Font = Dictionary({FONT_NAME: typesetter.font(pdf)})
        opacity = objects.number(entries, "/CA", 1.0)
        resources.ExtGState = Dictionary(Opacity=Dictionary(CA=opacity, ca=opacity))
        data = f"/Opacity gs {shape.instructions}".encode()
        form = Stream(pdf, data, Subtype=Name.Form, BBox=list(shape.box), Resources=resources)
        entries.AP, entries.Rect = Dictionary(N=form), list(shape.box)

    def _default_appearance(self, entries: Obj) -> str:
        return objects.as_text(objects.inherited(entries, "/DA")) or objects.text(self._form, "/DA")

    def _style_of(self, entries: Obj, subtype: str) -> tuple[PdfFont, float, list[float]]:
        """The font, size and colour in its default appearance string."""
        style = self._default_appearance(entries)
        font = re.search(r"/([!-~]+?)\s+([\d.]+)\s+Tf", style)
        color = re.search(r"((?:[\d.]+\s+){1,4})(?:g|rg|k)\b", style)
        name = "HeBo" if subtype == "Stamp" else font[1] if font else "Helv"
        fonts = objects.dictionary(objects.dictionary(self._form, "/DR"), "/Font")
        defined = objects.dictionary(fonts, "/" + name)
        if "/BaseFont" not in defined or subtype == "Stamp":
            defined = Dictionary(BaseFont=Name("/" + _USUAL_FONTS.get(name, name)))
        [size, *_] = _floats(font[2] if font else "") or [0.0]
        return PdfFont(defined), size, _floats(color[1]) if color else [0.0]

    def _is_simple_note(self, entries: Obj) -> bool:
        """PDFium sets a note on one line, in a frame, and only in a Western font."""
        text = objects.text(entries, "/Contents")
        is_framed_wrongly = "/BS" not in entries and shapes.border_width(entries) != 1
        has_more = (
            "/CL" in entries
            or objects.number(entries, "/Rotate")
            or ("/RC" in entries and not text)
        )
        if is_framed_wrongly or has_more or not _is_western(text) or len(text.splitlines()) > 1:
            return False
        font, size, _ = self._style_of(entries, "FreeText")
        left, _, right, _ = _rect_of(entries)
        return Typesetter(font, self._catalog).width_of(text) * (size or _NOTE_SIZE) <= right - left

    def _draw_field(
        self, entries: Obj, rect: Box, typesetter: Typesetter, size: float, color: list[float]
    ) -> Shape:
        looks, flags = objects.dictionary(entries, "/MK"), flags_of_field(entries)
        pen = Pen(entries, [])
        pen.stroke, pen.fill = objects.numbers(looks, "/BC"), objects.numbers(looks, "/BG")
        kind = objects.name(entries, "/FT")
        alignment = objects.integer(entries, "/Q", objects.integer(self._form, "/Q"))
        box = TextBox(
            text_of_field(entries),
            0,
            0,
            size,
            CENTER if kind == "Btn" else alignment,
            is_multiline=bool(
                flags & FieldFlag.MULTILINE
                if kind == "Tx"
                else kind == "Ch" and ~flags & FieldFlag.COMBO
            ),
            cells=objects.integer(entries, "/MaxLen") if flags & FieldFlag.COMB else 0,
        )
        return _framed(pen, rect, rect, typesetter, box, color, objects.integer(looks, "/R"))


def _draw_note(
    entries: Obj, rect: Box, typesetter: Typesetter, size: float, color: list[float]
) -> Shape:
    pen = Pen(entries, [])
    pen.stroke, pen.fill = color, objects.numbers(entries, "/C")
    pen.draw_with_endings(shapes.as_points(entries.get("/CL")), entries.get("/LE"))
    margins = [*objects.numbers(entries, "/RD"), 0, 0, 0, 0]
    frame = rect[0] + margins[0], rect[1] + margins[1], rect[2] - margins[2], rect[3] - margins[3]
    text = text_of_note(entries)
    box = TextBox(text, 0, 0, size, objects.integer(entries, "/Q"), is_multiline=True)
    return _framed(pen, rect, frame, typesetter, box, color, objects.integer(entries, "/Rotate"))


def _draw_stamp(
    entries: Obj, rect: Box, typesetter: Typesetter, size: float, color: list[float]
) -> Shape:
    name = text_of_stamp(entries)
    usual_color = [0.1, 0.5, 0.1] if name in _GREEN_STAMPS else [0.8, 0.1, 0.1]
    pen = Pen(entries, usual_color)
    pen.stroke, pen.width = pen.stroke or usual_color, (rect[3] - rect[1]) / 16
    box = TextBox(name, 0, 0, alignment=CENTER)
    return _framed(pen, rect, rect, typesetter, box, pen.stroke, 0)


def _framed(
    pen: Pen,
    rect: Box,
    frame: Box,
    typesetter: Typesetter,
    box: TextBox,
    color: list[float],
    turn: int,
) -> Shape:
    """Draw a frame, and fill it with the box's text, turned anticlockwise by so many degrees."""
    left, bottom, right, top = frame
    inset = pen.width / 2
    a, b, c, d = shapes.as_points(
        shapes.corners_of((left + inset, bottom + inset, right - inset, top - inset))
    )
    pen.draw([a, b, d, c], is_closed=True)
    direction = 1j ** (turn // 90 % 4)
    sides = (right - left, top - bottom) if direction.real else (top - bottom, right - left)
    margin = 0 if box.cells else pen.width + _PADDING
    width, height = max(sides[0] - 2 * margin, 1), max(sides[1] - 2 * pen.width, 1)
    origin = complex(left + right, bottom + top) / 2 - direction * complex(width, height) / 2
    matrix = (
        direction.real,
        direction.imag,
        -direction.imag,
        direction.real,
        origin.real,
        origin.imag,
    )
    clip = f"{operands(left, bottom, right - left, top - bottom)} re W n"
    text = typesetter.set(box._replace(width=width, height=height))
    drawn = f"{pen.shape(rect).instructions} {clip} {operands(*matrix)} cm"
    return Shape(f"{drawn} {set_color(color, stroke=False)} {text}", rect)


def _has_states(entries: Obj) -> bool:
    """Then it is meant to be blank in any state that has no appearance."""
    return bool(objects.dictionary(objects.dictionary(entries, "/AP"), "/N").keys())


def _is_typed_field(entries: Obj) -> bool:
    return objects.name(entries, "/FT") in ("Tx", "Ch")


def _is_western(text: str) -> bool:
    return text.encode("cp1252", "ignore").decode("cp1252") == text


def _rect_of(entries: Obj) -> Box:
    return objects.as_rectangle(entries.get("/Rect")) or (0.0, 0.0, 0.0, 0.0)


def _floats(text: str) -> list[float]:
    with contextlib.suppress(ValueError):
        return list(map(float, text.split()))
    return []

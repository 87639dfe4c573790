"""Appearances for the annotations and form fields that PDFium would leave out or draw wrongly."""

import cmath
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
from fastexec.pdf._worker.reading.annotations import Annotation, has_states, sole_state
from fastexec.pdf._worker.reading.captions import (
    FieldFlag,
    flags_of_field,
    is_check_box,
    mark_of_check_box,
    selected_rows,
    text_of_field,
    text_of_line,
    text_of_note,
    text_of_stamp,
)
from fastexec.pdf._worker.reading.fonts import PdfFont
from fastexec.pdf._worker.reading.objects import Obj
from fastexec.pdf._worker.reading.streams import read_content

_TEXT_MARKUP = ("Highlight", "Underline", "Squiggly", "StrikeOut")
_USUAL_FONTS = {
    "TiRo": "Times-Roman",
    "Cour": "Courier",
    "HeBo": "Helvetica-Bold",
    "ZaDb": "ZapfDingbats",
}
_FONT_CHOICE = r"/([^\s/]+)\s+([\d.]+)\s+Tf"
_PADDING = 2.0
_CAPTION_SIZE = 9.0
_GREEN_STAMPS = ("Approved", "Final", "For Public Release")


class Appearances:
    """`form` is the document's /AcroForm."""

    def __init__(self, form: Obj, catalog: FontCatalog) -> None:
        self._form = form
        self._catalog = catalog
        self._remakes_fields = form.get("/NeedAppearances") is True

    def needs_mending(self, annotation: Annotation) -> bool:
        is_unnamed = annotation.subtype != "Widget" and sole_state(annotation.entries)
        return bool(self._is_lacking(annotation) or is_unnamed or self._lent_fonts(annotation))

    def _lent_fonts(self, annotation: Annotation) -> dict[str, Obj]:
        """Those that its appearance expects the form to supply. PDFium would use Helvetica."""
        appearance = annotation.appearance
        if appearance is None or "/Font" in objects.dictionary(appearance, "/Resources"):
            return {}
        choices = re.findall(_FONT_CHOICE, read_content(appearance)[0].decode("ascii", "ignore"))
        fonts = {name: self._font_named(name) for name, _ in choices if name != "Helv"}
        return {"/" + name: font for name, font in fonts.items() if font is not None}

    def _font_named(self, name: str) -> Obj:
        fonts = objects.dictionary(objects.dictionary(self._form, "/DR"), "/Font")
        if "/BaseFont" in (defined := objects.dictionary(fonts, "/" + name)):
            return defined
        return _standard_font(_USUAL_FONTS[name]) if name in _USUAL_FONTS else None

    def _is_lacking(self, annotation: Annotation) -> bool:
        """Whether we have to make its appearance, as neither the file nor PDFium has a good one."""
        entries, subtype = annotation.entries, annotation.subtype
        if subtype == "Widget":
            if annotation.appearance is not None and not self._remakes_fields:
                return False
            if is_check_box(entries):  # PDFium makes one only for a state called Yes
                is_yes = objects.name(entries, "/AS") == "Yes"
                return not has_states(entries) and not is_yes and bool(mark_of_check_box(entries))
            has_style = self._default_appearance(entries)
            is_known_to_pdfium = has_style and objects.inherited(entries, "/T") is not None
            text = text_of_field(entries)
            return bool(text) and not (is_known_to_pdfium and _is_western(text))
        if annotation.appearance is not None or has_states(entries):
            return False
        if subtype == "FreeText":
            return not self._is_simple_note(entries)
        if subtype == "Ink":
            left, bottom, right, top = _rect_of(entries)
            strokes = map(shapes.as_points, objects.as_list(entries.get("/InkList")))
            points = (point for stroke in strokes for point in stroke)
            # PDFium clips it to that, give or take the line's width.
            is_inside = all(
                left - 1 <= p.real <= right + 1 and bottom - 1 <= p.imag <= top + 1 for p in points
            )
            return left == right or bottom == top or not is_inside
        is_unplaced_markup = subtype in _TEXT_MARKUP and "/QuadPoints" not in entries
        return subtype in shapes.SUBTYPES or subtype == "Stamp" or is_unplaced_markup

    def _is_left_to_pdfium(self, annotation: Annotation) -> bool:
        if annotation.subtype == "Widget" and (
            annotation.appearance is None or self._remakes_fields
        ):
            return bool(text_of_field(annotation.entries))
        return annotation.subtype == "FreeText" and "/AP" not in annotation.entries

    def supply(self, pdf: pikepdf.Pdf, annotations: list[Annotation], *, for_words: bool) -> None:
        """Give each of a copied page's annotations what it lacks.

        `for_words` also makes the appearances that PDFium would, whose text it does not show us.
        """
        lacking = [
            self._is_lacking(each) or (for_words and self._is_left_to_pdfium(each))
            for each in annotations
        ]
        for annotation, is_lacking in zip(annotations, lacking, strict=True):
            entries = annotation.entries
            if is_lacking and annotation.subtype in _TEXT_MARKUP:
                entries.QuadPoints = shapes.corners_of(_rect_of(entries))
            elif is_lacking:
                self._supply(pdf, entries, annotation.subtype)
            elif self._remakes_fields and "/AP" in entries and _is_typed_field(entries):
                del entries.AP  # so PDFium remakes this one, though the flag is cleared
            elif fonts := self._lent_fonts(annotation):
                resources = objects.dictionary(annotation.appearance, "/Resources")
                annotation.appearance.Resources = Dictionary(
                    {**resources, "/Font": Dictionary(fonts)}
                )
            if state := sole_state(entries):
                entries.AS = Name(state)
        self._form.NeedAppearances = False

    def _supply(self, pdf: pikepdf.Pdf, entries: Obj, subtype: str) -> None:
        rect, resources = _rect_of(entries), Dictionary()
        if subtype in shapes.SUBTYPES and not (subtype == "Line" and text_of_line(entries)):
            shape = shapes.draw_shape(entries, subtype, rect)
        else:
            font, size, color = self._style_of(entries, subtype)
            typesetter = Typesetter(font, self._catalog)
            draw = {
                "Widget": self._draw_field,
                "FreeText": _draw_note,
                "Stamp": _draw_stamp,
                "Line": _draw_captioned_line,
            }
            shape = draw[subtype](entries, rect, typesetter, size, color)
            resources.Font = Dictionary({FONT_NAME: typesetter.font(pdf)})
        opacity = objects.number(entries, "/CA", 1.0)
        resources.ExtGState = Dictionary(Opacity=Dictionary(CA=opacity, ca=opacity))
        data = f"/Opacity gs {shape.instructions}".encode()
        form = Stream(pdf, data, Subtype=Name.Form, BBox=list(shape.box), Resources=resources)
        entries.AP, entries.Rect = Dictionary(N=form), list(shape.box)
        if is_check_box(entries):  # PDFium insists that it has states
            entries.AP.N, entries.AS = Dictionary(On=form), Name.On

    def _default_appearance(self, entries: Obj) -> str:
        return objects.as_text(objects.inherited(entries, "/DA")) or objects.text(self._form, "/DA")

    def _style_of(self, entries: Obj, subtype: str) -> tuple[PdfFont, float, list[float]]:
        """The font, size and colour in its default appearance string."""
        style = self._default_appearance(entries)
        font = re.search(_FONT_CHOICE, style)
        color = re.search(r"((?:[\d.]+\s+){1,4})(?:g|rg|k)\b", style)
        name = font[1] if font else "Helv"
        defined = _standard_font("Helvetica-Bold") if subtype == "Stamp" else self._font_named(name)
        in_css = re.search(r"([\d.]+)pt", objects.text(entries, "/DS"))
        [size, *_] = _floats(font[2] if font else in_css[1] if in_css else "") or [0.0]
        font_used = PdfFont(_standard_font(name) if defined is None else defined)
        return font_used, size, _floats(color[1]) if color else [0.0]

    def _is_simple_note(self, entries: Obj) -> bool:
        """PDFium sets a note on one line, in a frame, and only in a Western font."""
        text = objects.text(entries, "/Contents")
        is_framed_wrongly = "/BS" not in entries and shapes.border_width(entries) != 1
        has_more = (
            "/CL" in entries
            or objects.number(entries, "/Rotate")
            or ("/RC" in entries and not text)
        )
        is_unstyled = not re.search(_FONT_CHOICE, self._default_appearance(entries))
        if (
            is_framed_wrongly
            or has_more
            or is_unstyled
            or not _is_western(text)
            or len(text.splitlines()) > 1
        ):
            return False
        font, size, _ = self._style_of(entries, "FreeText")
        left, _, right, _ = _rect_of(entries)
        return size > 0 and Typesetter(font, self._catalog).width_of(text) * size <= right - left

    def _draw_field(
        self, entries: Obj, rect: Box, typesetter: Typesetter, size: float, color: list[float]
    ) -> Shape:
        looks, flags = objects.dictionary(entries, "/MK"), flags_of_field(entries)
        pen = Pen(entries, [])
        pen.stroke, pen.fill = objects.numbers(looks, "/BC"), objects.numbers(looks, "/BG")
        kind = objects.name(entries, "/FT")
        is_list = kind == "Ch" and not flags & FieldFlag.COMBO
        alignment = objects.integer(entries, "/Q", objects.integer(self._form, "/Q"))
        box = TextBox(
            mark_of_check_box(entries) if is_check_box(entries) else text_of_field(entries),
            0,
            0,
            size,
            CENTER if kind == "Btn" else alignment,
            is_multiline=is_list or (kind == "Tx" and bool(flags & FieldFlag.MULTILINE)),
            selected=selected_rows(entries) if is_list else None,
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


def _draw_captioned_line(
    entries: Obj, rect: Box, typesetter: Typesetter, size: float, color: list[float]
) -> Shape:
    """The caption goes just above its middle."""
    line = shapes.draw_shape(entries, "Line", rect)
    if len(ends := shapes.as_points(entries.get("/L"))) != 2:
        return line
    length, angle = cmath.polar(ends[1] - ends[0])
    direction, size = cmath.rect(1, angle), size or _CAPTION_SIZE
    origin = ends[0] + direction * 1j * objects.number(entries, "/LL")
    text = typesetter.set(TextBox(text_of_line(entries), length, 1.5 * size, size, CENTER))
    fill = set_color(objects.numbers(entries, "/C") or color, stroke=False)
    margin = 2 * size + max(typesetter.width_of(text_of_line(entries)) * size - length, 0) / 2
    left, bottom, right, top = line.box
    box = left - margin, bottom - margin, right + margin, top + margin
    return Shape(f"{line.instructions} {_moved(origin, direction)} {fill} {text}", box)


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
    for cell in range(1, min(box.cells, int(right - left)) if direction.real else 0):
        step = (right - left) * cell / box.cells - inset
        pen.draw([a + step, c + step])
    sides = (right - left, top - bottom) if direction.real else (top - bottom, right - left)
    margin = 0 if box.cells else pen.width + _PADDING
    width, height = max(sides[0] - 2 * margin, 1), max(sides[1] - 2 * pen.width, 1)
    origin = complex(left + right, bottom + top) / 2 - direction * complex(width, height) / 2
    clip = f"{operands(left, bottom, right - left, top - bottom)} re W n"
    text = typesetter.set(box._replace(width=width, height=height))
    drawn = f"{pen.shape(rect).instructions} {clip} {_moved(origin, direction)}"
    return Shape(f"{drawn} {set_color(color, stroke=False)} {text}", rect)


def _moved(origin: complex, direction: complex) -> str:
    """The instruction that puts the origin there, and turns the x axis that way."""
    turn = direction.real, direction.imag, -direction.imag, direction.real
    return f"{operands(*turn, origin.real, origin.imag)} cm"


def _standard_font(name: str) -> Obj:
    return Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name("/" + name))


def _is_typed_field(entries: Obj) -> bool:
    is_widget = objects.name(entries, "/Subtype") == "Widget"
    return is_widget and objects.name(entries, "/FT") in ("Tx", "Ch")


def _is_western(text: str) -> bool:
    return text.encode("cp1252", "ignore").decode("cp1252") == text


def _rect_of(entries: Obj) -> Box:
    return objects.as_rectangle(entries.get("/Rect")) or (0.0, 0.0, 0.0, 0.0)


def _floats(text: str) -> list[float]:
    with contextlib.suppress(ValueError):
        return list(map(float, text.split()))
    return []

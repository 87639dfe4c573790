"""Rewriting a page's text so that each code is shown in a font that has its glyph."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pikepdf import Array, Dictionary, Name, Pdf, String

from fastexec.pdf._worker.fonts.catalog import FontCatalog
from fastexec.pdf._worker.fonts.faces import Face
from fastexec.pdf._worker.mending.contents import operator_of, replace_instructions
from fastexec.pdf._worker.mending.font_objects import stand_in_font
from fastexec.pdf._worker.mending.stand_ins import FontUse
from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.fonts import PdfFont
from fastexec.pdf._worker.reading.inventory import Content
from fastexec.pdf._worker.reading.objects import Obj

_SHOWING = ("Tj", "TJ", "'", '"')
_TEXT_OPERATORS = " ".join((*_SHOWING, "q Q Tf Tr gs Do"))
_INVISIBLE_MODES = (3, 7)


class _TextState(NamedTuple):
    font: Obj = None
    size: Obj = 0
    use: FontUse | None = None
    """Unless the font is sure to be drawn."""
    is_visible: bool = True


class Substitution:
    def __init__(
        self, pdf: Pdf, catalog: FontCatalog, is_suspect: Callable[[PdfFont], bool]
    ) -> None:
        self._pdf = pdf
        self._catalog = catalog
        self._is_suspect = is_suspect
        self._uses: dict[object, FontUse | None] = {}
        self._inherited: dict[object, _TextState] = {}  # by form, from where it is drawn
        self._clones: dict[tuple[FontUse, Face], Obj] = {}
        self._names: dict[object, Name] = {}
        self.warnings: list[str] = []

    def apply(self, contents: list[Content]) -> bool:
        """Return whether anything had to change."""
        uses_by_content = [self._collect(content) for content in contents]
        for use in filter(None, self._uses.values()):
            use.choose_stand_ins()
            self.warnings += use.warnings
        has_changed = False
        for content, (uses, sets_font) in zip(contents, uses_by_content, strict=True):
            if sets_font or any(use.stand_ins for use in uses):
                replace_instructions(self._pdf, content, list(self._rewrite(content)))
                has_changed = True
        return has_changed

    def _collect(self, content: Content) -> tuple[set[FontUse], bool]:
        """Note the codes that it shows. Also return whether it sets a font through `gs`."""
        uses, sets_font = set(), False
        for instruction, operator, state in self._follow(content, _TEXT_OPERATORS):
            if operator in _SHOWING and state.use is not None and state.is_visible:
                uses.add(state.use)
                for item in _shown_by(instruction):
                    if isinstance(item, String):
                        state.use.codes += state.use.font.split(bytes(item))
            sets_font |= operator == "gs" and bool(_font_set_by(content, instruction))
        return uses, sets_font

    def _follow(self, content: Content, operators: str) -> Iterator[tuple[Obj, str, _TextState]]:
        """Each instruction and its operator, with the text state after it."""
        state, saved = self._inherited.get(content.owner.objgen, _TextState()), []
        for instruction in content.parse(operators):
            operator, operands = operator_of(instruction), instruction.operands
            if operator == "q":
                saved.append(state)
            elif operator == "Q" and saved:
                state = saved.pop()
            elif operator == "Tf" and len(operands) == 2:
                state = self._with_font(state, content.resource("/Font", operands[0]), operands[1])
            elif operator == "gs" and (font_and_size := _font_set_by(content, instruction)):
                state = self._with_font(state, *font_and_size)
            elif operator == "Tr" and operands:
                state = state._replace(is_visible=operands[0] not in _INVISIBLE_MODES)
            elif operator == "Do" and operands:
                form = content.resource("/XObject", operands[0])
                self._inherited.setdefault(getattr(form, "objgen", None), state)
            yield instruction, operator, state

    def _with_font(self, state: _TextState, entries: Obj, size: Obj) -> _TextState:
        if not objects.is_dictionary(entries):
            return state._replace(font=None, use=None)
        if (key := objects.identity(entries)) not in self._uses:
            font = PdfFont(entries)
            self._uses[key] = FontUse(font, self._catalog) if self._is_suspect(font) else None
        return state._replace(font=entries, size=size, use=self._uses[key])

    def _rewrite(self, content: Content) -> Iterator[Obj]:
        for instruction, operator, state in self._follow(content, ""):
            if operator in _SHOWING and state.use is not None and state.use.stand_ins:
                yield from self._show_in_stand_ins(content, instruction, state.use, state.size)
                yield self._select(content, state.font, state.size)
                continue
            yield instruction
            if operator == "gs" and _font_set_by(content, instruction):  # which PDFium mistakes
                yield self._select(content, state.font, state.size)

    def _show_in_stand_ins(
        self, content: Content, instruction: Obj, use: FontUse, size: Obj
    ) -> Iterator[Obj]:
        operator, operands = operator_of(instruction), list(instruction.operands)
        if operator == '"' and len(operands) == 3:
            yield from (([operands[0]], "Tw"), ([operands[1]], "Tc"))
        if operator in ("'", '"'):
            yield [], "T*"
        runs: list[tuple[Face | None, list[Obj]]] = [(None, [])]
        for item in _shown_by(instruction):
            if not isinstance(item, String):  # a move along the line
                runs[-1][1].append(item)
                continue
            for face, codes in itertools.groupby(use.font.split(bytes(item)), use.face_of):
                if face is not runs[-1][0]:
                    runs.append((face, []))
                runs[-1][1].append(String(b"".join(codes)))
        for face, items in runs:
            if items:
                font = use.font.entries if face is None else self._clone(use, face)
                yield from (self._select(content, font, size), ([Array(items)], "TJ"))

    def _clone(self, use: FontUse, face: Face) -> Obj:
        if (use, face) not in self._clones:
            glyphs = {code: found for code, found in use.stand_ins.items() if found.face is face}
            alias = self._catalog.alias_of(face)
            self._clones[use, face] = stand_in_font(self._pdf, use.font, alias, glyphs)
        return self._clones[use, face]

    def _select(self, content: Content, font: Obj, size: Obj) -> Obj:
        """The instruction that selects a font, which this adds to the content's resources."""
        name = self._names.setdefault(objects.identity(font), Name(f"/Fastexec{len(self._names)}"))
        owner = content.owner_of("/Font")
        if not isinstance(owner.get("/Font"), Dictionary):
            owner.Font = Dictionary()
        if name not in owner.Font:
            owner.Font[name] = font
        return [name, size], "Tf"


def _shown_by(instruction: Obj) -> list[Obj]:
    """Its strings, and the numbers between them."""
    return objects.as_list(instruction.operands[-1]) if instruction.operands else []


def _font_set_by(content: Content, instruction: Obj) -> list[Obj]:
    """The font and size in the graphics state that a `gs` names, if it has them."""
    state = (
        content.resource("/ExtGState", instruction.operands[0]) if instruction.operands else None
    )
    pair = objects.as_list(state.get("/Font")) if objects.is_dictionary(state) else []
    return pair if len(pair) == 2 and objects.is_dictionary(pair[0]) else []

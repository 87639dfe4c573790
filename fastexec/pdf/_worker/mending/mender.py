"""Deciding what one page needs, and making the copies that have it."""

import functools
import io
import re
import zlib
from collections.abc import Collection

from pikepdf import Name
lazy from PIL import ImageFont

from fastexec.pdf._options import ImageOptions
from fastexec.pdf._worker.fonts.catalog import FontCatalog
from fastexec.pdf._worker.mending.colors import apply_gamma, needs_gamma
from fastexec.pdf._worker.mending.stand_ins import may_need_stand_ins
from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.annotations import (
    Annotation,
    annotations_of,
    appearance_of,
    has_states,
)
from fastexec.pdf._worker.reading.captions import (
    FieldFlag,
    flags_of_field,
    is_check_box,
    text_of_field,
    text_of_line,
    text_of_note,
    text_of_stamp,
)
from fastexec.pdf._worker.reading.fonts import PdfFont
from fastexec.pdf._worker.reading.inventory import Inventory, StreamCache
from fastexec.pdf._worker.reading.layers import Layers
from fastexec.pdf._worker.reading.objects import Obj
from fastexec.pdf._worker.reading.reader import ObjectReader
from fastexec.pdf._worker.reading.streams import filters_of, read_content
lazy from fastexec.pdf._worker.mending.appearances import Appearances
lazy from fastexec.pdf._worker.mending.copying import PageCopy
lazy from fastexec.pdf._worker.mending.layers import fix_states, remove_hidden_text
lazy from fastexec.pdf._worker.mending.substitution import Substitution

_CAPTIONS = {
    "Widget": text_of_field,
    "Line": text_of_line,
    "FreeText": text_of_note,
    "Stamp": text_of_stamp,
}


class PageMender:
    def __init__(
        self, reader: ObjectReader, page: Obj, options: ImageOptions, catalog: FontCatalog
    ) -> None:
        self._reader = reader
        self._page = page
        self._options = options
        self._catalog = catalog
        self._annotations = annotations_of(page, reader.layers, options)
        self.inventory = _inventory_of(page, self._annotations, reader.layers, reader.stream_cache)
        self.annotation_types = {annotation.subtype for annotation in self._annotations}
        self.warnings: list[str] = []
        self._damaged_fonts: set[str] = set()

    def plain_copy(self) -> bytes:
        """For a document that PDFium cannot open."""
        return self._copy().to_bytes()

    def for_picture(self, borrowed_fonts: Collection[bytes]) -> bytes | None:
        """A mended copy, unless PDFium draws the page rightly as it is.

        `borrowed_fonts` names those of the page's visible text for which PDFium has no program.
        """
        inventory, layers = self.inventory, self._reader.layers
        self._find_damaged_fonts(borrowed_fonts)
        form = objects.dictionary(self._reader.catalog, "/AcroForm")
        appearances = Appearances(form, self._catalog)
        is_wrong = (
            any(
                each.is_on_hidden_layer or appearances.needs_mending(each)
                for each in self._annotations
            )
            or any(map(layers.misleads_pdfium, inventory.layer_markers))
            or any(map(needs_gamma, inventory.calibrated_grays))
            or (inventory.losses and any(map(_is_wholly_lost, inventory.images)))
            or any("/Font" in state for state in inventory.states)
        )
        # PDFium has looked at the text of the page and its forms, but not at the rest.
        fonts = (font for font, user in inventory.fonts if borrowed_fonts or not user.is_in_page)
        if not is_wrong and not any(map(self._has_suspect_dictionary, fonts)):
            return None
        copy, has_new_fonts = self._mend()
        return copy.to_bytes() if is_wrong or has_new_fonts else None

    @functools.cached_property
    def without_hidden_text(self) -> bytes | None:
        """A copy to read the page's own text from, if any of its layers is hidden."""
        if all(map(self._reader.layers.shows, self.inventory.layer_markers)):
            return None
        copy, _ = self._mend()
        for content in self._inventory_of_copy(copy, Layers(copy.catalog)).contents:
            remove_hidden_text(copy.pdf, content)
        return copy.to_bytes()

    def annotation_texts(self, box: tuple[float, ...]) -> tuple[list[str | None], bytes | None]:
        """What each annotation in that box says, and a document.

        A text is None if only the appearance tells. Each of those is a page of the document.
        """
        form = objects.dictionary(self._reader.catalog, "/AcroForm")
        shown = [each for each in self._annotations if not each.is_on_hidden_layer]
        texts: list[str | None] = []
        places = []
        for place, (entries, subtype, appearance, _) in enumerate(shown):
            # A tick in a box is a letter of some symbol font.
            if not _overlaps(entries, box) or (subtype == "Widget" and is_check_box(entries)):
                continue
            if appearance is None and subtype != "Widget" and has_states(entries):
                continue
            is_spaced = flags_of_field(entries) & FieldFlag.COMB
            is_remade = subtype == "Widget" and (is_spaced or form.get("/NeedAppearances") is True)
            if appearance is None or (is_remade and text_of_field(entries)):
                texts.append(_CAPTIONS[subtype](entries) if subtype in _CAPTIONS else "")
            elif not is_remade and re.search(rb"T[jJ]|Do", read_content(appearance)[0]):
                texts.append(None)
                places.append(place)
        if not places:
            return texts, None
        copy, _ = self._mend()
        copy.show_only([appearance_of(copy.page.Annots[place]) for place in places])
        return texts, copy.to_bytes()

    @functools.cached_property
    def annotations_in_place(self) -> bytes | None:
        """A document with a page for each annotation that may have words, as the page has it."""
        if not any(
            each.subtype in _CAPTIONS or each.appearance is not None for each in self._annotations
        ):
            return None
        copy, _ = self._mend(for_words=True)
        drawn = annotations_of(copy.page, Layers(copy.catalog), self._options)
        copy.show_in_place(
            [
                each
                for each in drawn
                if each.appearance is not None and not is_check_box(each.entries)
            ]
        )
        return copy.to_bytes() if copy.catalog.Pages.Count else None

    def _copy(self) -> PageCopy:
        return PageCopy(self._reader, self._page, self.inventory, self._annotations)

    def _mend(self, *, for_words: bool = False) -> tuple[PageCopy, bool]:
        """The copy, and whether any of its fonts is new."""
        copy = self._copy()
        layers = Layers(copy.catalog)
        annotations = annotations_of(copy.page, layers, self._options)
        Appearances(copy.form, self._catalog).supply(copy.pdf, annotations, for_words=for_words)
        inventory = self._inventory_of_copy(copy, layers)
        fix_states(inventory.layer_markers, layers)
        for space in inventory.calibrated_grays:
            if needs_gamma(space):
                apply_gamma(copy.pdf, space)
        for image in inventory.images if self.inventory.losses else ():
            if _is_wholly_lost(image):
                image.Subtype = Name.Lost
        substitution = Substitution(copy.pdf, self._catalog, self._is_suspect)
        has_new_fonts = substitution.apply(inventory.contents)
        self.warnings += substitution.warnings
        return copy, has_new_fonts

    def _inventory_of_copy(self, copy: PageCopy, layers: Layers) -> Inventory:
        annotations = annotations_of(copy.page, layers, self._options)
        return _inventory_of(copy.page, annotations, layers, StreamCache(checks_images=False))

    def _has_suspect_dictionary(self, entries: Obj) -> bool:
        if not entries.is_indirect or self._damaged_fonts:
            return self._is_suspect(PdfFont(entries))
        known = self._reader.suspect_fonts
        if entries.objgen not in known:
            known[entries.objgen] = self._is_suspect(PdfFont(entries))
        return known[entries.objgen]

    def _is_suspect(self, font: PdfFont) -> bool:
        is_borrowed = not font.is_embedded or font.name in self._damaged_fonts
        return is_borrowed and may_need_stand_ins(font, self._catalog)

    def _find_damaged_fonts(self, borrowed_fonts: Collection[bytes]) -> None:
        """PDFium puts another in the place of an embedded font that it cannot load."""
        names = {name.decode("latin-1") for name in borrowed_fonts}
        named = (entries for entries, _ in self.inventory.fonts if _may_be_named(entries, names))
        fonts = list(map(PdfFont, named)) if names else []
        names -= {font.name for font in fonts if not font.is_embedded}
        for font in fonts:
            if font.name in names and font.program is not None and not _is_loadable(font.program):
                self._damaged_fonts.add(font.name)
                name = objects.printable(font.name)
                self.warnings.append(f"the font {name} is damaged, so another stands in for it")


def _inventory_of(
    page: Obj, annotations: list[Annotation], layers: Layers, cache: StreamCache
) -> Inventory:
    shown = (each.appearance for each in annotations if not each.is_on_hidden_layer)
    return Inventory(page, shown, layers, cache)


def _may_be_named(font: Obj, names: set[str]) -> bool:
    return "/DescendantFonts" in font or objects.name(font, "/BaseFont") in names


def _is_wholly_lost(image: Obj) -> bool:
    """PDFium would paint it black, over whatever else the page has."""
    if filters_of(image) != ["FlateDecode"]:
        return False
    try:
        return not zlib.decompressobj().decompress(image.read_raw_bytes(), 1)
    except zlib.error:
        return True


def _is_loadable(program: Obj) -> bool:
    try:
        ImageFont.truetype(io.BytesIO(read_content(program)[0]))
    except OSError:
        return False
    return True


def _overlaps(annotation: Obj, box: tuple[float, ...]) -> bool:
    rect = objects.as_rectangle(annotation.get("/Rect")) or (0, 0, 0, 0)
    return all(max(rect[i], box[i]) < min(rect[i + 2], box[i + 2]) for i in (0, 1))

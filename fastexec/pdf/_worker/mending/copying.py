"""A new document that holds one page of another, and only what that page draws with."""

import io
import warnings
from collections.abc import Iterable

import pikepdf
from pikepdf import Dictionary, Matrix, Name, Rectangle

from fastexec.pdf._worker.mending.contents import operands
from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.annotations import Annotation
from fastexec.pdf._worker.reading.inventory import Inventory, parse_name
from fastexec.pdf._worker.reading.objects import Obj
from fastexec.pdf._worker.reading.reader import ObjectReader

_PAGE_KEYS = ("/MediaBox", "/CropBox", "/Rotate")
_FIELD_KEYS = ("/FT", "/Ff", "/V", "/DA", "/Q", "/Opt", "/MaxLen", "/I", "/TI")
_FORM_KEYS = ("/DA", "/DR", "/Q", "/NeedAppearances")
# These would bring the rest of the document along.
_LINKING_KEYS = {"/P", "/Parent", "/Kids", "/Popup", "/IRT", "/A", "/AA", "/Dest", "/FS", "/Sound"}


class PageCopy:
    def __init__(
        self, reader: ObjectReader, page: Obj, inventory: Inventory, annotations: list[Annotation]
    ) -> None:
        entries = _having({key: objects.inherited(page, key) for key in _PAGE_KEYS})
        entries |= _having({key: page.get(key) for key in ("/Contents", "/Group")})
        shown = (found.entries for found in annotations if not found.is_on_hidden_layer)
        form = objects.dictionary(reader.catalog, "/AcroForm")
        parts = Dictionary(
            Page=Dictionary(
                entries | {"/Resources": _used(inventory), "/Annots": _detached(shown)}
            ),
            AcroForm=Dictionary(_having({key: form.get(key) for key in _FORM_KEYS})),
        )
        if inventory.layer_markers:
            parts.OCProperties = objects.dictionary(reader.catalog, "/OCProperties").copy()
        self.pdf = pikepdf.new()
        copied: Obj = _copy_into(self.pdf, reader.pdf.make_indirect(parts))
        self.page: Obj = self.pdf.make_indirect(copied.Page)
        self.page.Annots = list(map(self.pdf.make_indirect, self.page.Annots))
        self.form: Obj = copied.AcroForm
        self.form.Fields = [entry for entry in self.page.Annots if "/FT" in entry]
        self.catalog: Obj = self.pdf.Root
        self.catalog.AcroForm = self.form
        self.catalog.OCProperties = copied.get("/OCProperties", Dictionary())
        self.page.Type, self.page.Parent = Name.Page, self.catalog.Pages
        self.catalog.Pages.Kids, self.catalog.Pages.Count = [self.page], 1

    def show_only(self, appearances: list[Obj]) -> None:
        """Put a page for each of these of its streams in the place of its own page."""
        pages = [
            Dictionary(
                Type=Name.Page,
                Parent=self.catalog.Pages,
                MediaBox=stream.get("/BBox", []),
                Resources=stream.get("/Resources", self.form.get("/DR", Dictionary())),
                Contents=stream,
            )
            for stream in appearances
        ]
        self._replace_pages(pages)

    def show_in_place(self, annotations: list[Annotation]) -> None:
        """Put a page for each of these in the place of its own, with only that one on it."""
        pages = []
        for annotation in annotations:
            form = annotation.appearance
            matrix = objects.numbers(form, "/Matrix")
            box = Rectangle(*objects.as_rectangle(form.get("/BBox")) or (0, 0, 0, 0))
            box = Matrix(*matrix).transform(box) if len(matrix) == 6 else box
            rect = objects.as_rectangle(annotation.entries.get("/Rect"))
            if rect and box.width and box.height:
                x, y = (rect[2] - rect[0]) / box.width, (rect[3] - rect[1]) / box.height
                placement = operands(x, 0, 0, y, rect[0] - x * box.llx, rect[1] - y * box.lly)
                form.Subtype = Name.Form
                pages.append(page := self.page.copy())
                page.Annots, page.Resources = [], Dictionary(XObject=Dictionary(Form=form))
                page.Contents = pikepdf.Stream(self.pdf, f"{placement} cm /Form Do".encode())
        self._replace_pages(pages)

    def _replace_pages(self, pages: list[Obj]) -> None:
        self.catalog.Pages.Kids = list(map(self.pdf.make_indirect, pages))
        self.catalog.Pages.Count = len(pages)

    def to_bytes(self) -> bytes:
        """Streams are left as they are, damaged ones too."""
        with warnings.catch_warnings(action="ignore"):  # of what other viewers would mind
            self.pdf.save(
                file := io.BytesIO(),
                compress_streams=False,
                stream_decode_level=pikepdf.StreamDecodeLevel.none,
                fix_metadata_version=False,
            )
        return file.getvalue()


def _copy_into(pdf: pikepdf.Pdf, foreign: Obj) -> Obj:
    try:
        return pdf.copy_foreign(foreign)
    except pikepdf.PdfError:  # the first copy from a document may trip on its false page count
        return pdf.copy_foreign(foreign)


def _having(entries: dict[str, Obj]) -> dict[str, Obj]:
    return {key: value for key, value in entries.items() if value is not None}


def _used(inventory: Inventory) -> Obj:
    """Many documents give every page a list of all their images."""
    resources = inventory.resources.copy()
    listed = objects.dictionary(resources, "/XObject")
    resources.XObject = Dictionary()
    for name in map(parse_name, inventory.xobject_names):
        if (xobject := listed.get(name)) is not None:
            resources.XObject[name] = xobject
    return resources


def _detached(annotations: Iterable[Obj]) -> list[Obj]:
    """Each form field stands alone, with what it has inherited."""
    copies = []
    for number, annotation in enumerate(annotations):
        copies.append(copy := annotation.copy())
        for key in _LINKING_KEYS.intersection(copy.keys()):
            del copy[key]
        if objects.name(annotation, "/Subtype") == "Widget":
            copy.T = str(number)
            for key, value in _having(
                {k: objects.inherited(annotation, k) for k in _FIELD_KEYS}
            ).items():
                copy[key] = value
    return copies

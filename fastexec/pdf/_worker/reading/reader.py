"""One document as pikepdf reads it. It repairs what it can of a damaged file."""

import contextlib
import functools
import logging
import warnings

import pikepdf

from fastexec.pdf._storage.sources import Contents
from fastexec.pdf._worker.reading import objects
from fastexec.pdf._worker.reading.inventory import StreamCache
from fastexec.pdf._worker.reading.layers import Layers
from fastexec.pdf._worker.reading.objects import Obj
from fastexec.pdf._worker.reading.page_tree import PageTree, find_flat_nodes
from fastexec.pdf._worker.reading.portfolios import Attachment, attachments_of

_DROPPED_PAGE = "Pages tree includes non-dictionary object"
_LARGEST_MAPPED = 64 << 20  # mapping is faster, but counts toward the memory limit
_LETTER = (0.0, 0.0, 612.0, 792.0)  # PDFium's choice for a page that has no MediaBox
# Links lead from a page to the rest of the document, and nothing behind these is drawn.
_NOT_DRAWN = {"/Parent", "/P", "/Dest", "/A", "/AA", "/B", "/Metadata", "/PieceInfo", "/Thumb"}
_LISTS_OF_OBJECTS = {"/Contents", "/Annots", "/DescendantFonts", "/ColorSpace"}

logging.getLogger("pikepdf").addHandler(logging.NullHandler())  # we report damage ourselves


class ObjectReader:
    def __init__(
        self, contents: Contents, password: bytes, flat_nodes: set[object] | None = None
    ) -> None:
        """Raises pikepdf.PasswordError, or pikepdf.PdfError if it is beyond repair.

        `flat_nodes` is that of an earlier reader of the same contents.
        """
        with contextlib.ExitStack() as resources, warnings.catch_warnings(action="ignore"):
            file = resources.enter_context(contents.open_file())
            is_small = contents.size <= _LARGEST_MAPPED
            access = pikepdf.AccessMode.mmap if is_small else pikepdf.AccessMode.stream
            open_pdf = functools.partial(
                pikepdf.open,
                file,
                password=password,
                inherit_page_attributes=False,
                access_mode=access,
            )
            self.pdf = resources.enter_context(open_pdf())
            self.catalog: Obj = self.pdf.Root
            root = objects.dictionary(self.catalog, "/Pages")
            self.flat_nodes = find_flat_nodes(root, open_pdf) if flat_nodes is None else flat_nodes
            self.pages = PageTree(root, self.flat_nodes)
            self.has_dropped_pages = any(_DROPPED_PAGE in text for text in self.pdf.get_warnings())
            """Whether qpdf, in repairing it, has closed the gaps that lost pages left."""
            self.layers = Layers(self.catalog)
            self.close = resources.pop_all().close
        self.stream_cache = StreamCache()
        self.suspect_fonts: dict[object, bool] = {}
        """For the mender: whether each font that it has seen may need stand-ins."""

    @property
    def knows_the_pages(self) -> bool:
        return not self.has_dropped_pages and any(page is not None for page in self.pages)

    def has_all_that_is_drawn(self) -> bool:
        """Whether every object that the pages refer to is there. It reads them all."""
        waiting: list[Obj] = [None] if self.has_dropped_pages else [*self.pages]
        shared = (objects.inherited(page, "/Resources") for page in self.pages if page is not None)
        waiting += (resources for resources in shared if resources is not None)
        seen = set()
        while waiting:
            if (value := waiting.pop()) is None:
                return False
            if isinstance(value, pikepdf.Object) and value.is_indirect:
                if value.objgen in seen:
                    continue
                seen.add(value.objgen)
            if isinstance(value, pikepdf.Stream) and _is_cut_off(value):
                return False
            if isinstance(value, pikepdf.Array):
                waiting += (item for item in value if item is not None)
            for key, entry in value.items() if objects.is_dictionary(value) else ():
                if key not in _NOT_DRAWN:
                    is_list = key in _LISTS_OF_OBJECTS and entry is not None
                    waiting += objects.as_list(entry) if is_list else [entry]
        return True

    def version(self) -> str:
        """The header's, unless an update has put a later one in the catalog."""
        return max(self.pdf.pdf_version, objects.name(self.catalog, "/Version"))

    def metadata(self) -> dict[str, str]:
        """The entries of its information dictionary that are text."""
        with contextlib.suppress(*objects.QPDF_ERRORS):
            entries = objects.dictionary(self.pdf.trailer, "/Info").items()
            return {key[1:]: text for key, value in entries if (text := objects.as_text(value))}
        return {}

    @functools.cached_property
    def attachments(self) -> dict[str, Attachment]:
        """The files in it, if it is a portfolio."""
        return attachments_of(self.catalog)


def user_unit(page: Obj) -> float:
    """How many points one unit of the page's coordinates is."""
    unit = objects.number(page, "/UserUnit", 1.0)
    return unit if unit > 0 else 1.0


def _visible_box(page: Obj, is_media_box: bool) -> tuple[float, ...]:
    """In the page's own units, as PDFium works it out."""
    media = objects.as_rectangle(objects.inherited(page, "/MediaBox"))
    media = media if media and _has_area(media) else _LETTER
    crop = objects.as_rectangle(objects.inherited(page, "/CropBox"))
    crop = crop if crop and _has_area(crop) and not is_media_box else media
    return (
        *map(max, media[:2], crop[:2], strict=True),
        *map(min, media[2:], crop[2:], strict=True),
    )


def displayed_size(page: Obj, is_media_box: bool) -> tuple[float, float]:
    if not _has_area(box := _visible_box(page, is_media_box)):
        return 0.0, 0.0
    width, height = box[2] - box[0], box[3] - box[1]
    return (height, width) if rotation_of(page) % 180 else (width, height)


def rotation_of(page: Obj) -> int:
    [degrees, *_] = objects.as_numbers(objects.inherited(page, "/Rotate")) or [0]
    return int(degrees / 90) % 4 * 90


def _has_area(box: tuple[float, ...]) -> bool:
    return box[0] < box[2] and box[1] < box[3]


def _is_cut_off(stream: Obj) -> bool:
    return objects.number(stream, "/Length") > 0 and not stream.read_raw_bytes()

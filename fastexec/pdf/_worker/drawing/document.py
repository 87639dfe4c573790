"""One open document, and the drawing of its pages."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from fastexec import CancellationToken
from fastexec.pdf._options import Options
from fastexec.pdf._storage.sources import Contents, Source
from fastexec.pdf._worker.drawing.geometry import measure
from fastexec.pdf._worker.drawing.opening import open_document
from fastexec.pdf._worker.drawing.painting import Scene, paint
from fastexec.pdf._worker.drawing.pdfium import LoadedPage, LoadedPdf
from fastexec.pdf._worker.drawing.text import read_text, read_texts
from fastexec.pdf._worker.fonts.catalog import FontCatalog
from fastexec.pdf._worker.images.painter import ImagePainter
from fastexec.pdf._worker.mending.mender import PageMender
from fastexec.pdf._worker.pixels.raster import Canvas
from fastexec.pdf._worker.reading.reader import displayed_size, user_unit
from fastexec.pdf.errors import InvalidDocument
from fastexec.pdf.results import Geometry

_XFA_WARNING = "the document is an XFA form, of which only the fallback page can be drawn"
_UNCHECKED_WARNING = "the page is too damaged to check for missing parts"
_PLAUSIBLE_GAP = 100  # missing pages in a row; after more, the page count is taken to be false
_MOST_MEMBERS_NAMED = 10

# PDFium keeps every stream that it has parsed until the document closes, so a long one is
# reopened after this many pages, or once they amount to about this much of the file.
_PAGES_PER_OPENING = 500
BYTES_PER_OPENING = 32 << 20


class Drawing(NamedTuple):
    """What is known of the page on the canvas."""

    geometry: Geometry
    text: str | None
    warnings: tuple[str, ...]


class PdfDocument:
    def __init__(self, source: Source, options: Options, fonts: FontCatalog) -> None:
        """Raises InvalidDocument or PasswordError."""
        self._name = source.name
        self._fonts = fonts
        self._images = ImagePainter()
        self._contents, self._password, self._loaded, self._reader = open_document(source, options)
        self.page_count = len(self._reader.pages) if self._reader else self._count_by_pdfium()
        self._copy: LoadedPdf | None = None  # of the latest page to need one
        self._pages_drawn = 0

    @property
    def bytes_held(self) -> int:
        """Roughly how much of the file PDFium has parsed, and so keeps."""
        return self._contents.size * min(self._pages_drawn, self.page_count) // self.page_count

    def close(self) -> None:
        for part in (self._copy, self._loaded, self._reader):
            if part is not None:
                part.close()

    def release_page(self) -> None:
        """Free what was kept for its next page, as another document's turn has come."""
        self._images.release()
        if self._copy is not None:
            self._copy.close()
            self._copy = None
        if self._loaded is not None:
            self._loaded.release_page()

    def page_sizes(self) -> list[tuple[float, float]]:
        """In points. A page that is missing has (0, 0)."""
        return [self._size_of(number) for number in range(1, self.page_count + 1)]

    def draw(
        self, number: int, options: Options, canvas: Canvas, token: CancellationToken
    ) -> Drawing:
        """Raises RenderError."""
        if number > self.page_count:
            raise self._failure(number, f"the document has only {self.page_count} page(s)")
        self._reopen_if_worn()
        self._pages_drawn += 1
        warnings = list(self._document_warnings(number))
        mender, unit = None, 1.0
        if self._reader is not None:
            if (entries := self._reader.pages[number - 1]) is None:
                raise self._failure(number, "the page is missing or damaged")
            unit = user_unit(entries)
            with _noting_trouble(warnings):
                mender = PageMender(self._reader, entries, options.image, self._fonts)
        page = self._load_page(number, mender, warnings)
        geometry = measure(page, unit, options, self._name, number)
        scene = (
            Scene(page, None, None)
            if mender is None
            else Scene(page, mender.inventory, mender.annotation_types)
        )
        if not paint(scene, geometry, options.image, self._images, canvas, token):
            raise self._failure(number, "PDFium could not draw it")
        losses = list(scene.inventory.losses) if scene.inventory else []
        if canvas.is_blank() and (losses or page.has_undecodable_image()):
            raise self._failure(number, ", and ".join(losses or ["its image cannot be decoded"]))
        text = _shown_text(page, mender, warnings) if options.document.text else None
        warnings += losses + (mender.warnings if mender else [])
        return Drawing(geometry, text, tuple(dict.fromkeys(warnings)))

    def _load_page(self, number: int, mender: PageMender | None, warnings: list[str]) -> LoadedPage:
        """The page as it is in the file or, if PDFium would draw that wrongly, a mended copy."""
        page = None if self._loaded is None else self._loaded.load_page(number)
        if page is None and mender is not None:
            with _noting_trouble(warnings):
                page = self._load_copy(mender.plain_copy())
        if page is not None and mender is not None:
            with _noting_trouble(warnings):
                if mended := mender.for_picture(page.borrowed_fonts()):
                    page = self._load_copy(mended)
        if page is None:
            raise self._failure(number, "the page is missing or damaged")
        return page

    def _load_copy(self, data: bytes) -> LoadedPage | None:
        previous, self._copy = self._copy, LoadedPdf(Contents(None, data), b"")
        page = self._copy.load_page(1)
        if previous is not None:  # only now, so that the stand-in faces stay loaded
            previous.close()
        return page

    def _document_warnings(self, number: int) -> Iterator[str]:
        if self._loaded is not None and self._loaded.is_xfa:
            yield _XFA_WARNING
        if self._reader is None:
            yield _UNCHECKED_WARNING
        elif number == 1 and (members := self._reader.portfolio_members):
            named = ", ".join(members[:_MOST_MEMBERS_NAMED]) + ", …" * (
                len(members) > _MOST_MEMBERS_NAMED
            )
            yield f"the document is a portfolio, of which only the cover is drawn; it holds {named}"

    def _reopen_if_worn(self) -> None:
        if self._pages_drawn < _PAGES_PER_OPENING and self.bytes_held <= BYTES_PER_OPENING:
            return
        self._pages_drawn = 0
        if self._loaded is not None:
            worn = self._loaded
            self._loaded = LoadedPdf(self._contents, self._password)
            worn.close()

    def _size_of(self, number: int) -> tuple[float, float]:
        entries = self._reader.pages[number - 1] if self._reader else None
        size = self._loaded and self._loaded.size_of(number)
        if entries is not None:
            size = size or displayed_size(entries)
        unit = 1.0 if entries is None else user_unit(entries)
        return (round(size[0] * unit, 3), round(size[1] * unit, 3)) if size else (0.0, 0.0)

    def _count_by_pdfium(self) -> int:
        """If the file claims pages past its last, one of those stands for them all."""
        assert self._loaded is not None
        number = last_found = 0
        while number < min(last_found + _PLAUSIBLE_GAP, self._loaded.page_count):
            number += 1
            last_found = last_found if self._loaded.size_of(number) is None else number
        return min(last_found + 1, self._loaded.page_count)

    def _failure(self, number: int, cause: str) -> InvalidDocument:
        return InvalidDocument(self._name, number, cause)


def _shown_text(page: LoadedPage, mender: PageMender | None, warnings: list[str]) -> str:
    """The page's own text, and then that of each annotation and form field on its own lines."""
    if mender is not None:
        with _noting_trouble(warnings):
            copy = mender.without_hidden_text()
            texts = read_texts(copy) if copy else [read_text(page)]
            known, appearances = mender.annotation_texts()
            drawn = iter(read_texts(appearances) if appearances else ())
            texts += (
                "\n".join((next(drawn) if t is None else t).strip().splitlines()) for t in known
            )
            return "\n".join(filter(None, texts))
    return read_text(page)


@contextlib.contextmanager
def _noting_trouble(warnings: list[str]) -> Iterator[None]:
    """PDFium may still draw a page whose objects are too malformed for us to read."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        warnings.append(f"{_UNCHECKED_WARNING} ({type(error).__name__}: {error})")

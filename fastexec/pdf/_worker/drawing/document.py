"""One open document, and the drawing of its pages."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from fastexec import CancellationToken, span
from fastexec.pdf._failures import ONLY_THE_COVER
from fastexec.pdf._options import NO_IMAGE, Options
from fastexec.pdf._storage.sources import Contents, Source
from fastexec.pdf._worker.drawing.geometry import measure
from fastexec.pdf._worker.drawing.opening import open_document
from fastexec.pdf._worker.drawing.painting import Scene, paint
from fastexec.pdf._worker.drawing.pdfium import LoadedPage, LoadedPdf
from fastexec.pdf._worker.drawing.shown_text import shown_text, shown_words
from fastexec.pdf._worker.drawing.text import read_text
from fastexec.pdf._worker.drawing.words import read_words
from fastexec.pdf._worker.fonts.catalog import FontCatalog
from fastexec.pdf._worker.images.painter import ImagePainter
from fastexec.pdf._worker.mending.mender import PageMender
from fastexec.pdf._worker.pixels.raster import Canvas
from fastexec.pdf._worker.reading.reader import ObjectReader, displayed_size, rotation_of, user_unit
from fastexec.pdf.errors import InvalidDocument
from fastexec.pdf.results import DocumentInfo, Geometry, WordFields

_XFA_WARNING = "the document is an XFA form, of which only the fallback page can be drawn"
_UNCHECKED_WARNING = "the page is too damaged to check for missing parts"
_PLAUSIBLE_GAP = 100  # missing pages in a row; after more, the page count is taken to be false
_MOST_MEMBERS, _MOST_MEMBERS_NAMED = 10_000, 10
_PAGES_KEPT_FOR_REGIONS = 4  # a viewer shows the tiles of neighbouring pages by turns

# Both readers keep all that they have parsed until the document closes, so a long one is
# reopened after this many pages, or once they amount to about this much of the file.
_PAGES_PER_OPENING = 128
_MOST_OPENINGS = 32  # for the sake of their number of pages, since each costs more in a longer one
BYTES_PER_OPENING = 32 << 20


class Drawing(NamedTuple):
    """What is known of the page on the canvas."""

    geometry: Geometry
    text: str | None
    words: list[WordFields] | None
    warnings: tuple[str, ...]


class _Parsed(NamedTuple):
    """A page that is ready to draw."""

    page: LoadedPage
    copy: LoadedPdf | None
    """The mended copy that it is in, if it needed one."""
    unit: float
    mender: PageMender | None
    warnings: list[str]

    def close(self) -> None:
        (self.copy or self.page).close()


class PdfDocument:
    def __init__(self, source: Source, options: Options, fonts: FontCatalog) -> None:
        """Raises InvalidDocument or PasswordError."""
        self._name = source.name
        self._fonts = fonts
        self._images = ImagePainter()
        self._contents, self._password, self._loaded, self._reader = open_document(source, options)
        self.page_count = len(self._reader.pages) if self._reader else self._count_by_pdfium()
        self._is_media_box = options.image.box == "media"
        self._parsed: dict[tuple[object, ...], _Parsed] = {}  # least recent first
        self._pages_drawn = 0

    @property
    def bytes_held(self) -> int:
        """Roughly how much of the file PDFium has parsed, and so keeps."""
        return self._contents.size * min(self._pages_drawn, self.page_count) // self.page_count

    @property
    def members(self) -> tuple[tuple[str, str], ...]:
        """As in PageCount. Raises InvalidDocument."""
        files = self._reader.attachments if self._reader else {}
        if len(files) > _MOST_MEMBERS:
            cause = f"the portfolio has more than the limit of {_MOST_MEMBERS:,} members"
            raise InvalidDocument(self._name, None, cause)
        return tuple((key, file.file_name) for key, file in files.items() if file.is_pdf)

    def portfolio_warning(self, draws_members: bool) -> str | None:
        """For the first page: which of the files in it are left out."""
        files = self._reader.attachments.values() if self._reader else ()
        names = [file.file_name for file in files if not (draws_members and file.is_pdf)]
        named = ", ".join(names[:_MOST_MEMBERS_NAMED] + ["…"] * (len(names) > _MOST_MEMBERS_NAMED))
        if draws_members:
            return f"the portfolio holds files that are not PDFs: {named}" if names else None
        return f"{ONLY_THE_COVER}; it holds {named}" if names else None

    def close(self) -> None:
        self._keep_parsed(0)
        for part in (self._loaded, self._reader):
            if part is not None:
                part.close()

    def release_pages(self) -> None:
        """It is another document's turn, so keep only a page that regions are cut from."""
        self._images.release()
        self._keep_parsed(int(any(key[-1] for key in self._parsed)))

    def info(self) -> DocumentInfo:
        """A page that is missing has the size (0, 0)."""
        info = DocumentInfo(
            self.page_count, list(map(self._size_of, range(1, self.page_count + 1)))
        )
        info.page_rotations = list(map(self._rotation_of, range(1, self.page_count + 1)))
        info.metadata, info.encrypted, info.pdf_version = {}, bool(self._password), None
        if self._reader is not None:
            info.metadata, info.encrypted = self._reader.metadata(), self._reader.pdf.is_encrypted
            info.pdf_version = self._reader.version()
        return info

    def draw(
        self,
        number: int,
        options: Options,
        canvas: Canvas,
        token: CancellationToken,
        *,
        is_variant: bool = False,
    ) -> Drawing:
        """A variant reuses the last image's parse, and reads no text. Raises RenderError."""
        with span("parse"):
            page, _, unit, mender, warnings = self._parse(number, options, is_variant)
        geometry, view = measure(page, unit, options, self._name, number)
        scene = (
            Scene(page, None, None)
            if mender is None
            else Scene(page, mender.inventory, mender.annotation_types)
        )
        losses = list(scene.inventory.losses) if scene.inventory else []
        if options.image.format != NO_IMAGE:
            with span("draw"):
                is_drawn = paint(scene, geometry, view, options.image, self._images, canvas, token)
            if not is_drawn:
                raise self._failure(number, "PDFium could not draw it")
            is_empty = not options.image.region and canvas.is_blank()
            if is_empty and (losses or page.has_undecodable_image()):
                raise self._failure(
                    number, ", and ".join(losses or ["its image cannot be decoded"])
                )
        text = words = None
        if options.document.text and not is_variant:
            with _noting_trouble(warnings):
                text = None if mender is None else shown_text(page, mender, view)
            text = read_text(page, view) if text is None else text
        if options.document.words and not is_variant:
            with _noting_trouble(warnings):
                words = None if mender is None else shown_words(page, mender, view)
            words = read_words([page], view) if words is None else words
        noted = [*warnings, *losses, *(mender.warnings if mender else ())]
        return Drawing(geometry, text, words, tuple(dict.fromkeys(noted)))

    def _parse(self, number: int, options: Options, is_variant: bool) -> _Parsed:
        """PDFium keeps a parsed page's images at the detail last needed, which would show if it
        were drawn at another scale. So only regions of one scale, and variants, share a parse.
        """
        image = options.image
        scale = image.region and (image.dpi, image.size, image.max_side)
        key = (number, image.annotations, image.forms, scale)
        kept = self._parsed.pop(key, None)
        if kept is not None and (image.region or is_variant):
            self._parsed[key] = kept
            return kept
        if kept is not None:
            kept.close()
        self._reopen_if_worn()
        self._parsed[key] = parsed = self._parse_afresh(number, options)
        # Only now, since PDFium drops a font and its glyphs when no open page uses it.
        self._keep_parsed(_PAGES_KEPT_FOR_REGIONS if image.region else 1)
        return parsed

    def _keep_parsed(self, count: int) -> None:
        while len(self._parsed) > count:
            self._parsed.pop(next(iter(self._parsed))).close()

    def _parse_afresh(self, number: int, options: Options) -> _Parsed:
        """The page as it is in the file or, if PDFium would draw that wrongly, a mended copy."""
        if number > self.page_count:
            raise self._failure(number, f"the document has only {self.page_count} page(s)")
        self._pages_drawn += 1
        warnings = list(self._document_warnings())
        mender, unit, parsed = None, 1.0, None
        if self._reader is not None:
            if (entries := self._reader.pages[number - 1]) is None:
                raise self._failure(number, "the page is missing or damaged")
            unit = user_unit(entries)
            with _noting_trouble(warnings):
                mender = PageMender(self._reader, entries, options.image, self._fonts)
        if self._loaded is not None and (
            page := self._loaded.load_page(number, self._is_media_box)
        ):
            parsed = _Parsed(page, None, unit, mender, warnings)
        with _noting_trouble(warnings):
            if mender is not None:
                parsed = parsed or self._parse_copy(mender.plain_copy(), unit, mender, warnings)
                if mended := mender.for_picture(parsed.page.borrowed_fonts()):
                    original, parsed = parsed, self._parse_copy(mended, unit, mender, warnings)
                    original.close()
        if parsed is None:
            raise self._failure(number, "the page is missing or damaged")
        return parsed

    def _parse_copy(
        self, data: bytes, unit: float, mender: PageMender, warnings: list[str]
    ) -> _Parsed:
        copy = LoadedPdf(Contents(None, data), b"")
        if (page := copy.load_page(1, self._is_media_box)) is None:
            copy.close()
            raise ValueError("PDFium cannot read its mended copy")
        return _Parsed(page, copy, unit, mender, warnings)

    def _document_warnings(self) -> Iterator[str]:
        if self._loaded is not None and self._loaded.is_xfa:
            yield _XFA_WARNING
        if self._reader is None:
            yield _UNCHECKED_WARNING

    def _reopen_if_worn(self) -> None:
        most_pages = max(_PAGES_PER_OPENING, self.page_count // _MOST_OPENINGS)
        if self._pages_drawn < most_pages and self.bytes_held <= BYTES_PER_OPENING:
            return
        self._pages_drawn = 0
        self._keep_parsed(0)
        if self._loaded is not None:
            worn = self._loaded
            self._loaded = LoadedPdf(self._contents, self._password)
            worn.close()
        if self._reader is not None:
            worn_reader = self._reader
            self._reader = ObjectReader(self._contents, self._password, worn_reader.flat_nodes)
            worn_reader.close()

    def _size_of(self, number: int) -> tuple[float, float]:
        entries = self._reader.pages[number - 1] if self._reader else None
        size = self._loaded and self._loaded.size_of(number)
        if entries is not None:
            is_known = size and not self._is_media_box
            size = size if is_known else displayed_size(entries, self._is_media_box)
        unit = 1.0 if entries is None else user_unit(entries)
        return (round(size[0] * unit, 3), round(size[1] * unit, 3)) if size else (0.0, 0.0)

    def _rotation_of(self, number: int) -> int:
        if self._reader is not None:
            entries = self._reader.pages[number - 1]
            return 0 if entries is None else rotation_of(entries)
        if not (page := self._loaded and self._loaded.load_page(number, self._is_media_box)):
            return 0
        page.close()
        return page.rotation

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


@contextlib.contextmanager
def _noting_trouble(warnings: list[str]) -> Iterator[None]:
    """PDFium may still draw a page whose objects are too malformed for us to read."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        warnings.append(f"{_UNCHECKED_WARNING} ({type(error).__name__}: {error})")

"""What a worker process does with a request, and what it keeps from one to the next."""

import pickle
import time
from collections.abc import Iterator
from json.encoder import encode_basestring
from typing import Any, cast

from fastexec import CancellationToken, span
from fastexec.pdf._fonts import lacks_a_font
from fastexec.pdf._options import NO_IMAGE, ImageOptions
from fastexec.pdf._protocol import (
    CountPages,
    DrawPage,
    HeldPage,
    PageCount,
    Request,
    UnwrittenPage,
    WritePage,
)
from fastexec.pdf._storage.naming import TEXT, WORDS
from fastexec.pdf._storage.sinks import Pieces
from fastexec.pdf._worker.allocator import keep_freed_memory
from fastexec.pdf._worker.drawing.cache import DocumentCache
from fastexec.pdf._worker.drawing.document import Drawing
from fastexec.pdf._worker.encoding import Encoder
from fastexec.pdf._worker.pixels.raster import Canvas
from fastexec.pdf._writing import write_page
from fastexec.pdf.results import Page, Record, WordFields

_STREAMED_PIXELS = 1 << 24  # a PNG this large is encoded as it is written, to save memory
_WORD_AS_JSON = '{"text": %s, "left": %d, "top": %d, "right": %d, "bottom": %d, "line": %d}'


class PageWorker:
    def __init__(self) -> None:
        keep_freed_memory()
        self._documents = DocumentCache()
        self._canvas = Canvas()
        self._encoder = Encoder(self._canvas)

    def perform[Result](self, token: CancellationToken, request: Request[Result]) -> Result:
        if isinstance(request, WritePage):
            with span(f"page {request.page}"):
                return cast(Result, self._write_page(token, request))
        if isinstance(request, DrawPage):
            with span(f"page {request.page}"):
                return cast(Result, self._draw_page(token, request))
        with span("open"):
            document, version = self._documents.open(request.source, request.options)
        if isinstance(request, CountPages):
            return cast(Result, PageCount(document.page_count, version, document.members))
        return cast(Result, document.info())

    def _drawings(
        self, token: CancellationToken, request: DrawPage | WritePage
    ) -> Iterator[tuple[str | None, ImageOptions, Drawing, PageCount]]:
        """The page and then each variant, by name. Each is on the canvas until the next."""
        options = request.options
        for name, image in [(None, options.image), *(options.document.variants or {}).items()]:
            own = options._replace(image=image) if name else options
            with span("open"):
                document, version = self._documents.open(request.source, own)
            drawing = document.draw(request.page, own, self._canvas, token, is_variant=bool(name))
            if request.page == 1 and (
                warning := document.portfolio_warning(isinstance(request, WritePage))
            ):
                drawing = drawing._replace(warnings=(warning, *drawing.warnings))
            request.source.at(version).identify()  # it may have been rewritten under PDFium
            yield name, image, drawing, PageCount(document.page_count, version)

    def _draw_page(self, token: CancellationToken, request: DrawPage) -> Page:
        pages = {}
        for name, options, drawing, count in self._drawings(token, request):
            geometry, text, words, warnings = drawing
            mode = "RGB" if options.format == NO_IMAGE else self._encoder.mode(options)
            data: Any = b""
            if options.format is None and request.options.document.variants:
                data = bytearray(self._encoder.pixels(mode))  # the next reuses that memory
            elif options.format is None:
                data = pickle.PickleBuffer(self._encoder.pixels(mode))  # it arrives as a bytearray
            elif options.format != NO_IMAGE:
                with span("encode"):
                    pieces = list(self._encoder.encode(options, mode, geometry.scale))
                if len(pieces) == 1 and not request.options.document.variants:
                    data = pickle.PickleBuffer(memoryview(pieces[0]).toreadonly())  # as bytes
                else:
                    data = b"".join(pieces)
            where = request.source.name, request.page
            pages[name] = page = Page(
                *where, geometry, mode, options.format, data, text, words, warnings
            )
            page._count = count.pages, count.version
        page = pages.pop(None)
        page.variants = cast(dict[str, Page], pages)
        return page

    def _write_page(
        self, token: CancellationToken, request: WritePage
    ) -> Record | HeldPage | UnwrittenPage:
        began, to = time.monotonic(), request.to
        must_copy = bool(request.options.document.variants) or not to.is_direct
        if request.to.fonts is not None:
            self._documents.notice_fonts(request.to.fonts)
        contents: dict[str, Pieces] = {}
        drawings, tiff = [], None
        for name, options, drawing, _ in self._drawings(token, request):
            drawings.append(drawing)
            if options.format == NO_IMAGE:
                pass
            elif name is None and request.options.output.multipage:
                with span("encode"):
                    tiff = self._encoder.tiff_page(
                        self._encoder.mode(options), drawing.geometry.scale
                    )
            else:
                with span("encode"):
                    mode = self._encoder.mode(options)
                    pieces = self._encoder.encode(options, mode, drawing.geometry.scale)
                    is_small = self._canvas.width * self._canvas.height < _STREAMED_PIXELS
                    if options.format == "png" and is_small:
                        pieces = list(pieces)
                kind = f"{name}.{options.format}" if name else str(options.format)
                contents[kind] = [b"".join(pieces)] if must_copy else pieces
            if drawing.text is not None:
                contents[TEXT] = [drawing.text.encode()]
            if drawing.words is not None:
                contents[WORDS] = [_as_json(drawing.words)]
        geometry = drawings[0].geometry
        warnings = tuple(dict.fromkeys(warning for each in drawings for warning in each.warnings))
        record = Record(
            request.source.name,
            request.page,
            "done",
            None,
            None,
            *geometry[:5],
            warnings=warnings,
            fonts=self._documents.font_digest if lacks_a_font(warnings) else None,
            region=geometry.region if request.options.image.region else None,
        )
        if is_written := to.is_direct or tiff is not None:
            with span("write"):
                record = write_page(request, UnwrittenPage(record, contents))
        record = record._replace(seconds=round(time.monotonic() - began, 4))
        if tiff is not None:
            return HeldPage(record, tiff)
        return record if is_written else UnwrittenPage(record, contents)


def _as_json(words: list[WordFields]) -> bytes:
    """A list of objects. Making a dict of each for json.dumps() would take three times as long."""
    lines = (_WORD_AS_JSON % (encode_basestring(word[0]), *word[1:]) for word in words)
    return ("[" + ",\n".join(lines) + "]\n").encode()

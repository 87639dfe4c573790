"""What a worker process does with a request, and what it keeps from one to the next."""

import pickle
import time
from collections.abc import Iterator
from json.encoder import encode_basestring
from typing import Any, cast

from fastexec import CancellationToken
from fastexec.pdf._fonts import lacks_a_font
from fastexec.pdf._options import NO_IMAGE, ImageOptions
from fastexec.pdf._protocol import CountPages, DrawPage, HeldPage, PageCount, Request, WritePage
from fastexec.pdf._storage.sinks import (
    TEXT,
    WORDS,
    NewFile,
    Pieces,
    as_render_errors,
    page_file_name,
    path_in,
)
from fastexec.pdf._worker.allocator import keep_freed_memory
from fastexec.pdf._worker.drawing.cache import DocumentCache
from fastexec.pdf._worker.drawing.document import Drawing
from fastexec.pdf._worker.encoding import Encoder
from fastexec.pdf._worker.pixels.raster import Canvas
from fastexec.pdf.results import OutputFile, Page, Record, WordFields

_WORD_AS_JSON = '{"text": %s, "left": %d, "top": %d, "right": %d, "bottom": %d, "line": %d}'


class PageWorker:
    def __init__(self) -> None:
        keep_freed_memory()
        self._documents = DocumentCache()
        self._canvas = Canvas()
        self._encoder = Encoder(self._canvas)

    def perform[Result](self, token: CancellationToken, request: Request[Result]) -> Result:
        if isinstance(request, WritePage):
            return cast(Result, self._write_page(token, request))
        if isinstance(request, DrawPage):
            return cast(Result, self._draw_page(token, request))
        document, version = self._documents.open(request.source, request.options)
        if isinstance(request, CountPages):
            return cast(Result, PageCount(document.page_count, version))
        return cast(Result, document.info())

    def _drawings(
        self, token: CancellationToken, request: DrawPage | WritePage
    ) -> Iterator[tuple[str | None, ImageOptions, Drawing, PageCount]]:
        """The page and then each variant, by name. Each is on the canvas until the next."""
        options = request.options
        for name, image in [(None, options.image), *(options.document.variants or {}).items()]:
            own = options._replace(image=image) if name else options
            document, version = self._documents.open(request.source, own)
            drawing = document.draw(request.page, own, self._canvas, token, is_variant=bool(name))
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
                pieces = list(self._encoder.encode(options, mode, geometry.scale))
                if len(pieces) == 1 and not request.options.document.variants:
                    data = pickle.PickleBuffer(memoryview(pieces[0]).toreadonly())  # as bytes
                else:
                    data = b"".join(pieces)
            where = request.source.name, request.page
            pages[name] = page = Page(
                *where, geometry, mode, options.format, data, text, words, warnings
            )
            page._count = count
        page = pages.pop(None)
        page.variants = cast(dict[str, Page], pages)
        return page

    def _write_page(self, token: CancellationToken, request: WritePage) -> Record | HeldPage:
        began, has_variants = time.monotonic(), bool(request.options.document.variants)
        if request.to.fonts is not None:
            self._documents.notice_fonts(request.to.fonts)
        contents: dict[str, Pieces] = {}
        drawings, tiff = [], None
        for name, options, drawing, _ in self._drawings(token, request):
            drawings.append(drawing)
            if options.format == NO_IMAGE:
                pass
            elif name is None and request.options.output.multipage:
                tiff = self._encoder.tiff_page(self._encoder.mode(options), drawing.geometry.scale)
            else:
                pieces = self._encoder.encode(
                    options, self._encoder.mode(options), drawing.geometry.scale
                )
                kind = f"{name}.{options.format}" if name else str(options.format)
                contents[kind] = [b"".join(pieces)] if has_variants else pieces
            if drawing.text is not None:
                contents[TEXT] = [drawing.text.encode()]
            if drawing.words is not None:
                contents[WORDS] = [_as_json(drawing.words)]
        files = _write(token, request, contents)
        image = files[0] if files and files[0].kind == request.options.image.format else None
        geometry = drawings[0].geometry
        warnings = tuple(dict.fromkeys(warning for each in drawings for warning in each.warnings))
        record = Record(
            request.source.name,
            request.page,
            "done",
            None if image is None else image.path,
            None if image is None else image.bytes,
            *geometry[:5],
            seconds=round(time.monotonic() - began, 4),
            warnings=warnings,
            files=tuple(files),
            fonts=self._documents.font_digest if lacks_a_font(warnings) else None,
            region=geometry.region if request.options.image.region else None,
        )
        return record if tiff is None else HeldPage(record, tiff)


def _as_json(words: list[WordFields]) -> bytes:
    """A list of objects. Making a dict of each for json.dumps() would take three times as long."""
    lines = (_WORD_AS_JSON % (encode_basestring(word[0]), *word[1:]) for word in words)
    return ("[" + ",\n".join(lines) + "]\n").encode()


def _write(
    token: CancellationToken, request: WritePage, contents: dict[str, Pieces]
) -> list[OutputFile]:
    """`contents` has a file for each kind."""
    sink, folder, foreign, _ = request.to
    names = {kind: page_file_name(request.page, kind) for kind in contents}
    files = [
        NewFile(path_in(folder, name), contents[kind], name in foreign)
        for kind, name in names.items()
    ]
    where = request.source.name, request.page
    with as_render_errors(sink, folder, where, request.options.name_of("overwrite")):
        written = zip(contents, files, sink.write(files, token), strict=True)
    return [OutputFile.of(kind, file.path, *facts) for kind, file, facts in written]

"""What a worker process does with a request, and what it keeps from one to the next."""

import pickle
import time
from typing import Any, TypeVar, cast

from fastexec import CancellationToken
from fastexec.pdf._fonts import lacks_a_font
from fastexec.pdf._protocol import CountPages, DrawPage, PageCount, Request, WritePage
from fastexec.pdf._storage.sinks import (
    TEXT,
    ForeignFile,
    NewFile,
    Pieces,
    dooms_every_write,
    page_file_name,
)
from fastexec.pdf._worker.allocator import keep_freed_memory
from fastexec.pdf._worker.drawing.cache import DocumentCache
from fastexec.pdf._worker.drawing.document import Drawing
from fastexec.pdf._worker.encoding import Encoder
from fastexec.pdf._worker.pixels.raster import Canvas
from fastexec.pdf.errors import OutputError, RenderError
from fastexec.pdf.results import DocumentInfo, OutputFile, Page, Record

Result = TypeVar("Result")


class PageWorker:
    def __init__(self) -> None:
        keep_freed_memory()
        self._documents = DocumentCache()
        self._canvas = Canvas()
        self._encoder = Encoder(self._canvas)

    def perform(self, token: CancellationToken, request: Request[Result]) -> Result:
        if isinstance(request, WritePage):
            return cast(Result, self._write_page(token, request))
        if isinstance(request, DrawPage):
            return cast(Result, self._draw_page(token, request))
        document, version = self._documents.open(request.source, request.options)
        if isinstance(request, CountPages):
            return cast(Result, PageCount(document.page_count, version))
        return cast(Result, DocumentInfo(document.page_count, document.page_sizes()))

    def _draw(self, token: CancellationToken, request: DrawPage | WritePage) -> Drawing:
        document, version = self._documents.open(request.source, request.options)
        drawing = document.draw(request.page, request.options, self._canvas, token)
        request.source.at(version).identify()  # it may have been rewritten under PDFium
        return drawing

    def _draw_page(self, token: CancellationToken, request: DrawPage) -> Page:
        geometry, text, warnings = self._draw(token, request)
        options = request.options.image
        mode = self._encoder.mode(options)
        data: Any
        if options.format is None:
            data = pickle.PickleBuffer(self._encoder.pixels(mode))  # it arrives as a bytearray
        else:
            data = b"".join(self._encoder.encode(options, mode, geometry.scale))
        return Page(request.page, geometry, mode, options.format, data, text, warnings)

    def _write_page(self, token: CancellationToken, request: WritePage) -> Record:
        began, options = time.monotonic(), request.options.image
        assert options.format is not None
        if request.to.fonts is not None:
            self._documents.notice_fonts(request.to.fonts)
        geometry, text, warnings = self._draw(token, request)
        pieces = self._encoder.encode(options, self._encoder.mode(options), geometry.scale)
        texts = {} if text is None else {TEXT: [text.encode()]}
        files = _write(token, request, {options.format: pieces, **texts})
        return Record(
            request.source.name,
            request.page,
            "done",
            files[0].path,
            files[0].bytes,
            *geometry,
            seconds=round(time.monotonic() - began, 4),
            warnings=warnings,
            files=tuple(files),
            fonts=self._documents.font_digest if lacks_a_font(warnings) else None,
        )


def _write(
    token: CancellationToken, request: WritePage, contents: dict[str, Pieces]
) -> list[OutputFile]:
    """`contents` has a file for each kind."""
    sink, folder, foreign, _ = request.to
    where = request.source.name, request.page
    names = {kind: page_file_name(request.page, kind) for kind in contents}
    files = [
        NewFile(f"{folder}/{name}", contents[kind], name in foreign) for kind, name in names.items()
    ]
    try:
        written = zip(contents, files, sink.write(files, token), strict=True)
        return [OutputFile.of(kind, file.path, *facts) for kind, file, facts in written]
    except ForeignFile as file:
        option = request.options.name_of("overwrite")
        raise RenderError(*where, f"no run has written {file}; {option} replaces it") from None
    except OSError as error:
        error_class = OutputError if dooms_every_write(error) else RenderError
        cause = f"cannot write to {sink.locate(folder)}: {error.strerror}"
        raise error_class(*where, cause) from None

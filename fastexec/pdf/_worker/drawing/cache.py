"""The library, and the few documents that a worker keeps open."""

from fastexec.pdf._fonts import digest_of_fonts, font_files
from fastexec.pdf._options import Options
from fastexec.pdf._storage.sources import Source, Version
from fastexec.pdf._worker.drawing.document import BYTES_PER_OPENING, PdfDocument
from fastexec.pdf._worker.drawing.font_mapper import FontMapper
from fastexec.pdf._worker.drawing.pdfium import start_library
from fastexec.pdf._worker.fonts.catalog import FontCatalog

_OPEN_AT_ONCE = 4  # so that callers who take turns do not each reopen theirs


class DocumentCache:
    def __init__(self) -> None:
        self._documents: dict[object, tuple[object, PdfDocument]] = {}  # least recent first
        self._parents_font_digest = ""
        self._start_library(())

    def open(self, source: Source, options: Options) -> tuple[PdfDocument, Version | None]:
        """The document as it is now, opened only if it has to be."""
        if options.image.font_dir != self._font_dir:
            self._restart_library(options.image.font_dir)
        identity = source.identify()
        key = (
            source.key,
            options.document.password.candidates,
            options.image.forms,
            options.image.box,
        )
        if self._documents and (latest := next(reversed(self._documents))) != key:
            self._documents[latest][1].release_pages()
        opened_identity, document = self._documents.pop(key, (None, None))
        if document is not None and opened_identity != identity:
            document.close()
            document = None
        if document is None:
            self._keep(_OPEN_AT_ONCE - 1)
            document = PdfDocument(source, options, self._fonts)
        self._documents[key] = identity, document
        return document, identity.version

    def notice_fonts(self, digest: str) -> None:
        """The parent sees these fonts. We list them only once, so PDFium may have to restart."""
        if digest not in (self.font_digest, self._parents_font_digest):
            self._parents_font_digest = digest  # on a cluster, ours may never be the same
            self._restart_library(self._font_dir)

    def _restart_library(self, font_dir: tuple[str, ...]) -> None:
        self._keep(0)
        self._start_library(font_dir)

    def _keep(self, count: int) -> None:
        """Close all but the most recent documents, and any that hold too much between them."""
        held = sum(document.bytes_held for _, document in self._documents.values())
        while len(self._documents) > count or (self._documents and held > BYTES_PER_OPENING):
            _, document = self._documents.pop(next(iter(self._documents)))
            held -= document.bytes_held
            document.close()

    def _start_library(self, font_dir: tuple[str, ...]) -> None:
        files = font_files(font_dir)
        self.font_digest = digest_of_fonts(files)
        self._font_dir = font_dir
        self._fonts = FontCatalog(files)
        start_library(FontMapper(self._fonts))

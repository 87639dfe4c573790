"""What a worker process keeps from page to page: its open document and its canvas."""

from collections.abc import Sequence

from fastexec import CancellationToken
from fastexec.pdf.diagnosis import identify
from fastexec.pdf.drawing import PdfDocument
from fastexec.pdf.errors import OutputError, RenderError
from fastexec.pdf.options import Appearance
from fastexec.pdf.output import dooms_every_write, write_whole
from fastexec.pdf.png import encode_png
from fastexec.pdf.raster import Canvas

# PDFium keeps every stream that it has parsed until the document closes, so a long one is
# reopened after this many pages, or once they amount to about this much of the file.
_PAGES_PER_OPENING = 500
_BYTES_PER_OPENING = 32 << 20


class Studio:
    def __init__(self) -> None:
        self._canvas = Canvas()
        self._document: PdfDocument | None = None
        self._identity: tuple[object, ...] = ()
        self._pages_until_reopening = 0

    def open(self, path: str, passwords: Sequence[str]) -> PdfDocument:
        """The document as it is on disk now, opened only if it has to be."""
        status = identify(path)
        identity = (path, status.st_ino, status.st_size, status.st_mtime_ns, passwords)
        if self._document and (identity != self._identity or self._pages_until_reopening <= 0):
            self._document.close()
            self._document = None
        if self._document is None:
            self._document = PdfDocument(path, passwords)
            self._identity = identity
            affordable = _BYTES_PER_OPENING * self._document.page_count // status.st_size
            self._pages_until_reopening = min(affordable + 1, _PAGES_PER_OPENING)
        return self._document

    def write_page(
        self,
        token: CancellationToken,
        path: str,
        passwords: Sequence[str],
        number: int,
        appearance: Appearance,
        target: str,
    ) -> None:
        document = self.open(path, passwords)
        self._pages_until_reopening -= 1
        document.draw(number, appearance, self._canvas, token)
        try:
            write_whole(target, encode_png(self._canvas, appearance.dpi))
        except OSError as error:
            kind = OutputError if dooms_every_write(error) else RenderError
            raise kind(path, number, f"cannot write {target}: {error.strerror}") from None

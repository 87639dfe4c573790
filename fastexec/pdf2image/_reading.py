"""One call's use of the renderer, with its passwords, its deadline and pdf2image's errors."""

import contextlib
import time
from collections.abc import Iterator
from typing import Unpack

from fastexec import CancellationTokenSourceEx, OperationCancelled, pdf
from fastexec.pdf2image.exceptions import PDFPageCountError, PDFPopplerTimeoutError

Source = str | pdf.Document


def no_page_count(cause: object) -> PDFPageCountError:
    # Callers look for these first words in the message.
    return PDFPageCountError(f"Unable to get page count.\n{cause}")


class Reading:
    """A source, and the time that is left for it."""

    def __init__(
        self, source: Source, userpw: str | None, ownerpw: str | None, timeout: float | None
    ) -> None:
        if source == "":  # to the renderer a bad argument, and to pdf2image a missing file
            raise no_page_count("the path is empty")
        self._source = source
        self._passwords = [each for each in (userpw, ownerpw) if each] or None
        self._timeout = timeout
        self._began = time.monotonic()

    def info(self) -> pdf.DocumentInfo:
        try:
            found = pdf.info(self._source, password=self._passwords, timeout=self._time_left())
        except pdf.PageTimeout as error:
            raise self._too_late() from error
        except pdf.RenderError as error:
            raise no_page_count(error) from error
        self._time_left()
        return found

    @contextlib.contextmanager
    def pages(
        self, first: int, last: int | None, **options: Unpack[pdf.VariantOptions]
    ) -> Iterator[Iterator[pdf.Page]]:
        """Those of the range that the document has. Leaving the block cancels the rest."""
        left, stop = self._time_left(), CancellationTokenSourceEx()
        if left is not None:
            stop.cancel_after(left)
        try:
            # The token alone would not free a worker that is stuck inside one drawing call.
            with pdf.stream(  # it draws further ahead than render_pages(), and starts sooner
                [self._source],
                pages=f"{first}-{last or ''}",
                password=self._passwords,
                timeout=left,
                token=stop.token,
                **options,
            ) as pages:
                yield self._unless_past_the_end(pages, first)
        except (OperationCancelled, pdf.PageTimeout) as error:
            raise self._too_late() from error
        finally:
            stop.cancel()  # which drops its timer

    def _unless_past_the_end(
        self, pages: Iterator[pdf.Page | pdf.RenderError], first: int
    ) -> Iterator[pdf.Page]:
        for item in pages:
            if isinstance(item, pdf.Page):
                yield item
            # Only now is info() worth its cost, which grows with the document. It raises if the
            # document is at fault.
            elif item.page is not None or first <= self.info().page_count:
                raise item

    def _time_left(self) -> float | None:
        if self._timeout is None:
            return None
        if (left := self._began + self._timeout - time.monotonic()) <= 0:
            raise self._too_late()
        return left

    def _too_late(self) -> PDFPopplerTimeoutError:
        return PDFPopplerTimeoutError(f"it took longer than {self._timeout} seconds")

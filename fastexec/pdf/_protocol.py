"""What is asked of a worker, and what it answers. Each request has the whole timeout."""

from typing import NamedTuple

from fastexec.pdf._options import Options
from fastexec.pdf._storage.sinks import Sink
from fastexec.pdf._storage.sources import Source, Version
from fastexec.pdf._tiff import TiffPage
from fastexec.pdf.errors import RenderError
from fastexec.pdf.results import DocumentInfo, Page, Record


class PageCount(NamedTuple):
    pages: int
    version: Version | None
    """Of the file that was opened, for later requests to insist on."""


class Request[Result]:
    page: int | None = None

    def __init__(self, source: Source, options: Options) -> None:
        self.source = source
        self.options = options


class CountPages(Request[PageCount]):
    pass


class MeasurePages(Request[DocumentInfo]):
    pass


class DrawPage(Request[Page]):
    page: int

    def __init__(self, source: Source, options: Options, page: int) -> None:
        super().__init__(source, options)
        self.page = page


class Destination(NamedTuple):
    """Where a written page goes."""

    sink: Sink
    folder: str
    foreign: frozenset[str]
    """The names among the page's files that exist, and that no record shows to be ours."""
    fonts: str | None
    """The digest of the installed fonts, if the page is redrawn because it has changed."""


class HeldPage(NamedTuple):
    """A page of a multi-page file, which is written once all of them are drawn."""

    record: Record
    tiff: TiffPage


class WritePage(Request[Record | HeldPage]):
    page: int

    def __init__(self, source: Source, options: Options, page: int, to: Destination) -> None:
        super().__init__(source, options)
        self.page = page
        self.to = to


BatchRequest = CountPages | WritePage
Outcome = PageCount | Record | HeldPage | RenderError

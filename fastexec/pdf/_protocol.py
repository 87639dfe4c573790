"""What is asked of a worker, and what it answers. Each request has the whole timeout."""

from typing import NamedTuple

from fastexec.pdf._options import Options
from fastexec.pdf._storage.naming import Place
from fastexec.pdf._storage.sinks import Pieces, Sink
from fastexec.pdf._storage.sources import Source, Version
from fastexec.pdf._tiff import TiffPage
from fastexec.pdf.errors import RenderError
from fastexec.pdf.results import DocumentInfo, Page, Record


class PageCount(NamedTuple):
    pages: int
    version: Version | None
    """Of the file that was opened, for later requests to insist on."""
    members: tuple[tuple[str, str], ...] = ()
    """If it is a portfolio, the attachment's key and the file name of each PDF in it."""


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
    place: Place
    foreign: frozenset[str]
    """The names among the page's files that exist, and that no record shows to be ours."""
    fonts: str | None
    """The digest of the installed fonts, if the page is redrawn because it has changed."""

    @property
    def is_direct(self) -> bool:
        """Whether a worker writes there itself. It must not wait for a network, or share a tar."""
        return not (self.sink.is_remote or self.place.in_tar)


class UnwrittenPage(NamedTuple):
    """A page that is drawn and encoded."""

    record: Record
    contents: dict[str, Pieces]
    """A file for each kind."""


class HeldPage(NamedTuple):
    """A page of a multi-page file, which is written once all of them are drawn."""

    record: Record
    tiff: TiffPage


class WritePage(Request[Record | HeldPage | UnwrittenPage]):
    page: int

    def __init__(self, source: Source, options: Options, page: int, to: Destination) -> None:
        super().__init__(source, options)
        self.page = page
        self.to = to


BatchRequest = CountPages | WritePage
Outcome = PageCount | Record | HeldPage | UnwrittenPage | RenderError

"""What a manifest's entries add up to: who owns each folder, and which pages are there."""

import json
from array import array
from collections.abc import Iterator
from typing import Any, NamedTuple

from fastexec.pdf.options import Appearance
from fastexec.pdf.output import image_name, text_name
from fastexec.pdf.records import Record
from fastexec.pdf.selection import PageSelection

Stamp = tuple[int, int]
"""A source's size and modification time."""

_NEVER_WRITTEN, _UNFINISHED = 0, -1
# Other failures of a whole source come of the call, such as a selection that matches nothing.
_FAULTS_OF_THE_FILE = {"InvalidDocument", "PasswordError", "PageTimeout", "RenderCrash"}


class Style(NamedTuple):
    """An appearance, in a form that compares equal after a trip through JSON."""

    format: str
    everything: str

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Style":
        return cls(options["format"], json.dumps(Appearance()._asdict() | options, sort_keys=True))


class Claim:
    """One version of one source, and its pages in its folder."""

    __slots__ = ("_sizes", "failures", "has_text", "page_count", "source", "stamp")

    def __init__(self, source: str, stamp: Stamp, page_count: int) -> None:
        self.source = source
        self.stamp = stamp
        self.page_count = page_count
        self.has_text = False
        self.failures: dict[tuple[Style, int], Record] = {}
        self._sizes: dict[Style, array[int]] = {}  # by page; a million pages must fit in memory

    def begin(self, style: Style, pages: PageSelection) -> None:
        """From now on these pages' files may be replaced, without a record to say so."""
        own = self._sizes.setdefault(style, array("q", [_NEVER_WRITTEN]) * (self.page_count + 1))
        rivals = [sizes for other, sizes in self._sizes.items() if other.format == style.format]
        for page in pages.within(self.page_count):
            for sizes in rivals:
                sizes[page] = _NEVER_WRITTEN
            own[page] = _UNFINISHED
            self.failures.pop((style, page), None)

    def finish(self, style: Style, page: int, size: int) -> None:
        self._sizes[style][page] = size

    def size_of(self, style: Style, page: int) -> int | None:
        """The size of the page's image, if it was finished in this style."""
        size = self._sizes[style][page] if style in self._sizes else _NEVER_WRITTEN
        return size if size > 0 else None

    def file_names(self) -> Iterator[str]:
        """Everything that may have been written under it."""
        for style, sizes in self._sizes.items():
            for page in (page for page, size in enumerate(sizes) if size != _NEVER_WRITTEN):
                yield image_name(page, style.format)
                if self.has_text:
                    yield text_name(page)


class History:
    def __init__(self) -> None:
        self.roots: list[str] = []  # latest first
        self.claims: dict[str, Claim] = {}  # by folder
        self.failed_sources: dict[str, Record] = {}
        self._latest_claims: dict[str, Claim] = {}  # by source
        self._style = Style("", "")
        self._with_text = False

    def heed(self, entry: dict[str, Any]) -> None:
        if entry["type"] == "record":
            self._heed_record(entry)
        elif entry["type"] == "claim":
            self._heed_claim(entry)
        elif entry["type"] == "run":
            self.roots = [entry["root"], *(root for root in self.roots if root != entry["root"])]
            self._style, self._with_text = Style.of(entry["options"]), entry["text"]

    def _heed_claim(self, entry: dict[str, Any]) -> None:
        source, page_count = entry["source"], entry["page_count"]
        stamp = entry["source_size"], entry["source_mtime_ns"]
        claim = self.claims.get(entry["folder"])
        if claim is None or (claim.source, claim.stamp, claim.page_count) != (
            source,
            stamp,
            page_count,
        ):
            claim = self.claims[entry["folder"]] = Claim(source, stamp, page_count)
        claim.begin(self._style, PageSelection.of(entry["pages"]))
        claim.has_text |= self._with_text
        self._latest_claims[source] = claim
        self.failed_sources.pop(source, None)

    def _heed_record(self, entry: dict[str, Any]) -> None:
        source, page = entry["source"], entry["page"]
        if page is None:
            if entry["error_type"] in _FAULTS_OF_THE_FILE:
                self.failed_sources[source] = _failure(entry)
        elif (claim := self._latest_claims.get(source)) is None:
            return  # its claim was damaged, and has been removed
        elif entry["status"] == "done":
            claim.finish(self._style, page, entry["bytes"])
        else:
            claim.failures[self._style, page] = _failure(entry)


def _failure(entry: dict[str, Any]) -> Record:
    return Record(*(entry[field] for field in Record._fields))._replace(warnings=())

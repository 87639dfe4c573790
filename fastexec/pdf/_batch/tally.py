"""What a manifest says of each page now. It keeps only that, so as to read a million quickly."""

import re

from fastexec.pdf._batch.index import place_in
from fastexec.pdf._batch.replay import Entry
from fastexec.pdf._options.selection import PageSelection
from fastexec.pdf._options.shards import Shard
from fastexec.pdf._storage.sinks import Sink
from fastexec.pdf.results import Record

_UNCLAIMED, _UNFINISHED, _DONE, _FAILED = range(4)
_DONE_PAGE = re.compile(
    rb'\{"type": "record", "source": "([^"\\]*)", "page": (\d+), "status": "done"'
)
_PLAIN_CLAIM = re.compile(
    rb'\{"type": "claim", "run": "\w+", "source": "([^"\\\0]*)", "source_size": (\d+), '
    rb'"source_mtime_ns": (\d+), "page_count": (\d+), "folder": "([^"\\\0]*)", '
    rb'"pages": "([\d,-]+)", "foreign": \[\]\}\n'
)
_NO_WARNINGS = b', "warnings": [], '


type _Version = tuple[bytes, int, int, int]  # the source, its size and time, and its pages


class _Document:
    __slots__ = ("notes", "pages", "version")

    def __init__(self, version: _Version) -> None:
        self.version = version
        self.pages = bytearray(version[3] + 1)
        self.notes: dict[int, Record] | None = None  # of the pages with a failure or a warning


class Tally:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._documents: dict[object, _Document] = {}  # by place
        self._latest: dict[bytes, _Document] = {}  # by source
        self._failed_sources: dict[bytes, Record] = {}
        self._shard = Shard()
        self._in_open_tar: list[tuple[_Document, int]] | None = None
        self.endings: dict[Shard, str | None] = {}
        """How the latest run of each part has ended, if it has."""

    def add_quickly(self, line: bytes) -> bool:
        """Take in a plain claim, or record of a finished page, without parsing all of it."""
        if (match := _DONE_PAGE.match(line)) is None and (claim := _PLAIN_CLAIM.match(line)):
            source, size, time, page_count, folder, pages = claim.groups()
            place = folder.decode(), False, self._in_open_tar is not None
            self._claim(place, (source, int(size), int(time), int(page_count)), pages.decode())
            return True
        if not (match and _NO_WARNINGS in line and line.endswith(b"}\n")) or b"\0" in line:
            return False
        if (document := self._latest.get(match[1])) is not None:
            self._finish(document, int(match[2]))
        return document is not None

    def add(self, entry: Entry) -> None:
        match entry["type"]:
            case "claim":
                self._add_claim(entry)
            case "record":
                self._add_record(entry)
            case "run":
                self._shard = Shard.of(entry.get("shard", "0/1"))
                self._in_open_tar = None if entry.get("tar") is None else []
                if next(iter(self.endings), self._shard).parts != self._shard.parts:
                    self.endings.clear()
                self.endings[self._shard] = "finished" if entry["version"] == 1 else None
            case "tar" if "without" not in entry and self._in_open_tar is not None:
                if self._sink.size_of(entry["path"]) is not None:
                    for document, page in self._in_open_tar:
                        document.pages[page] = _DONE
                self._in_open_tar = []
            case "end":
                self.endings[self._shard] = entry["status"]

    def count_done(self) -> int:
        return sum(document.pages.count(_DONE) for document in self._documents.values())

    def count_unfinished(self) -> int:
        return sum(document.pages.count(_UNFINISHED) for document in self._documents.values())

    def standing_records(self) -> list[Record]:
        """The failures, and the pages that have warnings."""
        noted = (document.notes for document in self._documents.values() if document.notes)
        records = [*self._failed_sources.values(), *(r for notes in noted for r in notes.values())]
        return sorted(records, key=lambda record: (record.source, record.page or 0))

    def _add_claim(self, entry: Entry) -> None:
        version = (
            _as_key(entry["source"]),
            entry["source_size"],
            entry["source_mtime_ns"],
            entry["page_count"],
        )
        self._claim(place_in(entry, self._in_open_tar is not None), version, entry["pages"])

    def _claim(self, place: tuple[str, bool, bool], version: _Version, pages: str) -> None:
        source, _, _, page_count = version
        if (document := self._documents.get(place)) is None or document.version != version:
            document = self._documents[place] = _Document(version)
        self._latest[source] = document
        if self._failed_sources:
            self._failed_sources.pop(source, None)
        for page in (1,) if pages == "1" else PageSelection.of(pages).within(page_count):
            document.pages[page] = _UNFINISHED
            if document.notes:
                document.notes.pop(page, None)

    def _add_record(self, entry: Entry) -> None:
        source, page = _as_key(entry["source"]), entry["page"]
        if page is None and entry["status"] == "cleared":
            self._failed_sources.pop(source, None)
        elif page is None:
            self._failed_sources[source] = Record.from_json(entry)
        elif (document := self._latest.get(source)) is not None:
            if entry["status"] == "done":
                self._finish(document, page)
            else:
                document.pages[page] = _FAILED
            if entry["status"] != "done" or entry["warnings"]:
                document.notes = document.notes or {}
                document.notes[page] = Record.from_json(entry)

    def _finish(self, document: _Document, page: int) -> None:
        if self._in_open_tar is None:
            document.pages[page] = _DONE
        else:
            self._in_open_tar.append((document, page))


def _as_key(source: str) -> bytes:
    """As it stands in a line, if it needs no escapes."""
    return source.encode(errors="surrogatepass")

"""What a manifest's entries add up to: who owns each folder, and exactly which files are ours.

It reads versions 1 and 2 alike. What version 1 lacks is filled in as unknown.
"""

import bisect
import json
from array import array
from collections.abc import Collection, Iterator
from typing import NamedTuple

from fastexec.pdf._batch.manifest import Entry
from fastexec.pdf._options import ImageOptions
from fastexec.pdf._options.selection import PageSelection
from fastexec.pdf._storage.sinks import TEXT, page_file_name
from fastexec.pdf._storage.sources import Version
from fastexec.pdf.results import OutputFile, Record

# In place of a file's size
_NOT_OURS = -1
_BEING_CREATED = -2
_BEING_REPLACED = -3
UNKNOWN = -4  # and in place of its checksum


class Style(NamedTuple):
    """The image options, in a form that compares equal after a trip through JSON."""

    format: str
    everything: str

    @classmethod
    def of(cls, options: Entry) -> "Style":
        return cls(
            options["format"], json.dumps(ImageOptions()._asdict() | options, sort_keys=True)
        )


class Run:
    def __init__(self, entry: Entry, first_serial: int) -> None:
        self.version: int = entry["version"]
        self.started: float = entry["started"]
        self.style = Style.of(entry["options"])
        self.kinds = (self.style.format, TEXT) if entry["text"] else (self.style.format,)
        self.first_serial = first_serial
        self.synced_pages = 0
        self.has_finished = False


class StoredFile(NamedTuple):
    size: int
    checksum: int
    serial: int
    """Its page's place among all the pages that the manifest records as done."""


class Notes(NamedTuple):
    """What few pages have."""

    warnings: tuple[str, ...]
    fonts: str | None


class Claim:
    """One version of one source, and its files in its folder. A kind is a format, or TEXT."""

    __slots__ = ("_files", "failures", "notes", "page_count", "source", "version")

    def __init__(self, source: str, version: Version, page_count: int) -> None:
        self.source = source
        self.version = version
        self.page_count = page_count
        self.failures: dict[tuple[Style, int], Record] = {}
        self.notes: dict[tuple[str, int], Notes] = {}  # by format and page
        # By kind, a StoredFile's three numbers for each page. A million pages must fit in memory.
        self._files: dict[str, array[int]] = {}

    def begin(self, run: Run, pages: PageSelection, foreign: Collection[str]) -> None:
        """From now on these pages' files may be replaced, without a record to say so."""
        for kind in run.kinds:
            if kind not in self._files:
                self._files[kind] = array("q", [_NOT_OURS]) * (3 * self.page_count + 3)
            files = self._files[kind]
            for page in pages.within(self.page_count):
                if files[3 * page] not in (_NOT_OURS, _BEING_CREATED):
                    files[3 * page] = _BEING_REPLACED
                elif not foreign or page_file_name(page, kind) not in foreign:
                    files[3 * page] = _BEING_CREATED
        for page in pages.within(self.page_count) if self.failures or self.notes else ():
            self.failures.pop((run.style, page), None)
            self.notes.pop((run.style.format, page), None)

    def finish(self, kind: str, page: int, file: StoredFile) -> None:
        self._files[kind][3 * page : 3 * page + 3] = array("q", file)

    def fail(self, run: Run, page: int, failure: Record) -> None:
        self.failures[run.style, page] = failure
        for files in (self._files[kind] for kind in run.kinds):
            if files[3 * page] == _BEING_CREATED:  # so a file of that name is somebody else's
                files[3 * page] = _NOT_OURS

    def file(self, kind: str, page: int) -> StoredFile | None:
        """The page's file of that kind, if it was finished."""
        files = self._files.get(kind)
        if files is None or _BEING_REPLACED <= files[3 * page] <= _NOT_OURS:
            return None
        return StoredFile(*files[3 * page : 3 * page + 3])

    def file_names(self) -> Iterator[str]:
        """Everything that may have been written under it."""
        for kind, files in self._files.items():
            for page, size in enumerate(files[::3]):
                if size != _NOT_OURS:
                    yield page_file_name(page, kind)


class ManifestIndex:
    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.roots: list[str] = []  # latest first
        self.claims: dict[str, Claim] = {}  # by folder
        self.failed_sources: dict[str, Record] = {}
        self._latest_claims: dict[str, Claim] = {}  # by source
        self._serial = 0

    def add(self, entry: Entry) -> None:
        match entry["type"]:
            case "record":
                self._add_record(entry)
            case "claim":
                self._add_claim(entry)
            case "run":
                self.roots = list(dict.fromkeys([entry["root"], *self.roots]))
                self.runs.append(Run(entry, self._serial))
            case "checkpoint":
                self.runs[-1].synced_pages = entry["done"]
            case "end":
                self.runs[-1].has_finished = entry["status"] == "finished"

    def run_of(self, file: StoredFile) -> Run:
        """The run that wrote it."""
        place = bisect.bisect_right(self.runs, file.serial, key=lambda run: run.first_serial)
        return self.runs[place - 1]

    def _add_claim(self, entry: Entry) -> None:
        version = Version(entry["source_size"], entry["source_mtime_ns"])
        facts = entry["source"], version, entry["page_count"]
        claim = self.claims.get(entry["folder"])
        if claim is None or (claim.source, claim.version, claim.page_count) != facts:
            claim = self.claims[entry["folder"]] = Claim(*facts)
        claim.begin(self.runs[-1], PageSelection.of(entry["pages"]), set(entry.get("foreign", ())))
        self._latest_claims[claim.source] = claim
        # Version 1 never cleared a failure. It is of no version now, and a new run will clear it.
        if failure := self.failed_sources.get(claim.source):
            self.failed_sources[claim.source] = failure._replace(source_size=None)

    def _add_record(self, entry: Entry) -> None:
        source, page, run = entry["source"], entry["page"], self.runs[-1]
        is_done = entry["status"] == "done"
        self._serial += is_done
        if page is None and entry["status"] == "cleared":
            self.failed_sources.pop(source, None)
        elif page is None:
            self.failed_sources[source] = _failure(entry)
        elif (claim := self._latest_claims.get(source)) is None:
            return  # its claim was damaged, and has been removed
        elif not is_done:
            claim.fail(run, page, _failure(entry))
        else:
            for kind, size, checksum in _files_in(entry, run):
                claim.finish(kind, page, StoredFile(size, checksum, self._serial - 1))
            if entry["warnings"]:
                notes = Notes(tuple(entry["warnings"]), entry.get("fonts"))
                claim.notes[run.style.format, page] = notes


def _files_in(entry: Entry, run: Run) -> Iterator[tuple[str, int, int]]:
    if run.version == 1:
        for kind in run.kinds:
            yield kind, UNKNOWN if kind == TEXT else entry["bytes"], UNKNOWN
        return
    for file in entry["files"]:
        if file["kind"] in run.kinds:
            yield file["kind"], file["bytes"], OutputFile.parse_checksum(file["checksum"])


def _failure(entry: Entry) -> Record:
    fields = ("source", "page", "status", "error_type", "error", "source_size", "source_mtime_ns")
    return Record(**{field: entry[field] for field in fields})

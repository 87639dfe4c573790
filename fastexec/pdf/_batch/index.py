"""What a manifest's entries add up to: who owns each folder, and exactly which files are ours.

It reads versions 1 and 2 alike. What version 1 lacks is filled in as unknown.
"""

import bisect
import json
import math
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from fastexec.pdf._batch.replay import Entry
from fastexec.pdf._options import NO_IMAGE, ImageOptions
from fastexec.pdf._options.selection import PageSelection
from fastexec.pdf._options.shards import Shard
from fastexec.pdf._storage.naming import MULTIPAGE, TEXT, WORDS, Place, page_file_name
from fastexec.pdf._storage.sources import Version
from fastexec.pdf._storage.spilling import SpillingDict
from fastexec.pdf.results import OutputFile, Record

# In place of a file's size
_NOT_OURS = -1
_BEING_CREATED = -2
_BEING_REPLACED = -3
UNKNOWN = -4  # and in place of its checksum


# Which of the image options decide the other kinds of file
_OF_TEXT = ("annotations", "forms", "box", "region")
_OF_PLACES = (*_OF_TEXT, "dpi", "size", "max_side", "rotate", "round_up", "stretch")


def _styles_of(entry: Entry) -> dict[str, str]:
    """For each kind of file that a run writes, all that decides its bytes. The image is first."""
    image = ImageOptions()._asdict() | entry["options"]
    styles = {} if image["format"] == NO_IMAGE else {image["format"]: image}
    if entry.get("multipage"):
        styles = {MULTIPAGE: image | {"pages": entry["pages"]}}
    if entry["text"]:
        styles[TEXT] = {key: image[key] for key in (_OF_PLACES if image["region"] else _OF_TEXT)}
    if entry.get("words"):
        styles[WORDS] = {key: image[key] for key in _OF_PLACES}
    for name, variant in entry.get("variants", {}).items():
        styles[f"{name}.{variant['format']}"] = ImageOptions()._asdict() | variant
    return {kind: json.dumps(style, sort_keys=True) for kind, style in styles.items()}


def place_in(claim: Entry, in_tar: bool) -> Place:
    return Place(claim.get("pattern") or claim["folder"], "pattern" in claim, in_tar)


class TarState(NamedTuple):
    size: int
    checksum: int
    dropped: frozenset[str]
    """The keys that have been taken out of it."""


class Tar:
    """A WebDataset shard."""

    def __init__(self, path: str, end_serial: int) -> None:
        self.path = path
        self.end_serial = end_serial  # it has its run's pages from the last one's end to here
        self.states: list[TarState] = []  # any may be the file, as a rewrite is entered first
        self.outdated: dict[str, Shard] = {}  # by key, the part that has claimed the page again

    def states_of(self, size: int | None) -> list[TarState]:
        return [state for state in self.states if state.size == size]


class Run:
    def __init__(self, entry: Entry, number: int, first_serial: int) -> None:
        self.number = number
        self.id: str | None = entry.get("id")
        self.version: int = entry["version"]
        self.started: float = entry["started"]
        self.styles = _styles_of(entry)
        self.kinds = tuple(self.styles)
        self.style = self.styles[self.kinds[0]]
        self.shard = Shard.of(entry.get("shard", "0/1"))
        self.in_tar = entry.get("tar") is not None
        self.tars: list[Tar] = []
        self.template: str | None = entry.get("name")
        self.first_serial = first_serial
        self.synced_pages = 0
        self.ended = math.inf  # if it was killed, this is when the next run of its part began
        self.may_have_lost_claims = self.version > 1  # until its last line shows otherwise
        self.rewrites = False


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
    """One version of one source, and its files in its folder."""

    __slots__ = (
        "_files",
        "failures",
        "leftovers",
        "members",
        "notes",
        "page_count",
        "source",
        "unsettled_texts",
        "version",
    )

    def __init__(self, source: str, version: Version) -> None:
        self.source = source
        self.version = version
        self.page_count = 0
        self.members: Sequence[Sequence[str]] = ()  # as in PageCount
        self.leftovers: frozenset[str] = frozenset()  # of sources that version 1 wrote over
        self.unsettled_texts: set[int] = set()  # pages whose text a run was writing again
        self.failures: dict[tuple[str, int], Record] = {}
        self.notes: dict[tuple[str, int], Notes] = {}  # by the first kind and page
        # By kind, a StoredFile's three numbers for each page. A million pages must fit in memory.
        self._files: dict[str, array[int]] = {}

    @property
    def kinds(self) -> Collection[str]:
        return self._files.keys()

    def begin(self, run: Run, pages: PageSelection, foreign: Collection[str]) -> None:
        """From now on these pages' files may be replaced, without a record to say so."""
        for kind in run.kinds:
            files = self._files.setdefault(kind, array("q"))
            files += array("q", [_NOT_OURS]) * (3 * self.page_count + 3 - len(files))
            for page in (PageSelection() if kind == MULTIPAGE else pages).within(self.page_count):
                if foreign and page_file_name(page, kind) in foreign:
                    files[3 * page] = _NOT_OURS
                elif files[3 * page] in (_NOT_OURS, _BEING_CREATED):
                    files[3 * page], files[3 * page + 1] = _BEING_CREATED, run.number
                elif kind == TEXT:  # it will be the same text, and may serve another format
                    self.unsettled_texts.add(page)
                else:
                    files[3 * page] = _BEING_REPLACED
        for page in pages.within(self.page_count) if self.failures or self.notes else ():
            self.failures.pop((run.style, page), None)
            self.notes.pop((run.kinds[0], page), None)

    def forget(self, page: int) -> None:
        for files in self._files.values():
            if 3 * page < len(files):
                files[3 * page] = _NOT_OURS

    def finish(self, kind: str, page: int, file: StoredFile) -> None:
        self._files[kind][3 * page : 3 * page + 3] = array("q", file)
        if kind == TEXT:
            self.unsettled_texts.discard(page)

    def file(self, kind: str, page: int) -> StoredFile | None:
        """The page's file of that kind, if it was finished."""
        file = self.last_finished_file(kind, page)
        return None if file is None or file.size == _BEING_REPLACED else file

    def last_finished_file(self, kind: str, page: int) -> StoredFile | None:
        """Like file(), even if a later run has begun to replace it."""
        numbers = self._files.get(kind, ())[3 * page : 3 * page + 3]
        is_finished = numbers and numbers[0] not in (_NOT_OURS, _BEING_CREATED)
        return StoredFile(*numbers) if is_finished else None

    def entries(self) -> Iterator[tuple[str, int, int | None]]:
        """The kind and page of each file that may have been written under it.

        For one that was never finished, the third item is the number of the run that claimed it.
        """
        for kind, files in self._files.items():
            for page, size in enumerate(files[::3]):
                if size != _NOT_OURS:
                    yield kind, page, files[3 * page + 1] if size == _BEING_CREATED else None


class ManifestIndex:
    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.roots: list[str] = []  # latest first
        self.claims = SpillingDict[Place, Claim]()
        self.tars: dict[str, Tar] = {}  # by path
        self.failed_sources: dict[str, Record] = {}
        self._latest_places = SpillingDict[str, Place]()  # by source
        self._unended: list[Run] = []
        self._serial = 0

    def add(self, entry: Entry) -> None:
        match entry["type"]:
            case "record":
                self._add_record(entry)
            case "claim":
                self._add_claim(entry)
            case "run":
                self._add_run(entry)
            case "tar":
                self._add_tar(entry)
            case "rewrite":
                self.runs[-1].rewrites = True
            case "checkpoint":
                self.runs[-1].synced_pages = entry["done"]
            case "end":
                self.runs[-1].ended = entry["time"]
                self.runs[-1].may_have_lost_claims = False
                self._unended[-1:] = [run for run in self._unended[-1:] if run.ended == math.inf]

    def run_of(self, file: StoredFile) -> Run:
        """The run that wrote it."""
        place = bisect.bisect_right(self.runs, file.serial, key=lambda run: run.first_serial)
        return self.runs[place - 1]

    def tar_of(self, file: StoredFile) -> Tar | None:
        """The one that it was put into, if that was ever finished."""
        tars = self.run_of(file).tars
        place = bisect.bisect_right(tars, file.serial, key=lambda tar: tar.end_serial)
        return tars[place] if place < len(tars) else None

    def _add_run(self, entry: Entry) -> None:
        self.roots = list(dict.fromkeys([entry["root"], *self.roots]))
        self.runs.append(run := Run(entry, len(self.runs), self._serial))
        for earlier in self._unended:
            if earlier.shard.overlaps(run.shard):
                earlier.ended = run.started
        self._unended = [each for each in self._unended if each.ended == math.inf] + [run]

    def _add_tar(self, entry: Entry) -> None:
        if (tar := self.tars.get(entry["path"])) is None:
            if "without" in entry:
                return  # the lines of the run that wrote it are gone
            tar = self.tars[entry["path"]] = Tar(entry["path"], self._serial)
            self.runs[-1].tars.append(tar)
        checksum = OutputFile.parse_checksum(entry["checksum"])
        tar.states.append(TarState(entry["bytes"], checksum, frozenset(entry.get("without", ()))))

    def _outdate_samples(self, place: Place, claim: Claim, pages: Iterable[int]) -> None:
        """A page's files in a tar stand or fall together, since they share a key."""
        for page in pages:
            for kind in claim.kinds:
                if (file := claim.file(kind, page)) and (tar := self.tar_of(file)):
                    tar.outdated[place.key(page)] = self.runs[-1].shard
            claim.forget(page)

    def _add_claim(self, entry: Entry) -> None:
        version = Version(entry["source_size"], entry["source_mtime_ns"])
        run, pages = self.runs[-1], PageSelection.of(entry["pages"])
        claim = self.claims.get(place := place_in(entry, run.in_tar))
        if entry.get("run", run.id) != run.id:
            # Its run's line was damaged and removed, so nothing says how these pages were drawn.
            self.claims.pop(place)
            self._latest_places.pop(entry["source"])
            return
        is_same = claim is not None and (claim.source, claim.version) == (entry["source"], version)
        if claim is not None and run.in_tar:
            outdated = pages if is_same else PageSelection()
            self._outdate_samples(place, claim, outdated.within(claim.page_count))
        if claim is None or not is_same:
            displaced = claim
            claim = self.claims[place] = Claim(entry["source"], version)
            if displaced is not None and run.version == 1:
                names = (page_file_name(page, kind) for kind, page, _ in displaced.entries())
                claim.leftovers = displaced.leftovers.union(names)
        elif run.version > 1:
            claim.leftovers = frozenset()  # that run has removed them
        claim.page_count = entry["page_count"]
        claim.members = entry.get("members", ())
        claim.begin(run, pages, set(entry.get("foreign", ())))
        self._latest_places[claim.source] = place
        # Version 1 never cleared a failure. It is of no version now, and a new run will clear it.
        if failure := self.failed_sources.get(claim.source):
            self.failed_sources[claim.source] = failure._replace(source_size=None)

    def _latest_claim_of(self, source: str) -> Claim | None:
        place = self._latest_places.get(source)
        claim = None if place is None else self.claims.get(place)
        return claim if claim is not None and claim.source == source else None

    def _add_record(self, entry: Entry) -> None:
        source, page, run = entry["source"], entry["page"], self.runs[-1]
        is_done = entry["status"] == "done"
        self._serial += is_done
        if page is None and entry["status"] == "cleared":
            self.failed_sources.pop(source, None)
        elif page is None:
            self.failed_sources[source] = _failure(entry)
        elif (claim := self._latest_claim_of(source)) is None:
            return  # its claim was damaged, and has been removed
        elif not is_done:
            claim.failures[run.style, page] = _failure(entry)
        else:
            for kind, size, checksum in _files_in(entry, run):
                claim.finish(kind, page, StoredFile(size, checksum, self._serial - 1))
            if entry["warnings"]:
                notes = Notes(tuple(entry["warnings"]), entry.get("fonts"))
                claim.notes[run.kinds[0], page] = notes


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

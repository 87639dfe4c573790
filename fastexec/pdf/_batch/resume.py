"""One run's dealings with its output: what is left to do, claims, and records."""

import contextlib
import functools
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from types import TracebackType
from typing import NamedTuple, Self

import fastexec
from fastexec.pdf._batch.audit import Audit
from fastexec.pdf._batch.checkpoints import Checkpoints
from fastexec.pdf._batch.index import Claim, ManifestIndex, Notes, StoredFile
from fastexec.pdf._batch.manifest import Manifest
from fastexec.pdf._batch.replay import VERSION, Entry
from fastexec.pdf._failures import ONLY_THE_COVER
from fastexec.pdf._fonts import digest_of_fonts, font_files, lacks_a_font
from fastexec.pdf._options import EXTENSIONS, NO_IMAGE, Options
from fastexec.pdf._options.selection import PageSelection
from fastexec.pdf._protocol import PageCount
from fastexec.pdf._storage.discovery import NamedSource, choose_root
from fastexec.pdf._storage.naming import (
    MULTIPAGE,
    MULTIPAGE_NAME,
    PAGE_NAME,
    TEXT,
    Place,
    ending_of,
    page_file_name,
)
from fastexec.pdf._storage.sinks import Sink
from fastexec.pdf._storage.sources import Source, Version, has_vanished
from fastexec.pdf._storage.transfers import start_transfer
from fastexec.pdf._versions import pdfium_version
from fastexec.pdf.errors import FolderError, OutputError, RenderError
from fastexec.pdf.results import Record
lazy from fastexec.pdf._batch.outdated_samples import drop_outdated_samples

# Other failures of a whole source come of the call, such as a selection that matches nothing.
_FAULTS_OF_THE_FILE = {"InvalidDocument", "PasswordError", "PageTimeout", "RenderCrash"}
_NO_NOTES = Notes((), None)
_LAST_WORDS_SECONDS = 0.5  # for which a stopping run retries storage that does not answer


class ClaimedPages(NamedTuple):
    """What a run needs to know as it writes the pages that it has claimed."""

    foreign: frozenset[str]
    """The files in the folder that are not ours, and may not be replaced."""
    restyled: frozenset[int]
    """The pages that an earlier run drew with other options."""
    fonts: str | None
    """The digest of the installed fonts, if some page lacked one before."""


class ResumeState:
    """A context manager, which holds the sink's manifest from the run's first line to its last."""

    def __init__(self, sink: Sink, inputs: Sequence[str | Source], options: Options) -> None:
        self._options = options
        self._index = ManifestIndex()  # of earlier runs; this one's pages would fill the memory
        self._manifest = self.manifest = Manifest(sink, options.output.shard, self._index.add)
        self._sink = self.sink = self._manifest.sink
        try:
            self.root = options.output.root or choose_root(inputs, self._index.roots)
            self._check_template()
            self._begin()
        except BaseException:
            self._manifest.close()
            raise
        self._run = self._index.runs[-1]
        self.kinds = self._run.kinds
        """Of the files that each page gets."""
        self.checkpoints = Checkpoints(self._manifest)
        self._audit = Audit(sink, self._index)
        self._may_have_outdated_samples = any(tar.outdated for tar in self._index.tars.values())
        for run in self._index.runs[:-1]:  # we hold the lock, so these have ended
            if run.in_tar and run.may_have_lost_claims and run.shard.overlaps(self._run.shard):
                sink.discard_pending_files(str(run.id))

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        exc_type: type[BaseException] | None,
        exc_value: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        with contextlib.closing(self._manifest), contextlib.closing(self.checkpoints):
            if exc_type is None:
                if self._may_have_outdated_samples:
                    drop_outdated_samples(self._manifest, self._run.shard)
                self.checkpoints.finish()
                self._end("finished")
                self._manifest.flush()
            else:  # with no sync, since stopping must be quick
                self.checkpoints.close()
                with contextlib.suppress(OutputError, fastexec.OperationCancelled):
                    self._end("stopped")
                    if self._sink.is_remote:
                        start_transfer(self._manifest.flush, timeout=_LAST_WORDS_SECONDS).result()

    def _check_template(self) -> None:
        """Pages under another template would stay in their shards, perhaps with the same keys."""
        output = self._options.output
        others = (run for run in self._index.runs if output.tar and run.template != output.name)
        if any(self._sink.size_of(tar.path) for run in others for tar in run.tars):
            cause = f"its tar shards were written with another {self._options.name_of('name')}"
            raise FolderError(self._sink.locate(""), None, cause)

    def _begin(self) -> None:
        entry = {
            "type": "run",
            "version": VERSION,
            "started": time.time(),
            "id": self._manifest.run_id,
            "sequence": self._manifest.sequence,
            "shard": str(self._options.output.shard),
            "fastexec": fastexec.__version__,
            "pdfium": pdfium_version(),
            "root": self.root,
            "options": self._options.image._asdict(),
            "text": self._options.document.text,
            "words": self._options.document.words,
            "variants": {
                name: own._asdict() for name, own in (self._options.document.variants or {}).items()
            },
            "multipage": self._options.output.multipage,
            "pages": str(self._options.document.pages),
            "name": self._options.output.name,
            "tar": self._options.output.tar,
        }
        # Synced, so that a later run knows of this one whatever else is lost. A cluster's nodes
        # also know the folder by the manifest's first line.
        self._manifest.add(entry)
        try:
            self._manifest.sync()
        except OutputError as error:
            if self._sink.is_remote:  # this is the first that we write there
                raise FolderError(self._sink.locate(""), None, error.cause) from None
            raise
        self._index.add(entry)

    def _end(self, status: str) -> None:
        self._manifest.add({"type": "end", "time": time.time(), "status": status})

    # What earlier runs have done

    def earlier_failure(self, named: NamedSource, version: Version) -> Record | None:
        """The record of the whole source's failure, if that is not to be retried."""
        record = self._index.failed_sources.get(named.source.name)
        if record is None or not self._options.output.skip_failed:
            return None
        is_same_file = (record.source_size, record.source_mtime_ns) == version
        return record if is_same_file and record.error_type in _FAULTS_OF_THE_FILE else None

    def page_count(self, named: NamedSource, version: Version) -> int | None:
        """Its length, if an earlier run has opened this version of it."""
        claim = self._claim_of(named, version)
        return None if claim is None else claim.page_count

    def members(self, named: NamedSource, version: Version) -> Sequence[Sequence[str]]:
        """As in PageCount, likewise."""
        claim = self._claim_of(named, version)
        return () if claim is None else claim.members

    def review(self, named: NamedSource, version: Version, pages: int) -> Iterator[Record | int]:
        """For each selected page: the record of an earlier run that stands, or else its number."""
        claim = self._claim_of(named, version)
        for page in self._options.document.pages.within(pages):
            yield (claim and self._standing_record(named.place, claim, page)) or page

    def _claim_of(self, named: NamedSource, version: Version) -> Claim | None:
        claim = self._index.claims.get(named.place)
        is_its = claim is not None and (claim.source, claim.version) == (named.source.name, version)
        return claim if is_its else None

    def _standing_record(self, place: Place, claim: Claim, page: int) -> Record | None:
        if not all(self._is_in_style(claim.file(kind, page), kind) for kind in self.kinds):
            skips = self._options.output.skip_failed
            return claim.failures.get((self._run.style, page)) if skips else None
        notes = claim.notes.get((self.kinds[0], page), _NO_NOTES)
        if lacks_a_font(notes.warnings) and notes.fonts != self._font_digest:
            return None
        if any(warning.startswith(ONLY_THE_COVER) for warning in notes.warnings):
            return None  # an earlier release has left the members out
        found = (self._audit.intact_file(place, claim, kind, page) for kind in self._run.kinds)
        files = [file for file in found if file is not None]
        if len(files) < len(self._run.kinds):
            return None
        stored = claim.file(self.kinds[0], page)
        tar = self._index.tar_of(stored) if stored and place.in_tar else None
        image = None if self._options.image.format == NO_IMAGE else files[0]
        return Record(
            claim.source,
            page,
            "skipped",
            None if image is None else image.path,
            None if image is None else image.bytes,
            warnings=notes.warnings,
            source_size=claim.version.size,
            source_mtime_ns=claim.version.mtime_ns,
            files=tuple(files),
            fonts=notes.fonts,
            tar=None if tar is None else tar.path,
        )

    def _is_in_style(self, file: StoredFile | None, kind: str) -> bool:
        return file is not None and self._index.run_of(file).styles[kind] == self._run.styles[kind]

    @functools.cached_property
    def _font_digest(self) -> str:
        return digest_of_fonts(font_files(self._options.image.font_dir))

    # What this run does

    def claim(
        self, named: NamedSource, version: Version, count: PageCount, pages: Sequence[int]
    ) -> ClaimedPages:
        """Get the right to write these pages. Raises RenderError if the folder is another's."""
        same = self._claim_of(named, version)
        stale, foreign = self._sort_files(named, version, same, count.pages)
        kinds = self._run.kinds
        is_rewrite = same and any(same.file(kind, page) for page in pages for kind in kinds)
        if (stale or is_rewrite) and not self._run.rewrites:
            # Synced, since a later run must not trust earlier checkpoints if this claim is lost.
            self._manifest.add({"type": "rewrite"})
            self._manifest.sync()
            self._run.rewrites = True
        for name in stale:
            self._sink.remove(named.place.path(name))
        entry: Entry = {
            "type": "claim",
            "run": self._run.id,
            "source": named.source.name,
            "source_size": version.size,
            "source_mtime_ns": version.mtime_ns,
            "page_count": count.pages,
            "folder": named.name,
            "pages": str(PageSelection.of(pages)),
            "foreign": sorted(foreign),
        }
        if named.place.is_pattern:
            entry["pattern"] = named.place.folder
        if count.members:
            entry["members"] = count.members
        self._manifest.add(entry)
        self._may_have_outdated_samples |= named.place.in_tar and bool(
            self._index.claims.get(named.place)
        )
        images = {page: same.last_finished_file(kinds[0], page) for page in pages} if same else {}
        return ClaimedPages(
            frozenset(() if self._options.output.overwrite else foreign),
            frozenset(
                page
                for page, image in images.items()
                if image is not None and not self._is_in_style(image, kinds[0])
            ),
            self._font_digest if same and same.notes else None,
        )

    def _sort_files(
        self, named: NamedSource, version: Version, same: Claim | None, page_count: int
    ) -> tuple[set[str], set[str]]:
        """The files in its folder that we wrote for another document, and those not ours."""
        name, place = named.source.name, named.place
        earlier = self._index.claims.get(place)
        present = self._files_in(place, earlier, page_count)
        if not present:
            return set(), set()
        if earlier is None:
            paths = map(place.path, present)
            is_free = all(map(self._audit.may_be_from_a_lost_claim, paths))
        else:
            has_moved = earlier.version == version and has_vanished(earlier.source)
            is_free = earlier.source == name or has_moved
        if not is_free and not self._options.output.overwrite:
            whose = "that no run has claimed" if earlier is None else f"of {earlier.source}"
            option = self._options.name_of("overwrite")
            cause = f"{self._sink.locate(place.shown)} holds pages {whose}; {option} replaces them"
            raise RenderError(name, None, cause)
        if place.in_tar:
            return set(), set()
        ours = self._audit.files_of_ours(place, earlier, present) if earlier else set()
        if same is None:
            return ours, present - ours
        in_use = {page_file_name(page, kind) for kind, page, _ in same.entries()}
        return ours - in_use, present - ours

    def _files_in(self, place: Place, earlier: Claim | None, page_count: int) -> set[str]:
        """The names of the files there that this run or the earlier claim could have written."""
        if place.in_tar:
            entries = earlier.entries() if earlier else ()
            return {
                page_file_name(page, kind)
                for kind, page, _ in entries
                if earlier and self._audit.intact_file(place, earlier, kind, page)
            }
        if place.is_pattern:  # other documents share its folders, so listing those would be slow
            pages = range(1, max(page_count, earlier.page_count if earlier else 0) + 1)
            kinds = {*self.kinds, *(earlier.kinds if earlier else ())}
            names = {page_file_name(page, kind) for page in pages for kind in kinds}
            return {name for name in names if self._sink.size_of(place.path(name)) is not None}
        # A user's page-0001.json is no concern of a run that writes none.
        kinds = {*EXTENSIONS, TEXT, *self.kinds, *(earlier.kinds if earlier else ())}
        endings = {ending_of(page_file_name(0, kind)) for kind in kinds}
        names = {
            name for name in self._sink.names_in(place.folder) if re.fullmatch(PAGE_NAME, name)
        }
        if MULTIPAGE in kinds and self._sink.size_of(place.path(MULTIPAGE_NAME)) is not None:
            names.add(MULTIPAGE_NAME)
        return {name for name in names if ending_of(name) in endings}

    def abandon(self, named: NamedSource, claimed: ClaimedPages, pages: Iterable[int]) -> None:
        """Its source has changed, so remove what this run may have written of those pages."""
        if named.place.in_tar:
            self._may_have_outdated_samples = True
            return
        names = {
            page_file_name(page, kind) for page in pages for kind in self.kinds if kind != MULTIPAGE
        }
        for name in names - claimed.foreign:
            self._sink.remove(named.place.path(name))

    def clear_failure(self, name: str, version: Version | None = None) -> None:
        """The source or folder has opened, so an earlier failure of all of it no longer stands."""
        if self._index.failed_sources.pop(name, None) is not None:
            record = Record(name, None, "cleared")
            self.write(record if version is None else record.of_version(*version))

    def clear_failures_in(self, folder: str) -> None:
        """It has been listed, so the failures of it and of its deleted files no longer stand."""
        self.clear_failure(folder)
        for name in [name for name in self._index.failed_sources if name.startswith(f"{folder}/")]:
            if has_vanished(name) and os.path.isdir(os.path.dirname(name)):
                self.clear_failure(name)

    @property
    def follows_a_kill(self) -> bool:
        return self._audit.has_cut_runs

    def write(self, record: Record) -> None:
        self._manifest.append(record.to_json())
        if record.status == "done":
            self.checkpoints.count_page()

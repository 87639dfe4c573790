"""One run's dealings with its output: what is left to do, claims, and records."""

import contextlib
import functools
import json
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from types import TracebackType
from typing import NamedTuple, Self

import fastexec
from fastexec.pdf._batch.audit import Audit
from fastexec.pdf._batch.checkpoints import Checkpoints
from fastexec.pdf._batch.index import Claim, ManifestIndex, Notes, StoredFile
from fastexec.pdf._batch.manifest import VERSION, Manifest
from fastexec.pdf._fonts import digest_of_fonts, font_files, lacks_a_font
from fastexec.pdf._options import EXTENSIONS, NO_IMAGE, Options
from fastexec.pdf._options.selection import PageSelection
from fastexec.pdf._storage.discovery import NamedSource, choose_root
from fastexec.pdf._storage.sinks import MULTIPAGE, TEXT, Sink, ending_of, page_file_name, path_in
from fastexec.pdf._storage.sources import Source, Version, has_vanished
from fastexec.pdf._versions import pdfium_version
from fastexec.pdf.errors import OutputError, RenderError
from fastexec.pdf.results import Record

# Other failures of a whole source come of the call, such as a selection that matches nothing.
_FAULTS_OF_THE_FILE = {"InvalidDocument", "PasswordError", "PageTimeout", "RenderCrash"}
_NO_NOTES = Notes((), None)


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
        self._sink = sink
        self._options = options
        self._index = ManifestIndex()  # of earlier runs; this one's pages would fill the memory
        self._manifest = Manifest(sink)
        try:
            self._manifest.replay(self._index.add)
            self.root = options.output.root or choose_root(inputs, self._index.roots)
            self._begin()
        except BaseException:
            self._manifest.close()
            raise
        self._run = self._index.runs[-1]
        self.kinds = self._run.kinds
        """Of the files that each page gets."""
        self.checkpoints = Checkpoints(self._manifest)
        self._audit = Audit(sink, self._index)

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
                self.checkpoints.finish()
                self._end("finished")
            else:  # with no sync, since stopping must be quick
                with contextlib.suppress(OutputError):
                    self._end("stopped")

    def _begin(self) -> None:
        entry = {
            "type": "run",
            "version": VERSION,
            "started": time.time(),
            "id": os.urandom(8).hex(),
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
        }
        # Synced, so that a later run knows of this one whatever else is lost. A cluster's nodes
        # also know the folder by the manifest's first line.
        self._manifest.append(json.dumps(entry), sync=True)
        self._index.add(entry)

    def _end(self, status: str) -> None:
        self._manifest.append(json.dumps({"type": "end", "time": time.time(), "status": status}))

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

    def review(self, named: NamedSource, version: Version, pages: int) -> Iterator[Record | int]:
        """For each selected page: the record of an earlier run that stands, or else its number."""
        claim = self._claim_of(named, version)
        for page in self._options.document.pages.within(pages):
            yield (claim and self._standing_record(named.folder, claim, page)) or page

    def _claim_of(self, named: NamedSource, version: Version) -> Claim | None:
        claim = self._index.claims.get(named.folder)
        is_its = claim is not None and (claim.source, claim.version) == (named.source.name, version)
        return claim if is_its else None

    def _standing_record(self, folder: str, claim: Claim, page: int) -> Record | None:
        if not all(self._is_in_style(claim.file(kind, page), kind) for kind in self.kinds):
            skips = self._options.output.skip_failed
            return claim.failures.get((self._run.style, page)) if skips else None
        notes = claim.notes.get((self.kinds[0], page), _NO_NOTES)
        if lacks_a_font(notes.warnings) and notes.fonts != self._font_digest:
            return None
        found = (self._audit.intact_file(folder, claim, kind, page) for kind in self._run.kinds)
        files = [file for file in found if file is not None]
        if len(files) < len(self._run.kinds):
            return None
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
        )

    def _is_in_style(self, file: StoredFile | None, kind: str) -> bool:
        return file is not None and self._index.run_of(file).styles[kind] == self._run.styles[kind]

    @functools.cached_property
    def _font_digest(self) -> str:
        return digest_of_fonts(font_files(self._options.image.font_dir))

    # What this run does

    def claim(
        self, named: NamedSource, version: Version, page_count: int, pages: Sequence[int]
    ) -> ClaimedPages:
        """Get the right to write these pages. Raises RenderError if the folder is another's."""
        same = self._claim_of(named, version)
        stale, foreign = self._sort_files(named, version, same)
        kinds = self._run.kinds
        is_rewrite = same and any(same.file(kind, page) for page in pages for kind in kinds)
        if (stale or is_rewrite) and not self._run.rewrites:
            # Synced, since a later run must not trust earlier checkpoints if this claim is lost.
            self._manifest.append(json.dumps({"type": "rewrite"}), sync=True)
            self._run.rewrites = True
        for name in stale:
            self._sink.remove(path_in(named.folder, name))
        entry = {
            "type": "claim",
            "run": self._run.id,
            "source": named.source.name,
            "source_size": version.size,
            "source_mtime_ns": version.mtime_ns,
            "page_count": page_count,
            "folder": named.folder,
            "pages": str(PageSelection.of(pages)),
            "foreign": sorted(foreign),
        }
        self._manifest.append(json.dumps(entry))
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
        self, named: NamedSource, version: Version, same: Claim | None
    ) -> tuple[set[str], set[str]]:
        """The files in its folder that we wrote for another document, and those not ours."""
        name, folder = named.source.name, named.folder
        earlier = self._index.claims.get(folder)
        # A user's page-0001.json is no concern of a run that writes none.
        kinds = {*EXTENSIONS, TEXT, *self.kinds, *(earlier.kinds if earlier else ())}
        endings = {ending_of(page_file_name(0, kind)) for kind in kinds}
        present = {file for file in self._sink.page_files_in(folder) if ending_of(file) in endings}
        if not present:
            return set(), set()
        if earlier is None:
            paths = (path_in(folder, file) for file in present)
            is_free = all(map(self._audit.may_be_from_a_lost_claim, paths))
        else:
            has_moved = earlier.version == version and has_vanished(earlier.source)
            is_free = earlier.source == name or has_moved
        if not is_free and not self._options.output.overwrite:
            whose = "that no run has claimed" if earlier is None else f"of {earlier.source}"
            option = self._options.name_of("overwrite")
            cause = f"{self._sink.locate(named.folder)} holds pages {whose}; {option} replaces them"
            raise RenderError(name, None, cause)
        ours = self._audit.files_of_ours(folder, earlier, present) if earlier else set()
        if same is None:
            return ours, present - ours
        in_use = {page_file_name(page, kind) for kind, page, _ in same.entries()}
        return ours - in_use, present - ours

    def abandon(self, named: NamedSource, claimed: ClaimedPages, pages: Iterable[int]) -> None:
        """Its source has changed, so remove what this run may have written of those pages."""
        names = {
            page_file_name(page, kind) for page in pages for kind in self.kinds if kind != MULTIPAGE
        }
        for name in names - claimed.foreign:
            self._sink.remove(path_in(named.folder, name))

    def clear_failure(self, name: str, version: Version | None = None) -> None:
        """The source or folder has opened, so an earlier failure of all of it no longer stands."""
        if self._index.failed_sources.pop(name, None) is not None:
            record = Record(name, None, "cleared")
            self.write(record if version is None else record.of_version(*version))

    def write(self, record: Record) -> None:
        self._manifest.append(record.to_json())
        if record.status == "done":
            self.checkpoints.count_page()

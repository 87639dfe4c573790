"""One run's dealings with its output folder: what is left to do, claims, and records."""

import json
import os
import time
from collections.abc import Iterator, Sequence

from fastexec.pdf.errors import RenderError
from fastexec.pdf.history import Claim, History, Stamp, Style
from fastexec.pdf.manifest import VERSION, Manifest
from fastexec.pdf.options import Options
from fastexec.pdf.output import image_name, pages_in, remove, text_name
from fastexec.pdf.records import Record
from fastexec.pdf.selection import PageSelection
from fastexec.pdf.sources import Source, choose_root


class Ledger:
    def __init__(self, manifest: Manifest, inputs: Sequence[str], options: Options) -> None:
        self._manifest = manifest
        self._folder = os.path.dirname(manifest.path)
        self._options = options
        self._style = Style.of(options.appearance._asdict())
        self._history = History()  # of earlier runs only
        manifest.replay(self._history.heed)
        self.root = options.filing.root or choose_root(inputs, self._history.roots)
        run = {
            "type": "run",
            "version": VERSION,
            "started": time.time(),
            "root": self.root,
            "options": options.appearance._asdict(),
            "text": options.scope.text,
        }
        # A cluster's nodes know the folder by the manifest's first line, so that must reach them.
        manifest.append(json.dumps(run), sync=not self._history.roots)

    def earlier_failure(self, source: Source, stamp: Stamp) -> Record | None:
        """The record of the whole source's failure, if that is not to be retried."""
        record = self._history.failed_sources.get(source.path)
        if record is None or not self._options.filing.skip_failed:
            return None
        return record if (record.source_size, record.source_mtime_ns) == stamp else None

    def page_count(self, source: Source, stamp: Stamp) -> int | None:
        """Its length, if an earlier run has opened this version of it."""
        claim = self._claim_of(source, stamp)
        return None if claim is None else claim.page_count

    def review(self, source: Source, stamp: Stamp, page_count: int) -> Iterator[Record | int]:
        """For each selected page: the record of an earlier run that stands, or else its number."""
        claim = self._claim_of(source, stamp)
        for page in self._options.scope.pages.within(page_count):
            yield (claim and self._standing_record(source, claim, page)) or page

    def claim(self, source: Source, stamp: Stamp, page_count: int, pages: Sequence[int]) -> None:
        """Get the right to write these pages. Raise RenderError if the folder is another's."""
        earlier = self._history.claims.get(source.name)
        folder = os.path.join(self._folder, source.name)
        if earlier is not None and (earlier.source == source.path or _has_moved(earlier, stamp)):
            if (earlier.source, earlier.stamp) != (source.path, stamp):
                for name in earlier.file_names():
                    remove(os.path.join(folder, name))
        elif not self._options.filing.overwrite and pages_in(folder):
            whose = "that no run has claimed" if earlier is None else f"of {earlier.source}"
            cause = f"{folder} holds pages {whose}; --overwrite replaces them"
            raise RenderError(source.path, None, cause)
        entry = {
            "type": "claim",
            "source": source.path,
            "source_size": stamp[0],
            "source_mtime_ns": stamp[1],
            "page_count": page_count,
            "folder": source.name,
            "pages": str(PageSelection.of(pages)),
        }
        self._manifest.append(json.dumps(entry))

    def write(self, record: Record) -> None:
        self._manifest.append(record.to_json())

    def _claim_of(self, source: Source, stamp: Stamp) -> Claim | None:
        claim = self._history.claims.get(source.name)
        return claim if claim and claim.source == source.path and claim.stamp == stamp else None

    def _standing_record(self, source: Source, claim: Claim, page: int) -> Record | None:
        size = claim.size_of(self._style, page)
        if size is None:
            skips = self._options.filing.skip_failed
            return claim.failures.get((self._style, page)) if skips else None
        output = f"{source.name}/{image_name(page, self._style.format)}"
        try:
            # After a power cut the record may have reached the disk, and the image not.
            if os.stat(f"{self._folder}/{output}").st_size != size:
                return None
            if self._options.scope.text:
                os.stat(f"{self._folder}/{source.name}/{text_name(page)}")
        except OSError:
            return None
        source_size, mtime = claim.stamp
        return Record(
            source.path,
            page,
            "skipped",
            output,
            size,
            source_size=source_size,
            source_mtime_ns=mtime,
        )


def _has_moved(earlier: Claim, stamp: Stamp) -> bool:
    return earlier.stamp == stamp and not os.path.lexists(earlier.source)

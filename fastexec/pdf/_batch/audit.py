"""Comparing the files in a sink with what the manifest says of them."""

import functools
from collections.abc import Collection

from fastexec.pdf._batch.index import UNKNOWN, Claim, ManifestIndex, StoredFile
from fastexec.pdf._storage.naming import TEXT, Place, page_file_name
from fastexec.pdf._storage.sinks import Sink
from fastexec.pdf.results import OutputFile

_TIMESTAMP_SLACK = 2.0  # seconds; the coarsest filesystems round by this much
_REMOTE_SLACK = 900.0  # S3 refuses a client whose clock is further from its own


class Audit:
    def __init__(self, sink: Sink, index: ManifestIndex) -> None:
        """The index has the earlier runs, and then this one."""
        self._sink = sink
        self._index = index
        # Every page of a multi-page file asks for the same one.
        self._checksum_of = functools.lru_cache(8)(lambda path: sink.checksum_of(path))
        self._size_of_tar = functools.cache(lambda path: sink.size_of(path))
        self._cut_runs = [run for run in index.runs[:-1] if run.may_have_lost_claims]
        # A power cut may have erased the claims by which such a run replaced earlier runs' files.
        self._first_trusted_serial = max(
            (run.first_serial for run in self._cut_runs if run.rewrites), default=0
        )

    def intact_file(self, place: Place, claim: Claim, kind: str, page: int) -> OutputFile | None:
        """The page's file, if it was finished and is still good."""
        path, file = place.path(page_file_name(page, kind)), claim.file(kind, page)
        if file is not None and place.in_tar:
            tar = self._index.tar_of(file)
            is_whole = tar is not None and tar.states_of(self._size_of_tar(tar.path))
            return OutputFile.of(kind, path, file.size, file.checksum) if is_whole else None
        if file is None or (size := self._sink.size_of(path)) is None:
            return None
        # After a power cut, a record may have reached the disk where its file's bytes have not.
        is_synced = self._is_synced(file) and not (kind == TEXT and page in claim.unsettled_texts)
        if file.size not in (size, UNKNOWN):
            is_corrected_text = kind == TEXT and is_synced and size > 0
            return OutputFile.of(kind, path, size, None) if is_corrected_text else None
        if file.checksum == UNKNOWN:
            return OutputFile.of(kind, path, size, None)
        is_good = is_synced or self._checksum_of(path) == file.checksum
        return OutputFile.of(kind, path, size, file.checksum) if is_good else None

    def files_of_ours(self, place: Place, claim: Claim, present: Collection[str]) -> set[str]:
        """Those of the files in a claim's folder that we wrote, and nobody has edited."""
        ours = set(claim.leftovers.intersection(present))
        for kind, page, claimed_by in claim.entries():
            if (name := page_file_name(page, kind)) not in present:
                continue
            path = place.path(name)
            if claimed_by is not None:  # it has no record, so only its time can tell
                is_ours = (self._sink.modified_at(path) or 0) <= self._index.runs[claimed_by].ended
            else:
                is_ours = kind != TEXT or not self._is_edited(path, claim.file(kind, page))
            if is_ours:
                ours.add(name)
        return ours

    @property
    def has_cut_runs(self) -> bool:
        return bool(self._cut_runs)

    def may_be_from_a_lost_claim(self, path: str) -> bool:
        """It still counts as foreign, so it is replaced only by a file that it is a remnant of."""
        time = self._sink.modified_at(path) or 0
        slack = _REMOTE_SLACK if self._sink.is_remote else _TIMESTAMP_SLACK
        return any(run.started - slack < time < run.ended + slack for run in self._cut_runs)

    def _is_synced(self, file: StoredFile) -> bool:
        run = self._index.run_of(file)
        return self._first_trusted_serial <= file.serial < run.first_serial + run.synced_pages

    def _is_edited(self, path: str, file: StoredFile | None) -> bool:
        """People correct a page's text, or put OCR in its place. That makes it theirs."""
        if file is None or file.checksum == UNKNOWN:
            return False
        return self._sink.checksum_of(path) != file.checksum and not self._sink.is_blank(path)

"""Checking every file that the manifest vouches for against its checksum."""

import functools
from collections.abc import Iterator

from fastexec.pdf._batch.index import UNKNOWN, ManifestIndex
from fastexec.pdf._batch.replay import Replay
from fastexec.pdf._storage.naming import MULTIPAGE, page_file_name
from fastexec.pdf._storage.sinks import Sink
from fastexec.pdf._storage.transfers import map_transfers


def damaged_files(sink: Sink) -> dict[str, str]:
    """By path, what is wrong with each."""
    Replay(sink, (index := ManifestIndex()).add)
    checked = map_transfers(functools.partial(_check, sink), _expected_files(sink, index))
    outdated = {
        tar.path: "it holds outdated pages"
        for tar in index.tars.values()
        if (states := tar.states_of(sink.size_of(tar.path)))
        and not any(state.dropped.issuperset(tar.outdated) for state in states)
    }
    return outdated | {path: fault for path, fault in checked if fault}


def _expected_files(
    sink: Sink, index: ManifestIndex
) -> Iterator[tuple[str, int | None, set[tuple[int, int]]]]:
    """Each one's path, its size now, and each size and checksum that it may have."""
    tars = {}
    for place, claim in index.claims.items():
        has_multipage = False
        for kind, page, _ in claim.entries():
            if (file := claim.file(kind, page)) is None or (kind == MULTIPAGE and has_multipage):
                continue
            has_multipage |= kind == MULTIPAGE
            if not place.in_tar:
                path = place.path(page_file_name(page, kind))
                yield path, sink.size_of(path), {(file.size, file.checksum)}
            elif (tar := index.tar_of(file)) is not None:
                tars[tar.path] = {(state.size, state.checksum) for state in tar.states}
    yield from ((path, sink.size_of(path), checksums) for path, checksums in tars.items())


def _check(
    sink: Sink, file: tuple[str, int | None, set[tuple[int, int]]]
) -> tuple[str, str | None]:
    path, size, checksums = file
    if size is None:
        return path, "it is missing"
    if not (allowed := {checksum for each, checksum in checksums if each in (size, UNKNOWN)}):
        return path, "its size is wrong"
    is_right = UNKNOWN in allowed or sink.checksum_of(path) in allowed
    return path, None if is_right else "its checksum is wrong"

"""Reading every run's lines of a manifest, in the order in which the runs began."""

import contextlib
import itertools
import json
import re
from collections import deque
from collections.abc import Callable, Generator, Iterable
from typing import IO, Any

from fastexec.pdf._storage.sinks import MANIFEST, RUN_MANIFESTS, Sink
from fastexec.pdf._storage.transfers import map_transfers
from fastexec.pdf.errors import FolderError

VERSION = 2

Entry = dict[str, Any]

_OPENING = b'{"type": "run", "version": '
_RUN_FILE = re.compile(r"(\d+)-([0-9a-f]{16})(?:\.(\d+))?\.jsonl")
_decode = json.JSONDecoder().raw_decode


def own_journal_name(sequence: int, run_id: str) -> str:
    return f"{sequence:06}-{run_id}"


class Replay:
    """A run's `sequence` is above that of every run that it has seen, whatever the clocks say."""

    def __init__(
        self,
        sink: Sink,
        add: Callable[[Entry], object],
        add_quickly: Callable[[bytes], bool] | None = None,
    ) -> None:
        """Pass each entry to `add`, unless `add_quickly` takes its line. Raises FolderError."""
        self._sink = sink
        self._add = add
        self._add_quickly = add_quickly
        self.last_sequence = 0
        self.whole_size: int | None = None
        """How much of the shared manifest is whole, if its end is damaged."""
        self.lacks_last_newline = False
        try:
            self._own_journals = deque(_own_journals_in(sink))
            own_paths = [path for _, paths in self._own_journals for path in paths]
            self._own_files = (map_transfers if sink.is_remote else map)(sink.open_file, own_paths)
            if sink.size_of(MANIFEST):
                self._read([MANIFEST])
            self._read_own_journals(before=float("inf"))
        except OSError as error:
            raise FolderError(sink.locate(""), None, f"cannot read it: {error.strerror}") from None

    def _read_own_journals(self, before: float) -> None:
        while self._own_journals and self._own_journals[0][0] < before:
            sequence, paths = self._own_journals.popleft()
            self._read(paths)
            self.last_sequence = max(self.last_sequence, sequence)

    def _read(self, paths: list[str]) -> None:
        """Up to an end that a kill, a full disk or a power cut has damaged."""
        is_shared, add_quickly = paths[0] == MANIFEST, self._add_quickly
        line, whole_size, is_ours = b"\n", 0, False
        with contextlib.ExitStack() as stack:
            opened = map(self._sink.open_file, paths) if is_shared else self._own_files
            files = itertools.islice(opened, len(paths))
            stack.callback(deque, files, 0)  # the next run must begin at its own first part
            lines = stack.enter_context(contextlib.closing(_lines_in(files)))
            for number, line in enumerate(lines, 1):
                try:
                    if not (is_ours and add_quickly and add_quickly(line)) and not line.isspace():
                        entry = _parse(line)
                        if entry["type"] == "run":
                            self._begin_run(entry, paths[0])
                        elif not is_ours:
                            raise ValueError
                        self._add(entry)
                        is_ours = True
                except ValueError, LookupError, TypeError:
                    if not (is_ours or _OPENING.startswith(line.rstrip(b"\0")[: len(_OPENING)])):
                        cause = "it is not a fastexec manifest; move it"
                        raise self._refusal(paths[0], cause) from None
                    if line.endswith(b"\n") and not (is_ours and _is_lost_tail(line, lines)):
                        raise self._refusal(
                            paths[0], f"line {number} is damaged; remove it"
                        ) from None
                    self.whole_size = whole_size if is_shared else self.whole_size
                    return
                whole_size += len(line)
        self.lacks_last_newline |= is_shared and not line.endswith(b"\n")

    def _begin_run(self, entry: Entry, path: str) -> None:
        if (version := entry["version"]) > VERSION:
            raise self._refusal(path, f"its format is version {version}; it needs a newer fastexec")
        if path == MANIFEST:
            self._read_own_journals(before=entry.get("sequence", 0))
            self.last_sequence = max(self.last_sequence, entry.get("sequence", 0))

    def _refusal(self, path: str, cause: str) -> FolderError:
        return FolderError(self._sink.locate(path), None, cause)


def _lines_in(files: Iterable[IO[bytes]]) -> Generator[bytes]:
    for file in files:
        with file:
            yield from file


def _parse(line: bytes) -> Entry:
    """For our own lines this is twice as quick as json.loads(), which first finds the encoding."""
    if line.startswith(b"{") and line.isascii():
        entry, end = _decode(line.decode())
        if end == len(line) - 1 and line.endswith(b"\n"):
            return entry  # type: ignore[no-any-return]
    return json.loads(line)  # type: ignore[no-any-return]


def _own_journals_in(sink: Sink) -> list[tuple[int, list[str]]]:
    """Each run's sequence number, and the paths of its parts."""
    runs: dict[tuple[int, str], dict[int, str]] = {}
    for match in filter(None, map(_RUN_FILE.fullmatch, sink.names_in(RUN_MANIFESTS))):
        parts = runs.setdefault((int(match[1]), match[2]), {})
        parts[int(match[3] or 0)] = f"{RUN_MANIFESTS}/{match[0]}"
    return [
        (sequence, [parts[number] for number in sorted(parts)])
        for (sequence, _), parts in sorted(runs.items())
    ]


def _is_lost_tail(line: bytes, rest: Iterable[bytes]) -> bool:
    """A power cut leaves zeros, but only in the last run's lines, as a run begins with a sync."""
    return b"\0" in line and not any(later.startswith(_OPENING) for later in rest)

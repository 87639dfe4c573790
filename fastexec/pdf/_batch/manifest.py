"""The manifest as a file: one run at a time, one JSON object a line, and only ever appended to."""

import contextlib
import json
import os
from collections.abc import Callable, Iterable
from typing import Any

from fastexec.pdf._storage.sinks import MANIFEST, Sink
from fastexec.pdf.errors import FolderError, OutputError

VERSION = 2

Entry = dict[str, Any]

_OPENING = b'{"type": "run", "version": '


class Manifest:
    def __init__(self, sink: Sink) -> None:
        """Hold the sink's manifest, making it if need be. Raises FolderError."""
        self._sink = sink
        self._path = sink.locate(MANIFEST)
        self._file = sink.open_manifest()

    def close(self) -> None:
        self._sink.close_manifest(self._file)

    def replay(self, add: Callable[[Entry], object]) -> None:
        """Pass on each entry, and cut off an end that a kill, full disk or power cut damaged."""
        line, whole_until, is_ours = b"\n", 0, False
        self._file.seek(0)
        with open(self._file.fileno(), "rb", closefd=False) as lines:
            for number, line in enumerate(lines, 1):
                try:
                    if not line.isspace():
                        entry = json.loads(line)
                        if entry["type"] == "run":
                            self._check_version(entry["version"])
                        elif not is_ours:
                            raise ValueError
                        add(entry)
                        is_ours = True
                except ValueError, LookupError, TypeError:
                    if not (is_ours or _OPENING.startswith(line.rstrip(b"\0")[: len(_OPENING)])):
                        raise self._refusal("it is not a fastexec manifest; move it") from None
                    if line.endswith(b"\n") and not (is_ours and _is_lost_tail(line, lines)):
                        raise self._refusal(f"line {number} is damaged; remove it") from None
                    self._file.truncate(whole_until)
                    return
                whole_until += len(line)
        if not line.endswith(b"\n"):
            self.append("")

    def append(self, line: str, *, sync: bool = False) -> None:
        data, written = line.encode() + b"\n", 0
        try:
            while written < len(data):
                written += self._file.write(data[written:])
            if sync:
                os.fsync(self._file)
        except OSError as error:
            with contextlib.suppress(OSError):  # or the next line would be joined to a torn one
                self._file.truncate(self._file.seek(0, os.SEEK_END) - written)
            raise self._write_failure(error) from None

    def sync_all(self) -> None:
        """Flush it, and every file written so far, to the disk. Any thread may call this."""
        try:
            self._sink.sync(self._file)
        except OSError as error:
            raise self._write_failure(error) from None

    def _check_version(self, version: int) -> None:
        if version > VERSION:
            raise self._refusal(f"its format is version {version}; it needs a newer fastexec")

    def _refusal(self, cause: str) -> FolderError:
        return FolderError(self._path, None, cause)

    def _write_failure(self, error: OSError) -> OutputError:
        return OutputError(self._path, None, f"cannot write to it: {error.strerror}")


def _is_lost_tail(line: bytes, rest: Iterable[bytes]) -> bool:
    """A power cut leaves zeros, but only in the last run's lines, as a run begins with a sync."""
    return b"\0" in line and not any(later.startswith(_OPENING) for later in rest)

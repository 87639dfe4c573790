"""The manifest as a file: one run at a time, one JSON object a line, and only ever appended to."""

import contextlib
import fcntl
import json
import os
from collections.abc import Callable
from typing import Any

from fastexec.pdf.errors import FolderError, OutputError

NAME = "manifest.jsonl"
VERSION = 1

_OPENING = b'{"type": "run", "version": '


class Manifest:
    def __init__(self, folder: str) -> None:
        """Make the folder and hold it."""
        self.path = os.path.join(folder, NAME)
        try:
            os.makedirs(folder, exist_ok=True)
            self._file = open(self.path, "a+b", buffering=0)  # noqa: SIM115 (held until close)
        except OSError as error:
            raise FolderError(folder, None, f"cannot write to it: {error.strerror}") from None
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise FolderError(folder, None, "another run is writing to it") from None
        except OSError:
            pass  # some network filesystems have no locks

    def close(self) -> None:
        with self._file, contextlib.suppress(OSError):
            fcntl.flock(self._file, fcntl.LOCK_UN)  # a forked child may have a duplicate

    def replay(self, heed: Callable[[dict[str, Any]], object]) -> None:
        """Pass on each entry, and mend a last line that a kill or a full disk cut short."""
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
                        heed(entry)
                        is_ours = True
                except (ValueError, LookupError, TypeError):
                    is_ours = is_ours or _OPENING.startswith(line[: len(_OPENING)])
                    if not is_ours:
                        raise self._refusal("it is not a fastexec manifest; move it") from None
                    if line.endswith(b"\n"):
                        raise self._refusal(f"line {number} is damaged; remove it") from None
                    self._file.truncate(whole_until)
                    return
                whole_until += len(line)
        if not line.endswith(b"\n"):
            self.append("")

    def append(self, line: str, *, sync: bool = False) -> None:
        data = line.encode() + b"\n"
        try:
            while data:
                data = data[self._file.write(data) :]
            if sync:
                os.fsync(self._file)
        except OSError as error:
            raise OutputError(self.path, None, f"cannot write to it: {error.strerror}") from None

    def _check_version(self, version: int) -> None:
        if version > VERSION:
            raise self._refusal(f"its format is version {version}; it needs a newer fastexec")

    def _refusal(self, cause: str) -> FolderError:
        return FolderError(self.path, None, cause)

"""Files that people write, with one path or password a line."""

import codecs
import os
import sys
from collections.abc import Iterator

_READ_SIZE = 1 << 20


def read_passwords(path: str) -> list[str]:
    """Spaces are kept, since a password may begin or end with one."""
    return [line for line in _read_lines(path) if line]


def read_paths(path: str) -> Iterator[str]:
    return (_as_meant(line) for line in _read_lines(path) if line and not line.isspace())


def _read_lines(path: str) -> Iterator[str]:
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            while data := file.read(_READ_SIZE) + file.readline():
                if b"\0" in data:
                    cause = "has NUL characters, as UTF-16 does: save it as UTF-8, one a line"
                    raise ValueError(f"{path} {cause}")
                text = os.fsdecode(data.removeprefix(codecs.BOM_UTF8))
                yield from text.replace("\r", "\n").split("\n")
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None


def _as_meant(line: str) -> str:
    """Spaces, quotes and a tilde are part of the name only if a file has that name."""
    if (line[0] not in "\"'~" and line == line.strip()) or os.path.lexists(line):
        return line
    path = line.strip()
    if len(path) > 2 and path[0] == path[-1] and path[0] in "\"'":
        path = path[1:-1]
    return os.path.expanduser(path)

"""Files that people write, with one path or password a line."""

import codecs
import os
import sys


def read_passwords(path: str) -> list[str]:
    """Spaces are kept, since a password may begin or end with one."""
    return [line for line in _read_lines(path) if line]


def read_paths(path: str) -> list[str]:
    return [_as_meant(line) for line in _read_lines(path) if line.strip()]


def _read_lines(path: str) -> list[str]:
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    if b"\0" in data:
        raise ValueError(f"{path} has NUL characters, as UTF-16 does: save it as UTF-8, one a line")
    return list(map(os.fsdecode, data.removeprefix(codecs.BOM_UTF8).splitlines()))


def _as_meant(line: str) -> str:
    """Spaces, quotes and a tilde are part of the name only if a file has that name."""
    if os.path.lexists(line):
        return line
    path = line.strip()
    if len(path) > 2 and path[0] == path[-1] and path[0] in "\"'":
        path = path[1:-1]
    return os.path.expanduser(path)

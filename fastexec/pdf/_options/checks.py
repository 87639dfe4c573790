"""Checking an option's value, which may be a Python value or text from the command line."""

import contextlib
import math
import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from fastexec.pdf import _urls

VARIANT_NAME = "[A-Za-z0-9_-]{1,64}"

_VARIANT_FLAGS = {"annotations", "forms", "draft", "exact", "round_up", "stretch"}
_SMALLEST_MEMORY_LIMIT = 1 << 20
_SMALLEST_FILE_SIZE = 1 << 10


class Passwords:
    """Candidates that no repr(), and so no log or traceback, can show."""

    def __init__(self, given: Any = ()) -> None:
        if isinstance(given, Passwords):
            given = given.candidates
        candidates = [given] if isinstance(given, str | bytes) else given
        self.candidates: tuple[bytes, ...] = tuple(map(os.fsencode, candidates))

    def __repr__(self) -> str:
        return "<passwords>"


def positive_number(value: Any) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (number := float(value)) < math.inf:
            return number
    raise ValueError(f"{value!r} is not a number above 0")


def time_limit(value: Any) -> float | None:
    return None if value is None else positive_number(value)


def count(value: Any) -> int:
    if (number := _whole(value)) < 1:
        raise ValueError(f"{value!r} is not a whole number above 0")
    return number


def percentage(value: Any) -> int:
    if not 1 <= (number := _whole(value)) <= 100:
        raise ValueError(f"{value!r} is not from 1 to 100")
    return number


def quarter_turn(value: Any) -> int:
    if (degrees := _whole(value)) % 90:
        raise ValueError(f"{value!r} is not a multiple of 90 degrees")
    return degrees % 360


def size(value: Any) -> tuple[int | None, int | None]:
    sides = re.split("[xX\u00d7]", value) if isinstance(value, str) else value
    if not isinstance(sides, Sequence) or len(sides) != 2 or all(map(_is_unset, sides)):
        raise ValueError(f"{value!r} is not a width and a height, such as 1024x1448 or 500x")
    width, height = (None if _is_unset(side) else count(side) for side in sides)
    return width, height


def region(value: Any) -> tuple[int, ...]:
    given = value.split(",") if isinstance(value, str) else value
    edges = tuple(map(_whole, given)) if isinstance(given, Iterable) else ()
    if len(edges) != 4:
        raise ValueError(f"{value!r} is not left, top, right and bottom, such as 0,0,256,256")
    if edges[2] <= max(edges[0], 0) or edges[3] <= max(edges[1], 0):
        raise ValueError(f"{value!r} holds no pixel: it is left, top, right and bottom")
    return edges


def variants(value: Any) -> dict[str, dict[str, Any]]:
    """By name, each one's options. The command gives texts such as thumb:max-side=256."""
    if isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        pairs = list(map(_parse_variant, [value] if isinstance(value, str) else value))
    for name, options in pairs:
        if not isinstance(name, str) or not re.fullmatch(VARIANT_NAME, name):
            raise ValueError(f"{name!r} is not a name of up to 64 letters, digits, _ and -")
        if not isinstance(options, Mapping):
            raise TypeError(f"{name} must have a dict of options, not {type(options).__name__}")
    if len({name.lower() for name, _ in pairs}) < len(pairs):
        raise ValueError("two have the same name")
    return {name: dict(options) for name, options in pairs}


def _parse_variant(text: Any) -> tuple[str, dict[str, Any]]:
    if not isinstance(text, str) or ":" not in text:
        raise ValueError(f"{text!r} is not a name and options, such as thumb:max-side=256")
    name, _, settings = text.partition(":")
    options: dict[str, Any] = {}
    for setting in re.split(r",(?=\s*(?:--)?[A-Za-z])", settings):  # a region has commas too
        option, has_value, value = setting.strip().removeprefix("--").partition("=")
        option = option.strip().replace("-", "_")
        if has_value:
            options[option] = {"true": True, "false": False}.get(
                value.strip().lower(), value.strip()
            )
        elif option.removeprefix("no_") in _VARIANT_FLAGS:
            options[option.removeprefix("no_")] = not option.startswith("no_")
        elif option:
            raise ValueError(f"{setting!r} has no value, as max-side=256 has")
    return name.strip(), options


def byte_count(value: Any) -> int:
    if (size := _bytes_in(value)) < _SMALLEST_MEMORY_LIMIT:  # a bare 512 was not meant as bytes
        raise ValueError(f"{value!r} is not an amount of memory, such as 512M or 2G")
    return size


def file_size(value: Any) -> int:
    if (size := _bytes_in(value)) < _SMALLEST_FILE_SIZE:
        raise ValueError(f"{value!r} is not a size of at least 1K, such as 500M or 1G")
    return size


def _bytes_in(value: Any) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([KMGT])I?)?B?", str(value).strip().upper())
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " ")) if match else 0


def one_of(*choices: str, **aliases: str) -> Callable[[Any], str]:
    def check(value: Any) -> str:
        name = str(value).strip().lower()
        if name not in choices and name not in aliases:
            raise ValueError(f"{value!r} is not one of {', '.join(choices)}")
        return aliases.get(name, name)

    return check


def flag(value: Any) -> bool:
    if value not in (True, False):
        raise TypeError(f"{value!r} is not True or False")
    return bool(value)


def absolute_path(value: Any) -> str:
    path = os.fsdecode(value)
    if not path or "\0" in path:
        raise ValueError(f"{path!r} is not a path: it is empty or has a NUL character")
    if ".." in path:  # after a link, it leads to the parent of the link's target
        folder, name = os.path.split(path)
        path = os.path.join(os.path.realpath(folder), name) if ".." in path.split(os.sep) else path
    return path if _is_plain(path) else os.path.abspath(path)


def _is_plain(path: str) -> bool:
    return path[0] == "/" and path[-1] != "/" and "//" not in path and "/." not in path


def location(value: Any) -> str:
    """An absolute path, or a URL."""
    path = os.fsdecode(value)
    if not _urls.is_url(path):
        return absolute_path(path)
    if path.startswith("file://"):
        return absolute_path(path.removeprefix("file://"))
    return _urls.check(path)


class Locations(list[str]):
    """Inputs that have been through location(), which takes seconds for a million."""


def output_folder(value: Any) -> str:
    """What looks like a URL or standard output must not quietly become a local folder."""
    path = os.fsdecode(value)
    if path == "-":
        raise ValueError("the output must be a folder or a URL; for a folder named -, write ./-")
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+:/(?!/)", path):  # pathlib folds "s3://" into "s3:/"
        raise ValueError(f"give a URL as text with ://; for a folder named {path}, write ./{path}")
    return location(path)


def root(value: Any) -> str:
    return found if _urls.is_url(found := location(value)) else folder(found)


def paths(value: Any) -> tuple[str, ...]:
    is_one = isinstance(value, str | bytes | os.PathLike)
    return tuple(map(absolute_path, [value] if is_one else value))


def folder(value: Any) -> str:
    if not os.path.isdir(path := absolute_path(value)):
        raise ValueError(f"{path} is not a folder")
    return path


def folders(value: Any) -> tuple[str, ...]:
    return tuple(map(folder, paths(value)))


def _is_unset(side: Any) -> bool:
    return side is None or (isinstance(side, str) and not side.strip())


def _whole(value: Any) -> int:
    try:
        return int(value) if isinstance(value, str) else operator.index(value)
    except ValueError:
        raise ValueError(f"{value!r} is not a whole number") from None

"""Typed entries of PDF dictionaries. One that is missing or of the wrong type reads as empty."""

from decimal import Decimal
from typing import Any, TypeGuard

from pikepdf import Array, Dictionary, Name, PikepdfError, Stream, String

Obj = Any
"""A pikepdf object, or the Python number, boolean or None that pikepdf gives in its place."""

QPDF_ERRORS: tuple[type[Exception], ...] = (PikepdfError, RuntimeError, ValueError)
"""What pikepdf raises on a damaged file."""

_DEEPEST_INHERITANCE = 64  # parents may form a loop

_DICTIONARIES = (Dictionary, Stream)
_EMPTY = Dictionary()


def is_dictionary(value: Obj) -> TypeGuard[Obj]:
    return isinstance(value, _DICTIONARIES)


def dictionary(parent: Obj, key: str) -> Obj:
    value = parent.get(key)
    return value if is_dictionary(value) else _EMPTY


def as_list(value: Obj) -> list[Obj]:
    """An array's items. A lone value counts as an array of one."""
    if isinstance(value, Array):  # its iterator ends by a C++ exception, which is slow
        return [value[index] for index in range(len(value))]
    return [] if value is None else [value]


def dictionaries(parent: Obj, key: str) -> list[Obj]:
    return list(filter(is_dictionary, as_list(parent.get(key))))


def as_name(value: Obj) -> str:
    """Without its slash, and with a character for each byte."""
    if isinstance(value, Name):
        return bytes(value)[1:].decode("latin-1")
    return bytes(value).decode("latin-1") if isinstance(value, String) else ""


def name(parent: Obj, key: str) -> str:
    return as_name(parent.get(key))


def as_numbers(value: Obj) -> list[float]:
    return [float(item) for item in as_list(value) if isinstance(item, int | Decimal)]


def numbers(parent: Obj, key: str) -> list[float]:
    return as_numbers(parent.get(key))


def number(parent: Obj, key: str, default: float = 0.0) -> float:
    value = parent.get(key)
    return float(value) if isinstance(value, int | Decimal) else default


def integer(parent: Obj, key: str, default: int = 0) -> int:
    return int(number(parent, key, default))


def as_text(value: Obj) -> str:
    if isinstance(value, Stream):
        value = String(value.read_bytes())
    return str(value) if isinstance(value, String) else as_name(value)


def text(parent: Obj, key: str) -> str:
    return as_text(parent.get(key))


def as_rectangle(value: Obj) -> tuple[float, float, float, float] | None:
    """(left, bottom, right, top), whichever corners the file gives."""
    if len(edges := as_numbers(value)) != 4:
        return None
    return min(edges[::2]), min(edges[1::2]), max(edges[::2]), max(edges[1::2])


def inherited(node: Obj, key: str) -> Obj:
    """The entry of a page or form field, or else that of its nearest ancestor to have one."""
    for _ in range(_DEEPEST_INHERITANCE):
        if (value := node.get(key)) is not None or not is_dictionary(node := node.get("/Parent")):
            return value
    return None


def identity(value: Obj) -> object:
    """A key that is equal for the same object of one document."""
    return value.objgen if value.is_indirect else value.unparse()


def printable(name: str) -> str:
    """A name as a message should show it."""
    return name.encode("latin-1").decode(errors="backslashreplace") or "(unnamed)"

"""Sending the same function by value, task after task.

Pickling it costs more than all the rest of a task. So one that can reach nothing mutable is
pickled once and unpickled once, for as long as everything that it reaches stays the same.
"""

import operator
import pickle
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from fastexec._process.by_value import count_changes
from fastexec._process.names import is_importable, names_used_by

_MAX_REMEMBERED = 256
_MAX_BYTES = 1 << 16
_MAX_REACHED = 200
_PLAIN = {type(None), bool, int, float, complex, str, bytes, ModuleType}
_ABSENT = object()

_pickled: dict[int, tuple[list[object], bytes]] = {}  # by the id of the code, which is in the list
_unpickled: dict[bytes, tuple[int, FunctionType]] = {}


def dump(function: FunctionType, dump_by_value: Callable[..., list[bytes]]) -> bytes | None:
    """Its pickle, or None if it has to be pickled afresh, together with its arguments."""
    reached = _everything_reached_by(function)
    if reached is None:
        return None
    key = id(function.__code__)
    known, data = _pickled.get(key, ((), b""))
    if len(known) != len(reached) or not all(map(operator.is_, known, reached, strict=False)):
        data = b"".join(dump_by_value(function, to_worker=True))
        if len(data) <= _MAX_BYTES:
            _remember(_pickled, key, (reached, data))
    return data


def load(data: bytes) -> FunctionType:
    known = _unpickled.get(data)
    if known is not None and known[0] == count_changes() and not known[1].__dict__:
        return known[1]
    function: FunctionType = pickle.loads(data)
    if len(data) <= _MAX_BYTES:
        _remember(_unpickled, data, (count_changes(), function))
    return function


def _remember(memory: dict[Any, Any], key: object, value: object) -> None:
    if len(memory) >= _MAX_REMEMBERED:
        memory.clear()
    memory[key] = value


def _everything_reached_by(function: FunctionType) -> list[object] | None:
    """All that its pickle depends on, or None if any of that could be changed in place."""
    if _is_library_name(function):
        return None
    reached: list[object] = []
    pending: list[Any] = [function]
    followed = set()
    while pending:
        value = pending.pop()
        kind = type(value)
        if kind in _PLAIN or value is _ABSENT or _is_library_name(value):
            reached.append(value)
        elif kind is tuple and len(reached) + len(value) < _MAX_REACHED:
            reached.append(len(value))
            pending += value
        elif kind is FunctionType and not (
            value.__closure__ or value.__kwdefaults__ or vars(value)
        ):
            code, names = value.__code__, value.__globals__
            reached += (code, names, value.__name__)
            if value not in followed:
                followed.add(value)
                pending.append(value.__defaults__)
                pending += [names.get(name, _ABSENT) for name in names_used_by(code)]
        else:
            return None
    return reached


def _is_library_name(value: object) -> bool:
    return (
        isinstance(value, (FunctionType, BuiltinFunctionType, type))
        and value.__module__ != "__main__"
        and is_importable(value)
    )

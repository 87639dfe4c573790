"""Telling, quickly, when a message needs nothing but the standard pickler and no lookups."""

from cpython.long cimport PyLong_CheckExact

import sys
from types import BuiltinFunctionType, FunctionType

cdef enum:
    MAX_OBJECTS = 200
    MAX_STRING = 4096  # a longer one may be worth sending without a copy

cdef dict modules = sys.modules


def is_plain(value):
    """Whether it is a small amount of built-in data."""
    return budget_after(value, MAX_OBJECTS) >= 0


def are_scalars(list values):
    cdef type kind
    for value in values:
        kind = type(value)
        if not (PyLong_CheckExact(value) or value is None or kind is float or kind is str):
            return False
    return True


cdef int budget_after(value, int budget) except -2:
    """What is left of the budget after the value, or -1 if it is not plain."""
    cdef type kind = type(value)
    budget -= 1
    if budget < 0:
        return -1
    if value is None or PyLong_CheckExact(value) or kind is bool or kind is float:
        return budget
    if kind is str or kind is bytes:
        return budget if len(value) <= MAX_STRING else -1
    if not (kind is tuple or kind is list or kind is dict) or len(value) > budget:
        return -1
    for item in value.items() if kind is dict else value:
        budget = budget_after(item, budget)
        if budget < 0:
            break
    return budget


def name_of(function):
    """(module, name), if that is where a top-level function is found. Otherwise None."""
    if type(function) is not FunctionType and type(function) is not BuiltinFunctionType:
        return None
    module, name = function.__module__, function.__qualname__
    return (module, name) if getattr(modules.get(module), name, None) is function else None


def named(str module, str name):
    if module not in modules:
        __import__(module)
    return getattr(modules[module], name)

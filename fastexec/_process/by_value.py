"""Sending lambdas, and the functions and classes of a script or notebook.

cloudpickle gives each function a private copy of its globals. Here all functions of one module
share a namespace in the worker, as they do in the parent. A global that is sent replaces the
worker's only if it has changed in the parent, and never once the worker has rebound the name.
"""

import functools
import hashlib
import io
import pickle
import weakref
from collections import ChainMap
from collections.abc import Callable
from types import FunctionType
from typing import Any

import cloudpickle

from fastexec._process.lazy_imports import LazyImport, reduce_lazy_import, resolve_lazy_imports
from fastexec._process.names import initialized_globals, is_importable

# The classes that arrived by value, each with the fingerprint of the version last installed.
_received_classes: weakref.WeakKeyDictionary[type, bytes] = weakref.WeakKeyDictionary()
_own_classes: weakref.WeakSet[type] = weakref.WeakSet()

_CachedFunction = type(functools.cache(len))  # pickled by name, even by cloudpickle


class _Cloudpickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is LazyImport:
            return reduce_lazy_import(obj)
        reduced = super().reducer_override(obj)
        if LazyImport is None or reduced is NotImplemented or type(obj) is not FunctionType:
            return reduced
        resolve_lazy_imports(obj)  # it goes by value, and so with its globals
        return super().reducer_override(obj)


class ByValuePickler(_Cloudpickler):
    def __init__(
        self, file: Any, reducers: dict[type, Any], shares_main: bool, to_worker: bool
    ) -> None:
        self.dispatch_table = ChainMap(reducers, cloudpickle.Pickler.dispatch_table)
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._shares_main = shares_main
        self._to_worker = to_worker

    def reducer_override(self, obj: Any) -> Any:
        if getattr(obj, "__module__", None) == "__main__":
            if self._shares_main and is_importable(obj):
                return NotImplemented
            if isinstance(obj, _CachedFunction):
                return _cache_function, (obj.__wrapped__, obj.cache_parameters())
        reduced = super().reducer_override(obj)
        if reduced is NotImplemented or len(reduced) < 6:
            return reduced
        make, args, state, _, _, fill = reduced
        if isinstance(obj, type):
            if obj not in _received_classes:
                _own_classes.add(obj)
            return make, args, (fill, state, _fingerprint(obj)), None, None, _fill_class
        if not self._to_worker:
            return reduced  # a function sent back to the parent must not change its globals
        code, module_attributes, *rest = args
        sent = state[1]["__globals__"]
        state[1]["__globals__"] = {}
        sent_globals = {name: (value, _fingerprint(value)) for name, value in sent.items()}
        args = (code, _NamespaceOf(module_attributes), *rest)
        return make, args, (fill, state, sent_globals), None, None, _fill_function


def _cache_function(function: FunctionType, parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(function)


def _fingerprint(value: object) -> bytes:
    _Cloudpickler(pickled := io.BytesIO()).dump(value)
    return hashlib.blake2b(pickled.getbuffer(), digest_size=16).digest()


class _Namespace:
    """One module's globals in this worker."""

    def __init__(self, names: dict[str, Any]) -> None:
        self.names = names
        self._installed: dict[str, tuple[object, bytes]] = {}

    def offer(self, name: str, value: object, fingerprint: bytes) -> None:
        if name in self.names:
            if name not in self._installed:
                return
            installed, old_fingerprint = self._installed[name]
            if self.names[name] is not installed or fingerprint == old_fingerprint:
                return
        self.names[name] = value
        self._installed[name] = (value, fingerprint)
        _changes[0] += 1


_namespaces: dict[str, _Namespace] = {}
_changes = [0]


def count_changes() -> int:
    """How many globals the parent has installed in this worker."""
    return _changes[0]


class _NamespaceOf:
    def __init__(self, module_attributes: dict[str, Any]) -> None:
        self._module_attributes = module_attributes

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_globals, (self._module_attributes,)


def _shared_globals(module_attributes: dict[str, Any]) -> dict[str, Any]:
    module = module_attributes.get("__name__", "")
    if module not in _namespaces:
        _namespaces[module] = _Namespace(module_attributes | initialized_globals.get(module, {}))
    return _namespaces[module].names


def _fill_function(
    function: FunctionType, packed: tuple[Callable[..., Any], Any, dict[str, tuple[Any, bytes]]]
) -> None:
    fill, state, sent_globals = packed
    fill(function, state)
    namespace = _namespaces[function.__globals__.get("__name__", "")]
    for name, (value, fingerprint) in sent_globals.items():
        namespace.offer(name, value, fingerprint)


def _fill_class(cls: type, packed: tuple[Callable[..., Any], Any, bytes]) -> None:
    # When a class returns to its own process, cloudpickle would overwrite the original's methods.
    fill, state, fingerprint = packed
    if cls not in _own_classes and _received_classes.get(cls) != fingerprint:
        fill(cls, state)
        _received_classes[cls] = fingerprint

"""Python 3.15's `lazy import`, whose placeholders cloudpickle cannot pickle."""

import contextlib
import importlib
import sys
import types
from typing import Any

from fastexec._process.names import names_used_by

LazyImport: type | None = getattr(types, "LazyImportType", None)


def resolve_lazy_imports(function: types.FunctionType) -> None:
    """Import what the function names, as its first call here would.

    One that fails is left as it is, since the function may never use it.
    """
    names, namespace = set(names_used_by(function.__code__)), function.__globals__
    for name in names:
        if type(namespace.get(name)) is LazyImport:
            with contextlib.suppress(Exception):
                namespace[name] = namespace[name].resolve()
    # After `lazy import a.b`, the name `a` can be a real module that has yet to import `b`.
    packages = {v.__name__ for v in map(namespace.get, names) if isinstance(v, types.ModuleType)}
    for module in list(getattr(sys, "lazy_modules", ())):
        package, *submodules = module.split(".")
        if package in packages and submodules and names.issuperset(submodules):
            with contextlib.suppress(Exception):
                importlib.import_module(module)


def reduce_lazy_import(placeholder: object) -> tuple[Any, ...]:
    """Pickle an import that failed here as a lazy one, so that the worker can try it itself."""
    return _lazy_import, (repr(placeholder).split("'")[1],)  # it has no attribute for the name


def _lazy_import(name: str) -> object:
    """Make a lazy import's placeholder, which only the `lazy` statement can do."""
    package, _, member = name.rpartition(".")
    namespace: dict[str, object] = {}
    exec(f"lazy from {package} import {member}" if package else f"lazy import {member}", namespace)
    return namespace[member]

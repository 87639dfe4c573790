"""The global names that a function uses, and those under which it can be imported."""

import sys
from types import CodeType
from typing import Any

# In a worker, by module: the globals that an initializer has set up in its real module.
# Functions that arrive by value see them too.
initialized_globals: dict[str, dict[str, Any]] = {}


def is_importable(obj: Any) -> bool:
    """Whether its module and qualified name lead to it."""
    found = sys.modules.get(obj.__module__)
    for name in getattr(obj, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    return found is obj


def names_used_by(code: CodeType) -> tuple[str, ...]:
    """The names in a function and in those inside it, its globals among them."""
    names = code.co_names
    for constant in code.co_consts:
        if type(constant) is CodeType:
            names += names_used_by(constant)
    return names

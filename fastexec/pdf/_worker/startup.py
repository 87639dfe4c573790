"""Importing pikepdf without the parts that rendering seldom uses, which are half of its time."""

import importlib
import sys

_DEFERRED = (
    *("pikepdf.models", "pikepdf._content_scopes", "pikepdf._page_copy"),
    *("inspect", "secrets", "shutil", "subprocess", "tempfile"),
)


def import_pikepdf_lazily() -> None:
    """For a worker process, which has no other thread that imports."""
    mode, rule = sys.get_lazy_imports(), sys.get_lazy_imports_filter()
    sys.set_lazy_imports_filter(_is_deferred)
    sys.set_lazy_imports("all")
    try:
        importlib.import_module("pikepdf")
    finally:
        sys.set_lazy_imports(mode)
        sys.set_lazy_imports_filter(rule)


def _is_deferred(importer: str | None, imported: str, names: object) -> bool:
    return str(importer).startswith("pikepdf") and imported.startswith(_DEFERRED)

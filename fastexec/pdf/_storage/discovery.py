"""Finding the PDFs among the inputs, and naming their output."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from fastexec.pdf._storage.sources import FileSource, Source
from fastexec.pdf.errors import InvalidDocument, RenderError


class NamedSource(NamedTuple):
    source: Source
    folder: str
    """Its path below the root, without the extension: where its pages go in the output folder."""


def choose_root(inputs: Sequence[str | Source], earlier_roots: Iterable[str]) -> str:
    """The first earlier root that holds all the inputs, or else their common parent."""
    paths = [path for path in inputs if isinstance(path, str)] or [os.getcwd()]
    folders = {path if os.path.isdir(path) else os.path.dirname(path) for path in paths}
    common = os.path.commonpath(list(folders))
    return next(
        (root for root in earlier_roots if os.path.commonpath([root, common]) == root), common
    )


def find_sources(inputs: Sequence[str | Source], root: str) -> Iterator[NamedSource | RenderError]:
    """Each PDF once, in the order given, with an error in place of each unusable input."""
    prefix = os.path.join(root, "")
    owners: dict[str, str] = {}
    for found in (found for path in inputs for found in _expand(path)):
        if isinstance(found, RenderError):
            yield found
        elif not isinstance(found, str):
            yield _name_document(found, owners)
        elif not found.startswith(prefix):
            yield RenderError(found, None, f"it is not below the root, {root}")
        elif (name := os.path.splitext(found.removeprefix(prefix))[0]) not in owners:
            owners[name] = found
            yield NamedSource(FileSource(found), name)
        elif os.path.realpath(owners[name]) != os.path.realpath(found):
            yield RenderError(found, None, f"its pages would replace those of {owners[name]}")


def _name_document(source: Source, owners: dict[str, str]) -> NamedSource | RenderError:
    """A Document's folder is the last part of its name."""
    stem = os.path.splitext(os.path.basename(source.name))[0]
    if stem.strip(".") in ("", "<bytes>") or "\0" in stem:
        return RenderError(source.name, None, "it needs a file name, as in Document(data, name)")
    if stem in owners:
        return RenderError(source.name, None, f"its pages would replace those of {owners[stem]}")
    owners[stem] = source.name
    return NamedSource(source, stem)


def _expand(path: str | Source) -> Sequence[str | Source | RenderError]:
    if not isinstance(path, str) or not os.path.isdir(path):
        return [path]  # if it cannot be read, opening it says why
    found: list[str | RenderError] = []

    def note_unreadable(error: OSError) -> None:
        found.append(InvalidDocument(error.filename, None, f"cannot be listed: {error.strerror}"))

    for folder, subfolders, names in os.walk(path, onerror=note_unreadable):
        subfolders.sort()
        found += (os.path.join(folder, name) for name in sorted(names) if _is_pdf_name(name))
    return found or [InvalidDocument(path, None, "the folder holds no .pdf files")]


def _is_pdf_name(name: str) -> bool:
    return name.lower().endswith(".pdf")

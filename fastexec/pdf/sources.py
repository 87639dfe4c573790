"""Finding the PDFs among the inputs, and naming their output."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fastexec.pdf.errors import InvalidDocument, RenderError


class Source(NamedTuple):
    path: str
    name: str
    """Its path below the root, without the extension: where its pages go in the output folder."""

    def output_path(self, folder: str, page: int) -> str:
        return os.path.join(folder, self.name, f"page-{page:04d}.png")


def find_sources(inputs: Sequence[str]) -> Iterator[Source | RenderError]:
    """Each PDF once, in the order given, with an error in place of each unusable input."""
    root = os.path.commonpath([_folder_of(path) for path in inputs])
    owners: dict[str, str] = {}
    for found in (found for path in inputs for found in _expand(path)):
        if isinstance(found, RenderError):
            yield found
            continue
        absolute = os.path.abspath(found)
        name = os.path.splitext(absolute.removeprefix(root).lstrip(os.sep))[0]
        if name not in owners:
            owners[name] = found
            yield Source(found, name)
        elif os.path.realpath(owners[name]) != os.path.realpath(found):
            yield RenderError(found, None, f"its pages would replace those of {owners[name]}")


def _folder_of(path: str) -> str:
    absolute = os.path.abspath(path)
    return absolute if os.path.isdir(path) else os.path.dirname(absolute)


def _expand(path: str) -> Sequence[str | RenderError]:
    if not os.path.isdir(path):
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

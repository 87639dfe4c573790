"""An errand on its way to a node, with what the node must check before it starts."""

import functools
import importlib.metadata
import os
import pickle
from typing import NamedTuple

from fastexec.pdf import manifest
from fastexec.pdf.steps import Action, Errand

_GLIMPSE = 200  # bytes. A manifest's first line is longer, and has the time of its first run.


class Contents(NamedTuple):
    errand: Errand
    memory_limit: int | None
    landmarks: dict[str, bytes]
    """How files begin, as the client sees them."""


class Parcel:
    """Opaque, so that Dask neither searches it nor shows it. Any version can read `version`."""

    def __init__(self, errand: Errand, memory_limit: int | None) -> None:
        paths = {step.document.label for step in errand.steps if step.document.digest is None}
        paths.update(
            os.path.join(step.folder, manifest.NAME)
            for step in errand.steps
            if step.action is Action.WRITE
        )
        self.version = installed_version()
        landmarks = {path: start for path in paths if (start := glimpse(path))}
        self._pickled = pickle.dumps(Contents(errand, memory_limit, landmarks))

    def open(self) -> Contents:
        contents: Contents = pickle.loads(self._pickled)
        return contents

    def __repr__(self) -> str:
        return "<fastexec errand>"


class Unseen(NamedTuple):
    """A node's answer when a landmark looks different from there."""

    node: str
    path: str


@functools.cache
def installed_version() -> str:
    return importlib.metadata.version("fastexec")


def version_complaint(node: str, theirs: object, ours: str) -> str:
    has = f"fastexec {theirs}" if isinstance(theirs, str) else "no fastexec"
    return f"{node} has {has}, but the client has {ours}; install the same version everywhere"


def glimpse(path: str) -> bytes:
    """The start of a file, or nothing if it cannot be read."""
    try:
        with open(
            path, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK)
        ) as file:
            return file.read(_GLIMPSE) if os.path.isfile(path) else b""
    except OSError:
        return b""

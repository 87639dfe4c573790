"""A chunk on its way to a node, with what the node must check before it starts."""

import copy
import functools
import importlib.metadata
import pickle
from collections.abc import Sequence
from typing import NamedTuple

from fastexec import Priority
from fastexec.pdf._protocol import Request, WritePage
from fastexec.pdf._storage.sources import read_prefix


class Chunk(NamedTuple):
    """Requests for one worker, in order. It may leave any but the first undone."""

    requests: Sequence[Request[object]]
    priority: Priority
    time_limit: float
    """No further request starts after this many seconds."""
    memory_limit: int | None
    prefixes: dict[str, bytes]
    """How its files begin, as the client sees them. A manifest's has the time of its first run."""

    @classmethod
    def of(
        cls,
        requests: Sequence[Request[object]],
        priority: Priority,
        time_limit: float,
        memory_limit: int | None,
    ) -> Chunk:
        paths: set[str] = set()
        portable = list(map(copy.copy, requests))
        for request in portable:
            request.source = request.source.portable()
            paths.update(request.source.shared_paths())
            if isinstance(request, WritePage):
                paths.update(request.to.sink.shared_paths())
        prefixes = {path: prefix for path in paths if (prefix := read_prefix(path))}
        return cls(portable, priority, time_limit, memory_limit, prefixes)


class Payload:
    """Opaque, so that Dask neither searches it nor shows it. Any version can read `version`."""

    def __init__(self, chunk: Chunk) -> None:
        self.version = installed_version()
        self._pickled = pickle.dumps(chunk)

    def open(self) -> Chunk:
        chunk: Chunk = pickle.loads(self._pickled)
        return chunk

    def __repr__(self) -> str:
        return "<fastexec chunk>"


class UnseenFile(NamedTuple):
    """A node's answer when one of a chunk's files looks different from there."""

    node: str
    path: str


@functools.cache
def installed_version() -> str:
    return importlib.metadata.version("fastexec")


def version_complaint(node: str, theirs: object, ours: str) -> str:
    has = f"fastexec {theirs}" if isinstance(theirs, str) else "no fastexec"
    return f"{node} has {has}, but the client has {ours}; install the same version everywhere"

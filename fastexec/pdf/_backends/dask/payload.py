"""A chunk on its way to a node, with what the node must check before it starts."""

import functools
import importlib.metadata
import io
import pickle
import threading
from collections import OrderedDict
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from fastexec import OnDemand, Priority
from fastexec.pdf._protocol import Request, WritePage
from fastexec.pdf._storage.sources import MemorySource, read_prefix

_ALWAYS_SENT = 256 << 10  # bytes of a document, which cost less than asking for them would
_MOST_BYTES_KEPT = 256 << 20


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
        for request in requests:
            paths.update(request.source.shared_paths())
            if isinstance(request, WritePage):
                paths.update(request.to.sink.shared_paths())
        prefixes = {path: prefix for path in paths if (prefix := read_prefix(path))}
        return cls(requests, priority, time_limit, memory_limit, prefixes)


class KeptDocuments:
    """On a node: the bytes of the large documents that it was last sent, by their digests."""

    def __init__(self) -> None:
        self._data: OrderedDict[bytes, bytes] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, digest: bytes, sent: bytes | None) -> bytes:
        """Raises DocumentNotKept."""
        if sent is not None and len(sent) <= _ALWAYS_SENT:
            return sent
        with self._lock:
            if (data := self._data.pop(digest, sent)) is None:
                raise DocumentNotKept
            self._data[digest] = data
            while len(self._data) > 1 and sum(map(len, self._data.values())) > _MOST_BYTES_KEPT:
                self._data.popitem(last=False)
        return data


class DocumentNotKept(Exception):
    """A node's answer when it needs the chunk again, with its documents' bytes."""


class Payload:
    """Opaque, so that Dask neither searches it nor shows it. Any version can read `version`."""

    def __init__(self, chunk: Chunk, sent_before: Container[bytes]) -> None:
        """It leaves out the bytes of the documents whose digests are `sent_before`."""
        self.version = installed_version()
        self.large_documents: set[bytes] = set()

        def identify(source: object) -> tuple[str, bytes, int, bytes | None] | None:
            if not isinstance(source, MemorySource):
                return None
            if len(data := source.data.get()) > _ALWAYS_SENT:
                self.large_documents.add(source.digest)
            return *source[:3], None if source.digest in sent_before else data

        pickler = pickle.Pickler(file := io.BytesIO())
        pickler.persistent_id = identify  # type: ignore[method-assign]
        pickler.dump(chunk)
        self._pickled = file.getvalue()

    def open(self, kept: KeptDocuments) -> Chunk:
        """Raises DocumentNotKept."""

        def restore(fields: Any) -> MemorySource:
            name, digest, size, data = fields
            return MemorySource(name, digest, size, OnDemand(kept.get(digest, data)))

        unpickler = pickle.Unpickler(io.BytesIO(self._pickled))
        unpickler.persistent_load = restore  # type: ignore[method-assign]
        chunk: Chunk = unpickler.load()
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

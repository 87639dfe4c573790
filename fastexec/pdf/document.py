"""Document: a PDF that is read once, for many calls."""

import os

from fastexec.pdf._storage.sources import (
    FileSource,
    Input,
    MemorySource,
    RemoteSource,
    memory_source,
    source_of,
)


class Document:
    """A PDF's bytes, which every call takes as its source. A call costs the same at any size.

    Each worker is sent the bytes when it first needs them. Later changes to the file do not
    matter. Making one reads and hashes the whole document, so an event loop should do that on a
    thread.

    Args:
        source: A path, a URL, bytes or a binary file.
        name: What pages, errors and records call it. The default is its path or the file's name.

    Raises:
        InvalidDocument: The path cannot be read.
        TypeError: It is no such source, or `name` is not a string.
    """

    def __init__(self, source: Input | Document, name: str | None = None) -> None:
        if name is not None and not isinstance(name, str):
            raise TypeError(f"name must be a str, not {type(name).__name__}")
        found = source_of(source)
        if isinstance(found, FileSource | RemoteSource):
            found = memory_source(found.name, found.read())
        assert isinstance(found, MemorySource)
        self._source = found._replace(name=name or found.name)

    @property
    def name(self) -> str:
        """What pages, errors and records call it."""
        return self._source.name

    def __fastexec_source__(self) -> MemorySource:
        return self._source

    def __reduce__(self) -> tuple[object, ...]:
        return Document, (self._source.data.get(), self.name)

    def __repr__(self) -> str:
        return f"<Document {os.path.basename(self.name)!r}>"

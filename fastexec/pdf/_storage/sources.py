"""Sources: where a document's bytes come from."""

import contextlib
import io
import mmap
import os
import stat
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import IO, Any, BinaryIO, NamedTuple, Protocol
lazy import hashlib

from fastexec import OnDemand
from fastexec.pdf import _urls
from fastexec.pdf._options.checks import location
from fastexec.pdf.errors import InvalidDocument, RenderError, StorageError


class Handle(Protocol):
    """What a Document is, to the layers below it."""

    def __fastexec_source__(self) -> MemorySource: ...


Input = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Handle

EMPTY = "the file is empty"

LARGEST_MEMBER = 512 << 20
"""Of an archive or a portfolio, in bytes. It is held in memory."""
TOO_LARGE = f"it is larger than {LARGEST_MEMBER >> 20} MiB, the limit for a member"

_CHANGED = "it changed while it was being rendered"
_PREFIX_SIZE = 200
_STAMP_SIZE = 7  # bytes, so that it fits where a time in nanoseconds does
_STAMPS = ("ETag", "etag", "generation", "LastModified", "Last-Modified", "mtime", "created")

_reading_file_object = threading.RLock()  # threads may share one, and it has one position


class Version(NamedTuple):
    """What tells one state of a file from another, in the manifest too."""

    size: int
    mtime_ns: int

    def matches(self, other: Version) -> bool:
        """To the microsecond, since two machines may see one file through different mounts."""
        return (self.size, self.mtime_ns // 1000) == (other.size, other.mtime_ns // 1000)


class Identity(NamedTuple):
    """A source as it is at one moment."""

    version: Version
    details: Hashable
    """More of it, which holds only on this machine."""


class Contents:
    """An open source. PDFium reads it by `path` if it has one, and otherwise borrows `data`."""

    def __init__(self, path: str | None, data: bytes = b"") -> None:
        self.path = path
        self.data = data
        self.size = len(data) if path is None else os.path.getsize(path)

    def open_file(self) -> BinaryIO:
        """Raises OSError."""
        return io.BytesIO(self.data) if self.path is None else open(self.path, "rb")

    @contextlib.contextmanager
    def view(self) -> Iterator[bytes | mmap.mmap]:
        """All of it, to search. Raises OSError."""
        if self.path is None:
            yield self.data
            return
        with (
            open(self.path, "rb") as file,
            mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as view,
        ):
            yield view


class Source(Protocol):
    """A PDF. It is small, and goes to a worker with each request."""

    @property
    def name(self) -> str:
        """What errors and records call it."""

    @property
    def key(self) -> Hashable:
        """Equal for sources that are the same document."""

    def identify(self) -> Identity:
        """Raises InvalidDocument if it could not be a PDF, or is not the version insisted on."""

    def at(self, version: Version | None) -> Source:
        """The same source, insisting on that version."""

    def open(self) -> Contents: ...

    def shared_paths(self) -> tuple[str, ...]:
        """The files that another machine must see in order to read it."""


class FileSource(NamedTuple):
    name: str
    version: Version | None = None

    @property
    def key(self) -> Hashable:
        return self.name

    def identify(self) -> Identity:
        try:
            status = os.stat(self.name)
        except OSError as error:
            cause = "it is a broken link" if os.path.islink(self.name) else unreadable(error)
            raise InvalidDocument(self.name, None, cause) from None
        version = Version(status.st_size, status.st_mtime_ns)
        if self.version is not None and not version.matches(self.version):
            raise InvalidDocument(self.name, None, _CHANGED)
        if not stat.S_ISREG(status.st_mode):
            raise InvalidDocument(self.name, None, "it is not a regular file")
        if status.st_size == 0:
            raise InvalidDocument(self.name, None, EMPTY)
        return Identity(version, (status.st_ino, status.st_ctime_ns))

    def at(self, version: Version | None) -> FileSource:
        return FileSource(self.name, version)

    def open(self) -> Contents:
        return Contents(self.name)

    def read(self) -> bytes:
        """Raises InvalidDocument."""
        self.identify()
        try:
            with open(self.name, "rb") as file:
                return file.read()
        except OSError as error:
            raise InvalidDocument(self.name, None, unreadable(error)) from None

    def shared_paths(self) -> tuple[str, ...]:
        return (self.name,)


class MemorySource(NamedTuple):
    name: str
    digest: bytes
    size: int
    data: OnDemand[bytes]
    """A worker fetches it only if it does not have the document open."""

    @property
    def key(self) -> Hashable:
        return self.digest

    def identify(self) -> Identity:
        # Its digest stands in for a time, so that a rerun knows whether it is the same document.
        return Identity(Version(self.size, int.from_bytes(self.digest[:_STAMP_SIZE])), None)

    def at(self, version: Version | None) -> MemorySource:
        return self

    def open(self) -> Contents:
        return Contents(None, self.data.get())

    def shared_paths(self) -> tuple[str, ...]:
        return ()


def fetched_source(name: str, version: Version, data: bytes = b"") -> MemorySource:
    """The bytes of an object or a member, which keep the version that it has where it is stored."""
    digest = version.mtime_ns.to_bytes(_STAMP_SIZE) + os.fsencode(f"{version.size} {name}")
    return MemorySource(name, digest, version.size, OnDemand(data))


class RemoteSource(NamedTuple):
    """An object behind a URL. Once its version is known, only reading it makes a request."""

    name: str
    version: Version | None = None

    @classmethod
    def described_by(cls, url: str, info: Mapping[str, Any]) -> RemoteSource:
        """A digest of its tag stands in for its time, which a listing gives more exactly."""
        tag = next((str(info[key]) for key in _STAMPS if info.get(key)), "")
        stamp = int.from_bytes(hashlib.sha256(tag.encode()).digest()[:_STAMP_SIZE])
        return cls(url, Version(info.get("size") or 0, stamp))

    @property
    def key(self) -> Hashable:
        return self.name

    def identify(self) -> Identity:
        if (version := self.version) is None:
            info = self._request(lambda store: store.info(self.name))
            if info["type"] == "directory":
                raise InvalidDocument(self.name, None, "it is not a regular file")
            version = self.described_by(self.name, info).version
        assert version is not None
        return Identity(version, None)

    def at(self, version: Version | None) -> RemoteSource:
        return RemoteSource(self.name, version or self.version)

    def open(self) -> Contents:
        data = self.read()
        if self.version not in (None, RemoteSource(self.name).identify().version):
            raise InvalidDocument(self.name, None, _CHANGED)
        return Contents(None, data)

    def read(self) -> bytes:
        """Raises InvalidDocument or StorageError."""
        return bytes(self._request(lambda store: store.cat_file(self.name)))

    def shared_paths(self) -> tuple[str, ...]:
        return ()

    def _request(self, send: Callable[[Any], Any]) -> Any:
        try:
            return _urls.request(self.name, send)
        except OSError as error:
            raise read_failure(self.name, _urls.explained(self.name, error)) from None


class EmbeddedSource(NamedTuple):
    """A PDF in a portfolio. Only a worker can read it, as that takes parsing the portfolio."""

    name: str
    portfolio: Source
    attachment: str

    @property
    def key(self) -> Hashable:
        return self.portfolio.key, self.attachment

    def identify(self) -> Identity:
        try:
            return self.portfolio.identify()
        except InvalidDocument as error:
            raise InvalidDocument(self.name, None, error.cause) from None

    def at(self, version: Version | None) -> EmbeddedSource:
        return self._replace(portfolio=self.portfolio.at(version))

    def open(self) -> Contents:
        """The outermost portfolio."""
        return self.portfolio.open()

    def shared_paths(self) -> tuple[str, ...]:
        return self.portfolio.shared_paths()


def source_of(given: Input) -> Source:
    """Raises TypeError if it is no path, bytes or binary file."""
    if isinstance(given, str | os.PathLike):
        return RemoteSource(path) if _urls.is_url(path := location(given)) else FileSource(path)
    if hasattr(given, "__fastexec_source__"):
        return given.__fastexec_source__()
    name = getattr(given, "name", None)
    name = name if isinstance(name, str) else "<bytes>"
    data = _read_file_object(given, name) if hasattr(given, "read") else given  # type: ignore[arg-type]
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(
            f"expected a path, bytes, a binary file or a Document, not {type(given).__name__}"
        )
    return memory_source(name, bytes(data))


def memory_source(name: str, data: bytes) -> MemorySource:
    return MemorySource(name, hashlib.sha256(data).digest(), len(data), OnDemand(data))


def _read_file_object(file: IO[bytes], name: str) -> bytes:
    """From its position, or from its start if it is at its end. It is left where it was."""
    if not getattr(file, "seekable", bool)():
        if (data := file.read()) == b"":
            cause = "the stream is at its end and cannot be rewound; pass its bytes instead"
            raise InvalidDocument(name, None, cause)
        return data
    with _reading_file_object:
        position = file.tell()
        try:
            if not (data := file.read()):
                file.seek(0)
                data = file.read()
        finally:
            file.seek(position)
    return data


def read_prefix(path: str) -> bytes:
    """The start of a file, or nothing if it cannot be read. It never blocks on a pipe."""
    try:
        with open(path, "rb", opener=lambda at, flags: os.open(at, flags | os.O_NONBLOCK)) as file:
            return file.read(_PREFIX_SIZE) if os.path.isfile(path) else b""
    except OSError:
        return b""


def has_vanished(name: str) -> bool:
    """Whether nothing is left where a source of an earlier run was."""
    return not _urls.is_url(name) and not os.path.lexists(name)


def unreadable(error: OSError) -> str:
    return f"it cannot be read: {error.strerror}"


def read_failure(name: str, error: OSError) -> RenderError:
    error_class = StorageError if error.errno in _urls.STOPS_THE_RUN else InvalidDocument
    return error_class(name, None, unreadable(error))

"""A folder on a mounted filesystem, as a sink."""

import contextlib
import fcntl
import os
import re
import struct
from collections.abc import Iterator, Sequence
from typing import IO, BinaryIO, NamedTuple
lazy import shutil
lazy import tempfile

from zlib_ng.zlib_ng import crc32

from fastexec import CancellationToken
from fastexec.pdf._options.shards import Shard
from fastexec.pdf._storage.naming import MULTIPAGE_NAME, PAGE_NAME, Place
from fastexec.pdf._storage.sinks import (
    MANIFEST,
    READ_SIZE,
    RUN_MANIFESTS,
    ForeignFile,
    Journal,
    NewFile,
    Written,
    checksum_of,
    copy_pieces,
)
from fastexec.pdf._storage.syncfs import sync_filesystem
from fastexec.pdf.errors import FolderError

_PARTIAL_PAGE = rf"\.{PAGE_NAME}\.[0-9a-f]{{12}}\.part"
_SECTOR = 512
_FLOCK = struct.Struct("hhqqi4x")  # type, whence, start, length and process


class FileJournal:
    def __init__(self, root: str, path: str) -> None:
        self.path = path
        self.file = _create(os.path.join(root, path), "a+b", buffering=0)

    def append(self, line: bytes) -> None:
        written = 0
        try:
            while written < len(line):
                written += self.file.write(line[written:])
        except OSError:
            with contextlib.suppress(OSError):  # or the next line would be joined to a torn one
                self.truncate(self.file.seek(0, os.SEEK_END) - written)
            raise

    def truncate(self, size: int) -> None:
        self.file.truncate(size)

    def sync(self, *, with_files: bool = False) -> None:
        (sync_filesystem if with_files else os.fsync)(self.file.fileno())

    def close(self) -> None:
        self.file.close()


class _PendingFile:
    def __init__(self, path: str, partial: str) -> None:
        self._path, self._partial = path, partial
        self.file: IO[bytes] = _create(partial, buffering=READ_SIZE)

    def commit(self) -> None:
        with self.file:
            self.file.flush()
            os.fsync(self.file)
        os.replace(self._partial, self._path)

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            self.file.close()
        _remove(self._partial)


class FolderSink(NamedTuple):
    root: str
    journal_path: str = MANIFEST

    @property
    def is_remote(self) -> bool:
        return False

    def locate(self, path: str) -> str:
        return f"{self.root.rstrip('/')}/{path}"

    def shared_paths(self) -> tuple[str, ...]:
        return (self.locate(self.journal_path),)

    def write(
        self, place: Place, files: Sequence[NewFile], token: CancellationToken
    ) -> list[Written]:
        partials: dict[str, str] = {}  # by final path
        written = []
        try:
            for file in files:
                final = self.locate(file.path)
                partials[final] = partial = self.locate(_partial_path(place, file.path))
                with _create(partial) as new:
                    written.append(copy_pieces(file.pieces, new))
                if file.is_foreign and not _is_remnant_of(final, partial):
                    raise ForeignFile(final)
            token.throw_if_cancelled()  # the folder may by now belong to another run
            for final, partial in partials.items():
                if place.is_pattern:
                    os.makedirs(os.path.dirname(final), exist_ok=True)
                os.replace(partial, final)
        except BaseException:
            for partial in partials.values():
                _remove(partial)
            raise
        return written

    def begin_file(self, path: str, run_id: str) -> _PendingFile:
        return _PendingFile(self.locate(path), self.locate(f".{path}.{run_id}.part"))

    def open_file(self, path: str) -> IO[bytes]:
        return open(self.locate(path), "rb")

    def names_in(self, folder: str) -> list[str]:
        try:
            return os.listdir(self.locate(folder))
        except OSError:  # if it is more than missing, the first write says so
            return []

    def expect(self, place: Place) -> None:
        """Asking is quick, so there is nothing to prepare."""

    def forget_listings(self) -> None:
        """It keeps none."""

    def size_of(self, path: str) -> int | None:
        with contextlib.suppress(OSError):
            return os.stat(self.locate(path)).st_size
        return None

    def checksum_of(self, path: str) -> int | None:
        with contextlib.suppress(OSError), self.open_file(path) as file:
            return checksum_of(file)
        return None

    def is_blank(self, path: str) -> bool:
        with contextlib.suppress(OSError), self.open_file(path) as file:
            return not any(piece.strip(b"\0") for piece in iter(lambda: file.read(READ_SIZE), b""))
        return False

    def modified_at(self, path: str) -> float | None:
        with contextlib.suppress(OSError):
            return os.stat(self.locate(path)).st_mtime
        return None

    def remove(self, path: str) -> None:
        _remove(self.locate(path))

    def discard_partials(self, place: Place) -> None:
        if place.is_pattern:
            shutil.rmtree(self.locate(_partials_folder(place)), ignore_errors=True)
            return
        for name in self.names_in(place.folder):
            if name.endswith(".part") and re.fullmatch(_PARTIAL_PAGE, name):
                self.remove(place.path(name))
        self.remove(_partial_path(place, place.path(MULTIPAGE_NAME)))

    def discard_pending_files(self, run_id: str) -> None:
        for name in self.names_in(""):
            if name.startswith(".") and name.endswith(f".{run_id}.part"):
                self.remove(name)

    def open_scratch_file(self) -> IO[bytes]:
        return tempfile.SpooledTemporaryFile(READ_SIZE, dir=self.root)

    @contextlib.contextmanager
    def lock(self, shard: Shard) -> Iterator[Journal | None]:
        try:
            manifest = FileJournal(self.root, MANIFEST)
        except OSError as error:
            raise FolderError(self.root, None, f"cannot write to it: {error.strerror}") from None
        with manifest.file as file:
            try:
                _set_lock(file, shard, fcntl.F_WRLCK, fcntl.LOCK_EX)
            except BlockingIOError:
                raise FolderError(self.root, None, "another run is writing to it") from None
            except OSError:
                pass  # some network filesystems have no locks
            try:
                yield manifest if shard.parts == 1 else None
            finally:
                with contextlib.suppress(OSError):  # a forked child may have a duplicate
                    _set_lock(file, shard, fcntl.F_UNLCK, fcntl.LOCK_UN)

    def open_journal(self, name: str) -> FileJournal:
        return FileJournal(self.root, f"{RUN_MANIFESTS}/{name}.jsonl")

    def known_by(self, journal: Journal) -> FolderSink:
        return FolderSink(self.root, journal.path)


def _set_lock(file: BinaryIO, shard: Shard, span_lock: int, whole_lock: int) -> None:
    """A part locks its span of hashes as a span of bytes, so only parts that overlap conflict."""
    span = shard.span
    fcntl.fcntl(file, fcntl.F_OFD_SETLK, _FLOCK.pack(span_lock, 0, span.start, len(span), 0))
    if shard.parts == 1:  # which is the lock that earlier releases take
        fcntl.flock(file, whole_lock | fcntl.LOCK_NB)


def _partial_path(place: Place, path: str) -> str:
    """A page's is its own, since a cluster may run the same request twice at once.

    Only the run itself writes a multi-page file, and a later run must be able to find what is left.
    """
    if place.is_pattern:
        return f"{_partials_folder(place)}/{os.urandom(6).hex()}.part"
    folder, slash, name = path.rpartition("/")
    tag = os.urandom(6).hex() if folder == place.folder else f"{crc32(os.fsencode(name)):08x}"
    return f"{folder}{slash}.{name[:96] * name.isascii()}.{tag}.part"


def _partials_folder(place: Place) -> str:
    """Under a template, documents share folders, which would be slow to search for partials."""
    key = os.fsencode(place.folder)
    return f".{crc32(key):08x}{crc32(key[::-1]):08x}.part"


def _create(path: str, mode: str = "wb", buffering: int = -1) -> BinaryIO:
    try:
        return open(path, mode, buffering)  # type: ignore[return-value]
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return open(path, mode, buffering)  # type: ignore[return-value]


def _is_remnant_of(old: str, new: str) -> bool:
    """Whether `old` is `new`, or what a power cut leaves of it: cut short, or partly zeroed."""
    with (
        contextlib.suppress(FileNotFoundError),
        open(old, "rb") as old_file,
        open(new, "rb") as new_file,
    ):
        while sector := old_file.read(_SECTOR):
            if not new_file.read(_SECTOR).startswith(sector.rstrip(b"\0")):
                return False
    return True


def _remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)

"""Sinks: where pages and the manifest go. Paths in a sink are relative to it."""

import contextlib
import errno
import fcntl
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, BinaryIO, NamedTuple, Protocol
lazy import tempfile

from zlib_ng.zlib_ng import crc32

from fastexec import CancellationToken
from fastexec.pdf._options import EXTENSIONS
from fastexec.pdf._options.checks import VARIANT_NAME
from fastexec.pdf._storage.syncfs import sync_filesystem
from fastexec.pdf.errors import FolderError, OutputError, RenderError

MANIFEST = "manifest.jsonl"

# A file's kind is one of these, an image format, or a variant's name and format: "thumb.webp".
TEXT, WORDS, MULTIPAGE = "text", "words", "multipage"

_EXTENSIONS = EXTENSIONS | {TEXT: "txt", WORDS: "json"}
_MULTIPAGE_NAME = ".tif"  # it goes on the end of the folder's name, and not into the folder
_PAGE = rf"page-\d{{4,}}\.(?:{VARIANT_NAME}\.)?(?:{'|'.join(_EXTENSIONS.values())})"
_PARTIAL = r"\.{}\.[0-9a-f]{{12}}\.part"
_FATAL = {errno.ENOSPC, errno.EDQUOT, errno.EROFS}
_READ_SIZE = 1 << 20
_SECTOR = 512

Pieces = Iterable[bytes | memoryview]


class NewFile(NamedTuple):
    path: str
    pieces: Pieces
    is_foreign: bool = False
    """Whether a file that is not ours has that path."""


class Written(NamedTuple):
    size: int
    checksum: int
    """CRC-32."""


class ForeignFile(Exception):
    """A write would have replaced a file that is not ours. Its argument is the path."""


class Sink(Protocol):
    """It is small, and goes to a worker with each request."""

    def locate(self, path: str) -> str:
        """What to call that path in a message."""

    def shared_paths(self) -> tuple[str, ...]:
        """The files that another machine must see in order to write to it."""

    def write(self, files: Sequence[NewFile], token: CancellationToken) -> list[Written]:
        """Write a page's files. Each is whole or absent. Raises OSError.

        A foreign file is replaced only if it holds nothing that the new one does not. Otherwise
        this raises ForeignFile, and writes none of them.
        """

    def size_of(self, path: str) -> int | None: ...

    def checksum_of(self, path: str) -> int | None: ...

    def is_blank(self, path: str) -> bool:
        """Whether it is empty or all zeros, as a power cut can leave a file."""

    def modified_at(self, path: str) -> float | None: ...

    def page_files_in(self, folder: str) -> list[str]:
        """The names there that a run could write."""

    def remove(self, path: str) -> None: ...

    def discard_partials(self, folder: str) -> None:
        """Remove what killed workers left. No worker may be writing there."""

    def open_scratch_file(self) -> IO[bytes]:
        """A file with no name, on a disk that has room for output. Writing may raise OSError."""

    def open_manifest(self) -> BinaryIO:
        """Open it to read and append, for this run alone. Raises FolderError."""

    def close_manifest(self, manifest: BinaryIO) -> None: ...

    def sync(self, manifest: BinaryIO) -> None:
        """Wait until all that has been written would survive a power cut. Raises OSError."""


def page_file_name(page: int, kind: str) -> str:
    variant, dot, format = kind.rpartition(".")
    return (
        _MULTIPAGE_NAME
        if kind == MULTIPAGE
        else f"page-{page:04d}.{variant}{dot}{_EXTENSIONS[format]}"
    )


def ending_of(name: str) -> str:
    """What is the same in the names of all the files of one kind."""
    return name.partition(".")[2] if name != _MULTIPAGE_NAME else MULTIPAGE


def path_in(folder: str, name: str) -> str:
    """Where a document's file of that name is."""
    return folder + name if name == _MULTIPAGE_NAME else f"{folder}/{name}"


class FolderSink(NamedTuple):
    """A folder on a mounted filesystem."""

    root: str

    def locate(self, path: str) -> str:
        return f"{self.root.rstrip('/')}/{path}"

    def shared_paths(self) -> tuple[str, ...]:
        return (self.locate(MANIFEST),)

    def write(self, files: Sequence[NewFile], token: CancellationToken) -> list[Written]:
        partials: dict[str, str] = {}  # by final path
        written = []
        try:
            for file in files:
                final = self.locate(file.path)
                partials[final] = partial = _partial_path(final)
                written.append(_write_new(partial, os.path.dirname(final), file.pieces))
                if file.is_foreign and not _is_remnant_of(final, partial):
                    raise ForeignFile(final)
            token.throw_if_cancelled()  # the folder may by now belong to another run
            for final, partial in partials.items():
                os.replace(partial, final)
        except BaseException:
            for partial in partials.values():
                _remove(partial)
            raise
        return written

    def size_of(self, path: str) -> int | None:
        with contextlib.suppress(OSError):
            return os.stat(self.locate(path)).st_size
        return None

    def checksum_of(self, path: str) -> int | None:
        checksum = 0
        with contextlib.suppress(OSError), open(self.locate(path), "rb", buffering=0) as file:
            while piece := file.read(_READ_SIZE):
                checksum = crc32(piece, checksum)
            return checksum
        return None

    def is_blank(self, path: str) -> bool:
        with contextlib.suppress(OSError), open(self.locate(path), "rb") as file:
            return not any(piece.strip(b"\0") for piece in iter(lambda: file.read(_READ_SIZE), b""))
        return False

    def modified_at(self, path: str) -> float | None:
        with contextlib.suppress(OSError):
            return os.stat(self.locate(path)).st_mtime
        return None

    def page_files_in(self, folder: str) -> list[str]:
        has_multipage = os.path.isfile(self.locate(folder + _MULTIPAGE_NAME))
        return _names_like(_PAGE, self.locate(folder)) + [_MULTIPAGE_NAME] * has_multipage

    def remove(self, path: str) -> None:
        _remove(self.locate(path))

    def discard_partials(self, folder: str) -> None:
        for name in _names_like(_PARTIAL.format(_PAGE), self.locate(folder)):
            self.remove(f"{folder}/{name}")
        self.remove(_partial_path(folder + _MULTIPAGE_NAME))

    def open_scratch_file(self) -> IO[bytes]:
        return tempfile.SpooledTemporaryFile(_READ_SIZE, dir=self.root)

    def open_manifest(self) -> BinaryIO:
        try:
            os.makedirs(self.root, exist_ok=True)
            manifest = open(self.locate(MANIFEST), "a+b", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise FolderError(self.root, None, f"cannot write to it: {error.strerror}") from None
        try:
            fcntl.flock(manifest, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            manifest.close()
            raise FolderError(self.root, None, "another run is writing to it") from None
        except OSError:
            pass  # some network filesystems have no locks
        return manifest

    def close_manifest(self, manifest: BinaryIO) -> None:
        with manifest, contextlib.suppress(OSError):
            fcntl.flock(manifest, fcntl.LOCK_UN)  # a forked child may have a duplicate

    def sync(self, manifest: BinaryIO) -> None:
        sync_filesystem(manifest.fileno())


def _partial_path(path: str) -> str:
    """A page's is its own, since a cluster may run the same request twice at once.

    Only the run itself writes a multi-page file, and a later run must be able to find what is left.
    """
    folder, slash, name = path.rpartition("/")
    tag = os.urandom(6).hex() if re.fullmatch(_PAGE, name) else f"{crc32(os.fsencode(name)):08x}"
    return f"{folder}{slash}.{name[:96] * name.isascii()}.{tag}.part"


def _write_new(path: str, folder: str, pieces: Pieces) -> Written:
    size = checksum = 0
    with _create(path, folder) as file:
        for piece in pieces:
            size += file.write(piece)
            checksum = crc32(piece, checksum)
    return Written(size, checksum)


def _create(path: str, folder: str) -> BinaryIO:
    try:
        return open(path, "wb")
    except FileNotFoundError:
        os.makedirs(folder, exist_ok=True)
        return open(path, "wb")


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


def _names_like(pattern: str, folder: str) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if re.fullmatch(pattern, name)]
    except OSError:  # if it is more than missing, the first write says so
        return []


@contextlib.contextmanager
def as_render_errors(
    sink: Sink, folder: str, where: tuple[str, int | None], overwrite: str
) -> Iterator[None]:
    """Around a write. `where` is its source and page, and `overwrite` that option's name."""
    try:
        yield
    except ForeignFile as file:
        raise RenderError(*where, f"no run has written {file}; {overwrite} replaces it") from None
    except OSError as error:
        error_class = OutputError if error.errno in _FATAL else RenderError
        raise error_class(
            *where, f"cannot write to {sink.locate(folder)}: {error.strerror}"
        ) from None

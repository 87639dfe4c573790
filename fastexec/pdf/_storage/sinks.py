"""Sinks: where pages and the manifest go. Paths in a sink are relative to it."""

import contextlib
import errno
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import IO, NamedTuple, Protocol

lazy from zlib_ng.zlib_ng import crc32

from fastexec import CancellationToken
from fastexec.pdf._options.shards import Shard
from fastexec.pdf._storage.naming import Place
from fastexec.pdf._urls import STOPS_THE_RUN
from fastexec.pdf.errors import OutputError, RenderError

MANIFEST = "manifest.jsonl"
RUN_MANIFESTS = "manifests"
"""The folder for the lines of the runs that cannot append to that file."""

READ_SIZE = 1 << 20

_FATAL = {errno.ENOSPC, errno.EDQUOT, errno.EROFS, *STOPS_THE_RUN}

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


class Journal(Protocol):
    """Where a run writes its lines of the manifest. Its methods raise OSError."""

    path: str

    def append(self, line: bytes) -> None:
        """The line is written whole, or not at all."""

    def truncate(self, size: int) -> None:
        """Cut off the damaged end of what earlier runs have left in it."""

    def sync(self, *, with_files: bool = False) -> None:
        """Wait until it would survive a power cut. Any thread may call this."""

    def close(self) -> None: ...


class PendingFile(Protocol):
    """A large file that is whole or absent. Its methods raise OSError."""

    file: IO[bytes]

    def commit(self) -> None:
        """Give it its name, once it would survive a power cut."""

    def discard(self) -> None: ...


class Sink(Protocol):
    """It is small, and goes to a worker with each request."""

    @property
    def is_remote(self) -> bool:
        """Whether each use of it waits for a network."""

    def locate(self, path: str) -> str:
        """What to call that path in a message."""

    def shared_paths(self) -> tuple[str, ...]:
        """The files that another machine must see in order to write to it."""

    def write(
        self, place: Place, files: Sequence[NewFile], token: CancellationToken
    ) -> list[Written]:
        """Write a page's files. Each is whole or absent. Raises OSError.

        A foreign file is replaced only if it holds nothing that the new one does not. Otherwise
        this raises ForeignFile, and writes none of them.
        """

    def begin_file(self, path: str, run_id: str) -> PendingFile:
        """Raises OSError."""

    def open_file(self, path: str) -> IO[bytes]:
        """To read. Raises OSError."""

    def names_in(self, folder: str) -> Collection[str]:
        """None, if there is no such folder."""

    def expect(self, place: Place) -> None:
        """Its files will soon be asked about."""

    def forget_listings(self) -> None:
        """Stop those under way, and from now on answer for what this run has written too."""

    def size_of(self, path: str) -> int | None: ...

    def checksum_of(self, path: str) -> int | None: ...

    def is_blank(self, path: str) -> bool:
        """Whether it is empty or all zeros, as a power cut can leave a file."""

    def modified_at(self, path: str) -> float | None: ...

    def remove(self, path: str) -> None: ...

    def discard_partials(self, place: Place) -> None:
        """Remove what killed workers left. No worker may be writing there."""

    def discard_pending_files(self, run_id: str) -> None:
        """Remove what a killed run had begun."""

    def open_scratch_file(self) -> IO[bytes]:
        """A file with no name, on a disk that has room for output. Writing may raise OSError."""

    def lock(self, shard: Shard) -> contextlib.AbstractContextManager[Journal | None]:
        """Keep other runs of that part out, where there are locks. Raises FolderError.

        It gives the shared manifest, if this run may append to that.
        """

    def open_journal(self, name: str) -> Journal:
        """A new one, for a run that has its own. Raises OSError."""

    def known_by(self, journal: Journal) -> Sink:
        """Itself, with the file by which other machines can tell that they see it."""


def copy_pieces(pieces: Pieces, file: IO[bytes], so_far: Written | None = None) -> Written:
    size, checksum = so_far or (0, 0)
    for piece in pieces:
        size += file.write(piece)
        checksum = crc32(piece, checksum)
    return Written(size, checksum)


def written_as(data: bytes) -> Written:
    return Written(len(data), crc32(data))


def checksum_of(file: IO[bytes]) -> int:
    checksum = 0
    while piece := file.read(READ_SIZE):
        checksum = crc32(piece, checksum)
    return checksum


@contextlib.contextmanager
def as_render_errors(
    sink: Sink, path: str, where: tuple[str, int | None], overwrite: str
) -> Iterator[None]:
    """Around a write. `where` is its source and page, and `overwrite` that option's name."""
    try:
        yield
    except ForeignFile as file:
        raise RenderError(*where, f"no run has written {file}; {overwrite} replaces it") from None
    except OSError as error:
        is_fatal = error.errno in _FATAL or (sink.is_remote and isinstance(error, PermissionError))
        raise (OutputError if is_fatal else RenderError)(
            *where, f"cannot write to {sink.locate(path)}: {error.strerror}"
        ) from None

"""A prefix in object storage, as a sink. An object is whole or absent, and durable once written."""

import contextlib
import datetime
import errno
import io
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Sequence
from typing import IO, Any, NamedTuple

from fastexec import CancellationToken, Task
from fastexec.pdf import _urls
from fastexec.pdf._options.shards import Shard
from fastexec.pdf._storage.naming import Place
from fastexec.pdf._storage.sinks import (
    READ_SIZE,
    RUN_MANIFESTS,
    ForeignFile,
    Journal,
    NewFile,
    Written,
    checksum_of,
    copy_pieces,
)
from fastexec.pdf._storage.transfers import start_transfer
from fastexec.pdf.errors import FolderError, OutputError

_LISTINGS_KEPT = 4 * _urls.CONNECTIONS
_LARGEST_IN_MEMORY = 32 << 20
_SMALL_FILES = (".jsonl", ".png", ".jpg", ".webp", ".txt", ".json")  # read in one request
_JOURNAL_PART_SIZE = 1 << 20


class _Entry(NamedTuple):
    size: int | None
    """None for a folder."""
    modified: datetime.datetime | None


class _RemoteJournal:
    """Objects cannot be appended to, so the last of a run's parts is replaced until it is full."""

    def __init__(self, sink: RemoteSink, name: str) -> None:
        self.path = f"{RUN_MANIFESTS}/{name}"
        self._url = sink.locate(self.path)
        self._lines: list[bytes] = []  # of the last part
        self._part = self._sent = 0
        self._sending = threading.Lock()

    def append(self, line: bytes) -> None:
        self._lines.append(line)

    def truncate(self, size: int) -> None:
        raise io.UnsupportedOperation("a run's own journal has no earlier lines")

    def sync(self, *, with_files: bool = False) -> None:
        with self._sending:
            if (count := len(self._lines)) == self._sent:
                return
            url, data = f"{self._url}.{self._part}.jsonl", b"".join(self._lines[:count])
            _urls.request(url, lambda store: store.pipe_file(url, data))
            self._sent = count
            if len(data) >= _JOURNAL_PART_SIZE:
                self._part, self._sent, self._lines[:count] = self._part + 1, 0, []

    def close(self) -> None:
        """It holds nothing open."""


class _PendingFile:
    def __init__(self, url: str, file: IO[bytes]) -> None:
        self._url = url
        self.file = file

    def commit(self) -> None:
        with self.file:
            _upload(self.file, self._url)

    def discard(self) -> None:
        self.file.close()


class RemoteSink:
    """It answers from listings, each taken once. A run asks only about what it has not written."""

    is_remote = True

    def __init__(self, root: str) -> None:
        self.root = root
        self._listings: OrderedDict[str, Task[dict[str, _Entry]]] = OrderedDict()

    def __reduce__(self) -> tuple[object, ...]:
        return RemoteSink, (self.root,)

    def locate(self, path: str) -> str:
        return f"{self.root}/{path}" if path else self.root

    def shared_paths(self) -> tuple[str, ...]:
        return ()

    def write(
        self, place: Place, files: Sequence[NewFile], token: CancellationToken
    ) -> list[Written]:
        with contextlib.ExitStack() as stack:
            copies = [stack.enter_context(self.open_scratch_file()) for _ in files]
            pairs = list(zip(files, copies, strict=True))
            written = [copy_pieces(file.pieces, copy) for file, copy in pairs]
            for file, copy in pairs:
                if file.is_foreign and not self._is_same(file.path, copy):
                    raise ForeignFile(self.locate(file.path))
            token.throw_if_cancelled()
            for file, copy in pairs:
                _upload(copy, self.locate(file.path))
        return written

    def begin_file(self, path: str, run_id: str) -> _PendingFile:
        return _PendingFile(self.locate(path), self.open_scratch_file())

    def open_file(self, path: str) -> IO[bytes]:
        url = self.locate(path)
        if not path.endswith(_SMALL_FILES):
            return _urls.open_file(url)
        return io.BytesIO(_urls.request(url, lambda store: store.cat_file(url)))

    def names_in(self, folder: str) -> Collection[str]:
        return self._listing(folder).keys()

    def expect(self, place: Place) -> None:
        if not place.in_tar:
            self._start_listing(place.key(1).rpartition("/")[0])

    def size_of(self, path: str) -> int | None:
        folder, _, name = path.rpartition("/")
        return entry.size if (entry := self._listing(folder).get(name)) else None

    def checksum_of(self, path: str) -> int | None:
        with contextlib.suppress(FileNotFoundError), self.open_file(path) as file:
            return checksum_of(file)
        return None

    def is_blank(self, path: str) -> bool:
        return False

    def modified_at(self, path: str) -> float | None:
        folder, _, name = path.rpartition("/")
        if (entry := self._listing(folder).get(name)) is None:
            return None
        modified = entry.modified or self._ask(path, lambda store, url: store.modified(url))
        return modified.timestamp()

    def remove(self, path: str) -> None:
        folder, _, name = path.rpartition("/")
        self._listing(folder).pop(name, None)
        with contextlib.suppress(FileNotFoundError):
            self._ask(path, lambda store, url: store.rm_file(url))

    def discard_partials(self, place: Place) -> None:
        """An upload that breaks off leaves no object."""

    def discard_pending_files(self, run_id: str) -> None:
        """They had no name, and went with their process."""

    def open_scratch_file(self) -> IO[bytes]:
        return tempfile.SpooledTemporaryFile(_LARGEST_IN_MEMORY)

    def lock(self, shard: Shard) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def open_journal(self, name: str) -> Journal:
        return _RemoteJournal(self, name)

    def known_by(self, journal: Journal) -> RemoteSink:
        return self

    def forget_listings(self) -> None:
        while self._listings:
            self._listings.popitem()[1].cancel()

    def _ask[Result](self, path: str, send: Callable[[Any, str], Result]) -> Result:
        url = self.locate(path)
        return _urls.request(url, lambda store: send(store, url))

    def _is_same(self, path: str, new: IO[bytes]) -> bool:
        new.seek(0)
        with contextlib.suppress(FileNotFoundError), _urls.open_file(self.locate(path)) as old:
            while piece := old.read(READ_SIZE):
                if piece != new.read(len(piece)):
                    return False
        return True

    def _listing(self, folder: str) -> dict[str, _Entry]:
        task = self._start_listing(folder)
        return {} if task is None else task.result()

    def _start_listing(self, folder: str) -> Task[dict[str, _Entry]] | None:
        """None if its parent's listing shows that there is no such folder."""
        parent, _, name = folder.rpartition("/")
        if folder and f"{name}/" not in self._listing(parent):
            return None
        if folder not in self._listings:
            self._listings[folder] = start_transfer(self._list, folder)
            if len(self._listings) > _LISTINGS_KEPT:
                self._listings.popitem(last=False)
        self._listings.move_to_end(folder)
        return self._listings[folder]

    def _list(self, folder: str) -> dict[str, _Entry]:
        try:
            found = self._ask(folder, lambda store, url: store.ls(url, detail=True))
        except FileNotFoundError:
            return {}
        except OSError as error:
            if folder and error.errno == errno.EINVAL:  # a name that no object can have
                return {}
            error_class = OutputError if error.errno == errno.EHOSTDOWN else FolderError
            raise error_class(self.root, None, f"cannot list it: {error.strerror}") from None
        entries = {}
        for info in found:
            name = info["name"].rstrip("/").rpartition("/")[2]
            if info["type"] == "directory":
                entries[f"{name}/"] = _Entry(None, None)
            else:
                entries[name] = _Entry(info["size"], info.get("LastModified"))
        return entries


def _upload(file: IO[bytes], url: str) -> None:
    if file.seek(0, io.SEEK_END) <= _LARGEST_IN_MEMORY:
        file.seek(0)
        data = file.read()
        _urls.request(url, lambda store: store.pipe_file(url, data))
    else:  # fsspec uploads in parts only from a path
        file.flush()
        _urls.request(url, lambda store: store.put_file(f"/proc/self/fd/{file.fileno()}", url))

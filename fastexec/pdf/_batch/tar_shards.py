"""Pages as samples in WebDataset shards.

A shard's line in the manifest comes after its pages' records, and is synced before the shard gets
its name. So a shard that exists is known, and a record counts only if its shard exists.
"""

import contextlib
import itertools
import tarfile
from collections import deque
from collections.abc import Callable, Iterator

from fastexec import CancellationToken, Task
from fastexec.pdf._batch.manifest import Manifest
from fastexec.pdf._batch.replay import Entry
from fastexec.pdf._protocol import UnwrittenPage, WritePage
from fastexec.pdf._storage.naming import page_file_name
from fastexec.pdf._storage.sinks import Written, copy_pieces, written_as
from fastexec.pdf._storage.transfers import start_transfer
from fastexec.pdf.errors import OutputError
from fastexec.pdf.results import OutputFile, Record

_MOST_COMMITS = 2  # under way at once, since for object storage each waits on the local disk


class NewTar:
    def __init__(self, manifest: Manifest, path: str) -> None:
        self.path = path
        self.written = Written(0, 0)
        self._manifest = manifest
        with self._writing():
            self._pending = manifest.sink.begin_file(path, manifest.run_id)
        self.discard = self._pending.discard

    def add(self, name: str, data: bytes) -> None:
        header = tarfile.TarInfo(name)
        header.size = len(data)
        self._write(header.tobuf(), data, bytes(-len(data) % tarfile.BLOCKSIZE))

    def end(self, more: Entry) -> None:
        """Finish it, and enter it in the manifest."""
        self._write(bytes(2 * tarfile.BLOCKSIZE))
        _, path, size, checksum = OutputFile.of("tar", self.path, *self.written)
        self._manifest.add(
            {"type": "tar", "path": path, "bytes": size, "checksum": checksum, **more}
        )

    def commit(self) -> None:
        try:
            self._manifest.sync()
            with self._writing():
                self._pending.commit()
        finally:
            self.discard()

    def _write(self, *pieces: bytes) -> None:
        with self._writing():
            self.written = copy_pieces(pieces, self._pending.file, self.written)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            path = self._manifest.sink.locate(self.path)
            raise OutputError(path, None, f"cannot write to it: {error.strerror}") from None


class TarWriter:
    """Its methods raise OutputError."""

    def __init__(self, manifest: Manifest, size: int, give_up: CancellationToken) -> None:
        self._manifest = manifest
        self._size = size
        self._give_up = give_up
        self._numbers = itertools.count()
        self._tar: NewTar | None = None
        self._commits: deque[tuple[Task[None], NewTar]] = deque()
        self._agrees_with_manifest = True  # False, if an exception has come between the two

    def add(
        self, request: WritePage, page: UnwrittenPage, enter: Callable[[Record], Record]
    ) -> Record:
        """`enter` puts the page's record in the manifest."""
        if not self._agrees_with_manifest:
            raise OutputError(self._manifest.sink.locate(""), None, "a shard was cut off")
        contents = {kind: b"".join(pieces) for kind, pieces in page.contents.items()}
        if self._tar and self._tar.written.size + sum(map(len, contents.values())) > self._size:
            self.end_tar()
        self._agrees_with_manifest = False
        if self._tar is None:
            name = f"pages-{self._manifest.run_id}-{next(self._numbers):06}.tar"
            self._tar = NewTar(self._manifest, name)
        files = []
        for kind, data in contents.items():
            self._tar.add(path := request.to.place.path(page_file_name(request.page, kind)), data)
            files.append(OutputFile.of(kind, path, *written_as(data)))
        record = page.record.with_files(files, request.options.image.format)
        record = enter(record._replace(tar=self._tar.path))
        self._agrees_with_manifest = True
        return record

    def end_tar(self) -> None:
        """The next page begins another."""
        if self._tar is not None and self._agrees_with_manifest:
            self._agrees_with_manifest = False
            self._tar.end({})
            self._commits.append((start_transfer(self._tar.commit, token=self._give_up), self._tar))
            self._tar, self._agrees_with_manifest = None, True
        self._await_commits(leaving=_MOST_COMMITS)

    def close(self) -> None:
        """Keep every page that it has been given, if that can be done."""
        try:
            self.end_tar()
            self._await_commits(leaving=0)
        finally:
            if self._tar is not None:
                self._tar.discard()
            for commit, tar in self._commits:
                commit.cancel()
                commit.wait_for()
                tar.discard()

    def _await_commits(self, leaving: int) -> None:
        while len(self._commits) > leaving or (self._commits and self._commits[0][0].done()):
            self._commits[0][0].result()
            self._commits.popleft()

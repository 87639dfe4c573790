"""Collecting a document's pages, in whatever order they come, into one TIFF file."""

import contextlib
import pickle
import weakref
from collections.abc import Iterator
from typing import IO

from fastexec import CancellationToken
from fastexec.pdf._protocol import HeldPage
from fastexec.pdf._storage.naming import MULTIPAGE, MULTIPAGE_NAME, Place
from fastexec.pdf._storage.sinks import NewFile, Sink
from fastexec.pdf._tiff import lay_out
from fastexec.pdf.results import OutputFile, Record


class PageSpool:
    """The pages wait in a file that has no name, so a long document needs no more memory."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._file = sink.open_scratch_file()
        self._positions: dict[int | None, int] = {}
        self.close = weakref.finalize(self, _discard, self._file)

    def add(self, page: HeldPage) -> None:
        """Raises OSError."""
        self._positions[page.record.page] = self._file.tell()
        pickle.dump(page, self._file)

    def write(self, place: Place, is_foreign: bool, token: CancellationToken) -> Iterator[Record]:
        """Write the file, and then give each page's record. Raises what Sink.write() does."""
        path = place.path(MULTIPAGE_NAME)
        pieces = lay_out(page.tiff for page in self._in_order())
        [written] = self._sink.write(place, [NewFile(path, pieces, is_foreign)], token)
        file = OutputFile.of(MULTIPAGE, path, *written)
        return (
            record._replace(output=path, bytes=file.bytes, files=(file, *record.files))
            for record, _ in self._in_order()
        )

    def _in_order(self) -> Iterator[HeldPage]:
        for _, position in sorted(self._positions.items()):
            self._file.seek(position)
            yield pickle.load(self._file)


def _discard(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # closing flushes, which a full disk refuses
        file.close()

"""The manifest as a run writes it: one JSON object a line, and only ever appended to."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator

from fastexec.pdf._batch.replay import Entry, Replay, own_journal_name
from fastexec.pdf._options.shards import Shard
from fastexec.pdf._storage.sinks import Sink
from fastexec.pdf.errors import FolderError, OutputError


class Manifest:
    def __init__(self, sink: Sink, shard: Shard, add: Callable[[Entry], object]) -> None:
        """Lock that part of the output, and pass on each earlier entry. Raises FolderError."""
        self.run_id = os.urandom(8).hex()
        self._path = sink.locate("")
        with contextlib.ExitStack() as held, self._writing(FolderError):
            held.callback(sink.forget_listings)
            shared = held.enter_context(sink.lock(shard))
            replay = Replay(sink, add)
            self.sequence = replay.last_sequence + 1
            self._journal = shared or sink.open_journal(
                own_journal_name(self.sequence, self.run_id)
            )
            if shared is None:
                held.callback(self._journal.close)
            elif replay.whole_size is not None:
                shared.truncate(replay.whole_size)
            elif replay.lacks_last_newline:
                shared.append(b"\n")
            self._held = held.pop_all()
        self.sink = sink.known_by(self._journal)
        self._path = sink.locate(self._journal.path)

    def close(self) -> None:
        self._held.close()

    def append(self, line: str) -> None:
        try:
            self._journal.append(line.encode() + b"\n")
        except OSError as error:
            raise self._failure(OutputError, error) from None

    def add(self, entry: Entry) -> None:
        self.append(json.dumps(entry))

    def sync(self, *, with_files: bool = False) -> None:
        """Flush it to the disk, and perhaps every file written so far. Any thread may call this."""
        with self._writing(OutputError):
            self._journal.sync(with_files=with_files)

    def flush(self) -> None:
        """Let readers see every line, which in a folder they do already."""
        if self.sink.is_remote:
            self.sync()

    @contextlib.contextmanager
    def _writing(self, error_class: type[OutputError]) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._failure(error_class, error) from None

    def _failure(self, error_class: type[OutputError], error: OSError) -> OutputError:
        return error_class(self._path, None, f"cannot write to it: {error.strerror}")

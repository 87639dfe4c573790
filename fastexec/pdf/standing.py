"""How an output stands, over all its runs and parts."""

import json
from typing import NamedTuple

from fastexec.pdf._batch.replay import Replay
from fastexec.pdf._batch.tally import Tally
from fastexec.pdf._batch.verification import damaged_files
from fastexec.pdf._options.shards import Shard
from fastexec.pdf._storage.opening import sink_of
from fastexec.pdf._storage.sinks import Sink
from fastexec.pdf.errors import FolderError
from fastexec.pdf.options import Path
from fastexec.pdf.results import Record


class Status(NamedTuple):
    """How many pages are `done`, and how many of the opened documents' are `unfinished`.

    `failures` and `warnings` have the records that still stand. `unfinished_parts` says why each
    part of the job, as in "0/8", has not finished; a job that is not split is "0/1". After a
    verification, `damaged` says what is wrong with each bad file, by its path.
    """

    done: int
    unfinished: int
    failures: list[Record]
    warnings: list[Record]
    unfinished_parts: dict[str, str]
    damaged: dict[str, str]

    @property
    def failed(self) -> int:
        """How many pages and whole sources have failed."""
        return len(self.failures)

    @property
    def is_complete(self) -> bool:
        """Whether nothing is failed, unfinished or damaged. Warnings do not count."""
        return not (self.failures or self.unfinished or self.unfinished_parts or self.damaged)

    def to_json(self) -> str:
        """One object, in ASCII, whose records are as in the manifest."""
        records = {
            name: [json.loads(record.to_json()) for record in getattr(self, name)]
            for name in ("failures", "warnings")
        }
        return json.dumps({"done": self.done, "failed": self.failed, **self._asdict(), **records})


def status(output: Path, *, verify: bool = False) -> Status:
    """Read how the folder or URL `output` stands. It takes no lock, so a run may be under way.

    With `verify`, every file is also compared with its checksum.

    Raises:
        FolderError: It cannot be read, or has no manifest of ours.
    """
    sink = sink_of(output)
    try:
        return _status_of(sink, verify)
    finally:
        sink.forget_listings()


def _status_of(sink: Sink, verify: bool) -> Status:
    tally = Tally(sink)
    Replay(sink, tally.add, tally.add_quickly)
    if not tally.endings:
        raise FolderError(sink.locate("").rstrip("/"), None, "no run has written to it")
    parts = next(iter(tally.endings)).parts
    endings = {
        part: tally.endings.get(part, "not started")
        for part in (Shard(n, parts) for n in range(parts))
    }
    records = tally.standing_records()
    return Status(
        tally.count_done(),
        tally.count_unfinished(),
        [record for record in records if record.status == "failed"],
        [record for record in records if record.warnings],
        {
            str(part): end or "running, or killed"
            for part, end in endings.items()
            if end != "finished"
        },
        damaged_files(sink) if verify else {},
    )

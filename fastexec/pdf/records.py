"""What became of each page of a batch."""

import json
from typing import NamedTuple

from fastexec.pdf.errors import RenderError


class Record(NamedTuple):
    """One page, or a source that failed as a whole. What does not apply is None.

    `status` is "done", "failed", or "skipped" for a page that an earlier run finished.
    `output` is relative to the output folder, and holds `bytes` bytes. `error_type` names a
    RenderError class, and `error` gives the cause. The geometry is that of a Page.
    """

    source: str
    page: int | None
    status: str
    output: str | None = None
    bytes: int | None = None
    width: int | None = None
    height: int | None = None
    box: tuple[float, ...] | None = None
    rotation: int | None = None
    scale: float | None = None
    seconds: float | None = None
    warnings: tuple[str, ...] = ()
    error_type: str | None = None
    error: str | None = None
    source_size: int | None = None
    source_mtime_ns: int | None = None

    @classmethod
    def of(cls, error: RenderError) -> "Record":
        """The record of a failure."""
        kind = type(error).__name__
        return cls(error.source, error.page, "failed", error_type=kind, error=error.cause)

    def to_json(self) -> str:
        """Its line in the manifest, which is ASCII whatever the file's name."""
        return json.dumps({"type": "record", **self._asdict()})


class Report:
    """How many pages a batch `rendered` and `skipped`, and the records that need attention.

    `failures` has one for each failed page or source, and `warnings` each page that has any.
    """

    def __init__(self) -> None:
        self.rendered = 0
        self.skipped = 0
        self.failures: list[Record] = []
        self.warnings: list[Record] = []

    def add(self, record: Record) -> None:
        """Count a record in."""
        self.rendered += record.status == "done"
        self.skipped += record.status == "skipped"
        if record.status == "failed":
            self.failures.append(record)
        if record.warnings:
            self.warnings.append(record)

    def __repr__(self) -> str:
        failed = len(self.failures)
        return f"<Report: {self.rendered} rendered, {self.skipped} skipped, {failed} failed>"

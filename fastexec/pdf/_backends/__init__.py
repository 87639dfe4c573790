"""Backends: where requests run. That is this machine's worker processes, or a Dask cluster."""

import contextlib
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from fastexec import CancellationToken, Dispatch, ExecutorStats, Priority, Task
from fastexec.pdf._protocol import BatchRequest, Outcome, Request
from fastexec.pdf.options import Path

ROOM_INTERVAL = 0.01
"""Seconds after which a batch or stream tries again, if the queue was full."""


class ChunkPolicy(NamedTuple):
    """How a batch keeps a backend busy. A chunk is the requests that go in one task."""

    chunks: int
    """How many to have under way."""
    chunks_per_document: int
    """How many of those one document gets, for as long as there are other documents."""
    seconds: float
    """How long one should take."""
    least_seconds: float
    """And how short it may get, as the last pages are shared out."""
    openings: int
    """How many documents one may open just to count their pages."""


class Backend(Protocol):
    is_local: bool
    """Whether its workers are on this machine. Others download and upload for themselves."""

    def backlog(self) -> contextlib.AbstractContextManager[Callable[[float], None]]:
        """Gives a way to say how many seconds of work a batch has left."""

    def check_open(self) -> None:
        """Raises ExecutorShutdown."""

    def count_workers(self) -> int: ...

    def trace(self, path: Path) -> contextlib.AbstractContextManager[None]: ...

    def get_stats(self) -> ExecutorStats: ...

    def resize(self, workers: int) -> None: ...

    def chunk_policy(self) -> ChunkPolicy: ...

    def submit[Result](
        self,
        request: Request[Result],
        priority: Priority,
        token: CancellationToken | None,
        reply: Callable[[Task[Result]], object] | None = None,
        dispatch: Dispatch = Dispatch.WORKER,
    ) -> Task[Result]:
        """A task with the request's result, or its RenderError."""

    def submit_chunk(
        self,
        requests: Sequence[BatchRequest],
        priority: Priority,
        token: CancellationToken,
        reply: Callable[[Task[list[Outcome]]], object],
    ) -> Task[list[Outcome]]:
        """A task with the outcomes of the first few requests, or else one's RenderError."""

    def close(self, cancel_pending: bool) -> None: ...

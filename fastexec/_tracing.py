"""Chrome trace JSON, for Perfetto: an event for each task, and for each span within one."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping

from fastexec._core.engine import Scheduler, swap_trace, trace_here

type TraceEvent = tuple[str, str, float, float, Mapping[str, object]]
"""Its name, category, start, end and arguments."""

span_recorders: list[Callable[[TraceEvent], object]] = []
"""In a worker process whose executor is traced, the one that sends spans to the parent."""

_TRACED_ALREADY = "this executor is being traced already"
_PIECES_PER_WRITE = 256
_NO_SPAN = contextlib.nullcontext()


class Trace:
    """Events go straight to the file, so a long trace needs no memory."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        import json  # slow to import

        self._encode = json.JSONEncoder(separators=(",", ":")).encode
        self._file = open(path, "wb", buffering=0)  # noqa: SIM115 (a forked child must flush nothing)
        self._pending = ['{"displayTimeUnit":"ms","traceEvents":[']
        self._lock = threading.RLock()
        self._began = time.monotonic()
        self._process = os.getpid()
        self._tracks: dict[threading.Thread, int] = {}
        self._error: OSError | None = None
        self._write({"ph": "M", "name": "process_name", "args": {"name": "fastexec"}}, 0, "\n")

    def add(self, event: TraceEvent) -> None:
        """On the track of the thread that calls it."""
        name, category, start, end, arguments = event
        begins, ends = (round((each - self._began) * 1e9) for each in (start, end))
        begins = max(begins, 0)
        with self._lock:
            if (track := self._tracks.get(thread := threading.current_thread())) is None:
                track = self._tracks[thread] = len(self._tracks) + 1
                self._write(
                    {"ph": "M", "name": "thread_name", "args": {"name": thread.name}}, track
                )
            times = {"ts": begins / 1000, "dur": max(ends - begins, 0) / 1000}
            self._write(
                {"ph": "X", "name": name, "cat": category, **times, "args": arguments}, track
            )
            if len(self._pending) >= _PIECES_PER_WRITE:
                self._flush()

    def close(self) -> None:
        """Raises OSError if any of it could not be written."""
        if os.getpid() != self._process:  # a thread of the parent may have held the lock
            return
        with self._lock, self._file:
            self._pending.append("\n]}\n")
            self._flush()
        if self._error is not None:
            raise self._error

    def _write(self, event: dict[str, object], track: int, separator: str = ",\n") -> None:
        self._pending += separator, self._encode(event | {"pid": self._process, "tid": track})

    def _flush(self) -> None:
        data, self._pending = "".join(self._pending).encode(), []
        try:
            while data and not (self._file.closed or self._error):
                data = data[self._file.write(data) :]
        except OSError as error:
            self._error = error


@contextlib.contextmanager
def tracing(scheduler: Scheduler, path: str | os.PathLike[str]) -> Iterator[None]:
    if not swap_trace(scheduler, None, None):  # before the file is opened, as it may be that one's
        raise RuntimeError(_TRACED_ALREADY)
    with contextlib.closing(Trace(path)) as trace:
        if not swap_trace(scheduler, None, trace):
            raise RuntimeError(_TRACED_ALREADY)
        try:
            yield
        finally:
            swap_trace(scheduler, trace, None)


def span(name: str) -> contextlib.AbstractContextManager[None]:
    """In a task: show this block, by its `name`, in the executor's trace. Else it does nothing."""
    if span_recorders:
        return _span(name, span_recorders[0])
    return _NO_SPAN if (trace := trace_here()) is None else _span(name, trace.add)


@contextlib.contextmanager
def _span(name: str, record: Callable[[TraceEvent], object]) -> Iterator[None]:
    began = time.monotonic()
    try:
        yield
    finally:
        record((str(name), "span", began, time.monotonic(), {}))

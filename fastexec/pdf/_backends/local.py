"""Requests run on one ProcessExecutor, where a crash or a hang costs one page.

A batch's quick pages go several to a task, so that a worker does not wait for this process between
them. Each is a step of that task: the executor says at which one it failed, and cuts it short for
a more urgent page.
"""

import contextlib
import functools
import gc
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from typing import TYPE_CHECKING

import fastexec
from fastexec import (
    CancellationToken,
    CancellationTokenEx,
    CancelReason,
    Dispatch,
    OperationCancelled,
    Priority,
    Task,
)
from fastexec.pdf._backends import ChunkPolicy
from fastexec.pdf._protocol import BatchRequest, Outcome, Request
from fastexec.pdf._worker.startup import import_pikepdf_lazily
from fastexec.pdf.errors import PageTimeout, RenderCrash, RenderError
from fastexec.pdf.options import Path

if TYPE_CHECKING:
    from fastexec.pdf._worker.page_worker import PageWorker

_KILL_GRACE = 0.5  # for PDFium to notice a cancellation, before its process is killed
_CHUNKS_PER_WORKER = 2  # one being drawn, and one ready for when it ends
_CHUNK_SECONDS, _LEAST_CHUNK_SECONDS = 0.03, 0.004
_LONGEST_CHUNK = 0.05  # no page begins later than this, so each has at least its whole timeout
_LEAST_MEMORY_LIMIT, _GREATEST_MEMORY_LIMIT = 1 << 30, 4 << 30
_MAX_SPARE_WORKERS = 256  # for replies that themselves wait for pages


def default_memory_limit(workers: int) -> int:
    share = fastexec.usable_memory() // workers
    return min(max(share, _LEAST_MEMORY_LIMIT), _GREATEST_MEMORY_LIMIT)


class LocalBackend:
    is_local = True
    _is_closed = False

    def __init__(
        self,
        workers: int | None,
        memory_limit: int | None,
        idle_timeout: float | None,
        fork_first: bool = False,
        queue_capacity: int | None = None,
    ) -> None:
        self._workers = workers or fastexec.usable_cpu_count()
        self._executor = fastexec.ProcessExecutor(
            self._workers,
            queue_capacity,
            initializer=_page_worker,
            memory_limit=memory_limit or default_memory_limit(self._workers),
            kill_grace=_KILL_GRACE,
            kill_on_cancel=True,
            fork_first=fork_first,
            idle_timeout=idle_timeout,
            max_spare_workers=_MAX_SPARE_WORKERS,
            name="fastexec-render",
        )
        if fork_first:  # now, before the program has threads or has the manifest open
            self._executor.start(1)

    def backlog(self) -> contextlib.AbstractContextManager[Callable[[float], None]]:
        return contextlib.nullcontext(lambda seconds: None)

    def check_open(self) -> None:
        if self._is_closed:
            raise fastexec.ExecutorShutdown("the renderer has been closed")

    def count_workers(self) -> int:
        return self._workers

    def trace(self, path: Path) -> contextlib.AbstractContextManager[None]:
        return self._executor.trace(path)

    def get_stats(self) -> fastexec.ExecutorStats:
        return self._executor.get_stats()

    def resize(self, workers: int) -> None:
        self._executor.resize(workers)
        self._workers = workers

    def chunk_policy(self) -> ChunkPolicy:
        chunks = _CHUNKS_PER_WORKER * self._workers
        return ChunkPolicy(chunks, _CHUNKS_PER_WORKER, _CHUNK_SECONDS, _LEAST_CHUNK_SECONDS, 1)

    def submit[Result](
        self,
        request: Request[Result],
        priority: Priority,
        token: CancellationToken | None,
        reply: Callable[[Task[Result]], object] | None = None,
        dispatch: Dispatch = Dispatch.WORKER,
    ) -> Task[Result]:
        return self._submit(_perform, [request], priority, token, reply, dispatch)

    def submit_chunk(
        self,
        requests: Sequence[BatchRequest],
        priority: Priority,
        token: CancellationToken,
        reply: Callable[[Task[list[Outcome]]], object],
    ) -> Task[list[Outcome]]:
        return self._submit(_perform_chunk, requests, priority, token, reply, Dispatch.WORKER)

    def close(self, cancel_pending: bool) -> None:
        self._is_closed = True
        self._executor.shutdown(cancel_pending)

    def _submit[Result](
        self,
        body: Callable[..., Result],
        requests: Sequence[Request[object]],
        priority: Priority,
        token: CancellationToken | None,
        reply: Callable[[Task[Result]], object] | None,
        dispatch: Dispatch,
    ) -> Task[Result]:
        timeout = requests[0].options.document.timeout
        return self._executor.submit(
            body,
            reply,
            priority,
            dispatch,
            args=requests,
            token=token,
            name=requests[0].source.name.rpartition("/")[2],
            timeout=timeout and timeout + _LONGEST_CHUNK * (len(requests) > 1),
            affinity=requests[0].source.key,  # opening a document and its fonts is worth saving
            translate_error=functools.partial(_as_render_error, requests, token),
        )


def _as_render_error(
    requests: Sequence[Request[object]], token: CancellationToken | None, error: BaseException
) -> BaseException:
    """An error that names the request's source and page, unless neither is to blame."""
    request = requests[getattr(error, "step", 0)]
    where = request.source.name, request.page
    if isinstance(error, RenderError):
        return type(error)(*where, error.cause)
    if isinstance(error, OperationCancelled):
        if error.reason is not CancelReason.TIMEOUT or (token is not None and token.is_cancelled):
            return error
        doing = "opening" if request.page is None else "rendering"
        return PageTimeout(
            *where, f"{doing} timed out after {request.options.document.timeout:g} s"
        )
    if isinstance(error, fastexec.WorkerCrashed):
        advice = f"; {request.options.name_of('memory_limit')} raises it" * error.over_memory_limit
        return RenderCrash(*where, f"crashed: {error}{advice}")
    if isinstance(error, BrokenExecutor) or not isinstance(error, Exception):
        return error
    if isinstance(error, MemoryError):
        return RenderError(*where, "there is not enough memory for it")
    return RenderError(*where, f"{type(error).__name__}: {error}")


# In the worker processes. The parent can name these without loading PDFium.


@functools.cache
def _page_worker() -> PageWorker:
    """As an initializer, this keeps loading out of the first page's time."""
    gc.disable()  # nothing that is loaded will be garbage, now or at exit
    import_pikepdf_lazily()
    from fastexec.pdf._worker.page_worker import PageWorker

    gc.freeze()
    gc.enable()
    return PageWorker()


def _perform[Result](token: CancellationTokenEx, request: Request[Result]) -> Result:
    return _page_worker().perform(token, request)


def _perform_chunk(token: CancellationTokenEx, *requests: Request[Outcome]) -> list[Outcome]:
    outcomes: list[Outcome] = []
    last_start = time.monotonic() + _LONGEST_CHUNK
    for request in requests:
        if outcomes and not (time.monotonic() < last_start and fastexec.next_step()):
            break
        outcomes.append(_perform(token, request))
    return outcomes

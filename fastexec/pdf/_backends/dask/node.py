"""On a Dask worker: a warm local backend, and the task that hands it a chunk's requests."""

import asyncio
import contextlib
import threading
import time
from typing import Any, cast

from distributed import Worker, WorkerPlugin, get_worker
from distributed.utils import sync

from fastexec import CancellationToken, CancellationTokenSourceEx, OperationCancelled, Task
from fastexec.pdf._backends.dask.payload import (
    Chunk,
    DocumentNotKept,
    KeptDocuments,
    Payload,
    UnseenFile,
    installed_version,
    version_complaint,
)
from fastexec.pdf._backends.local import LocalBackend
from fastexec.pdf._protocol import UnwrittenPage, WritePage
from fastexec.pdf._storage.sources import read_prefix
from fastexec.pdf._storage.transfers import start_transfer
from fastexec.pdf._writing import write_page
from fastexec.pdf.errors import ClusterError, OutputError, PageTimeout, RenderCrash, RenderError

KEY_PREFIX = "fastexec-render"

_IDLE_TIMEOUT = 300.0
_installing = threading.Lock()


class RendererPlugin(WorkerPlugin):
    """PDFium runs in its worker processes, so no PDF can take the Dask worker down."""

    name = "fastexec"

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self.documents = KeptDocuments()
        # Task threads and the event loop share these, each through one operation at a time.
        self._backends: dict[int | None, LocalBackend] = {}  # by memory limit
        self._stops: dict[object, CancellationTokenSourceEx] = {}  # by task key

    def run(self, key: object, chunk: Chunk, address: str) -> list[object] | UnseenFile:
        for path, prefix in chunk.prefixes.items():
            if read_prefix(path) != prefix:
                return UnseenFile(address, path)
        limit = chunk.memory_limit
        if limit not in self._backends:
            self._backends.setdefault(limit, LocalBackend(self._threads, limit, _IDLE_TIMEOUT))
        try:
            return _perform(chunk, self._backends[limit], self._stop_of(key).token)
        finally:
            self._stops.pop(key, None)

    def transition(self, key: Any, start: str, finish: str, **kwargs: Any) -> None:
        # Dask lets a running task go on when its client has cancelled it, or has died.
        if str(key).startswith(KEY_PREFIX) and (start, finish) == ("executing", "released"):
            self._stop_of(key).cancel()
        elif finish == "forgotten":
            self._stops.pop(key, None)

    async def teardown(self, worker: Worker) -> None:
        for backend in list(self._backends.values()):
            await asyncio.to_thread(backend.close, cancel_pending=True)

    def _stop_of(self, key: object) -> CancellationTokenSourceEx:
        return self._stops.setdefault(key, CancellationTokenSourceEx())


def _perform(chunk: Chunk, backend: LocalBackend, token: CancellationToken) -> list[object]:
    """Each request's result or RenderError, until one that the client must decide about."""
    outcomes: list[object] = []
    give_up = time.monotonic() + chunk.time_limit
    for request in chunk.requests:
        try:
            outcome = backend.submit(request, chunk.priority, token).result()
        except RenderError as error:
            outcome = error.with_traceback(None)
        except OperationCancelled:
            break
        is_for_upload = isinstance(request, WritePage) and not request.to.place.in_tar
        if is_for_upload and isinstance(outcome, UnwrittenPage):  # while the next is drawn
            outcome = start_transfer(write_page, cast(WritePage, request), outcome, token=token)
        outcomes.append(outcome)
        if (
            isinstance(outcome, PageTimeout | RenderCrash | OutputError)
            or time.monotonic() > give_up
        ):
            break
    with contextlib.suppress(OperationCancelled):
        return list(map(_after_upload, outcomes))
    return []


def _after_upload(outcome: object) -> object:
    try:
        return outcome.result() if isinstance(outcome, Task) else outcome
    except RenderError as error:
        return error.with_traceback(None)


def run_chunk(payload: Payload) -> list[object] | UnseenFile | DocumentNotKept:
    """The Dask task. Running it twice does no harm: each page is written whole, and the same."""
    worker = get_worker()
    if payload.version != installed_version():
        raise ClusterError(version_complaint(worker.address, installed_version(), payload.version))
    plugin = _plugin_of(worker)
    try:
        chunk = payload.open(plugin.documents)
    except DocumentNotKept:
        return DocumentNotKept()
    return plugin.run(worker.get_current_task(), chunk, worker.address)


def _plugin_of(worker: Worker) -> RendererPlugin:
    # Registered with the scheduler, it would outlive the job, and keep any worker that has
    # another fastexec, or none, from starting.
    with _installing:
        if RendererPlugin.name not in worker.plugins:
            sync(worker.loop, worker.plugin_add, RendererPlugin(worker.state.nthreads))
    plugin = worker.plugins[RendererPlugin.name]
    assert isinstance(plugin, RendererPlugin)
    return plugin

"""On a Dask worker: a warm local workshop, and the task that hands errands to it."""

import asyncio
import threading
from typing import Any

from distributed import Worker, WorkerPlugin, get_worker
from distributed.utils import sync

from fastexec import CancellationTokenSourceEx
from fastexec.pdf.cluster.parcel import (
    Parcel,
    Unseen,
    glimpse,
    installed_version,
    version_complaint,
)
from fastexec.pdf.errors import ClusterError
from fastexec.pdf.workshop import LocalWorkshop

KEY_PREFIX = "fastexec-render"

_IDLE_TIMEOUT = 300.0
_installing = threading.Lock()


class RendererPlugin(WorkerPlugin):
    """PDFium runs in its worker processes, so no PDF can take the Dask worker down."""

    name = "fastexec"

    def __init__(self, threads: int) -> None:
        self._threads = threads
        # Task threads and the event loop share these, each through one operation at a time.
        self._workshops: dict[int | None, LocalWorkshop] = {}  # by memory limit
        self._stops: dict[object, CancellationTokenSourceEx] = {}  # by task key

    def run(self, key: object, parcel: Parcel, address: str) -> list[Any] | Unseen:
        errand, memory_limit, landmarks = parcel.open()
        for path, start in landmarks.items():
            if glimpse(path) != start:
                return Unseen(address, path)
        workshop = self._workshops.get(memory_limit) or self._workshops.setdefault(
            memory_limit, LocalWorkshop(self._threads, memory_limit, _IDLE_TIMEOUT)
        )
        outcomes: list[Any] = []
        try:
            workshop.run(self._stop_of(key).token, errand, outcomes.append)
        finally:
            self._stops.pop(key, None)
        return outcomes

    def transition(self, key: Any, start: str, finish: str, **kwargs: Any) -> None:
        # Dask lets a running task go on when its client has cancelled it, or has died.
        if str(key).startswith(KEY_PREFIX) and (start, finish) == ("executing", "released"):
            self._stop_of(key).cancel()
        elif finish == "forgotten":
            self._stops.pop(key, None)

    async def teardown(self, worker: Worker) -> None:
        for workshop in list(self._workshops.values()):
            await asyncio.to_thread(workshop.close)

    def _stop_of(self, key: object) -> CancellationTokenSourceEx:
        return self._stops.setdefault(key, CancellationTokenSourceEx())


def run_errand(parcel: Parcel) -> list[Any] | Unseen:
    """The Dask task. Running it twice does no harm: each page is written whole, and the same."""
    worker = get_worker()
    if parcel.version != installed_version():
        raise ClusterError(version_complaint(worker.address, installed_version(), parcel.version))
    return _plugin_of(worker).run(worker.get_current_task(), parcel, worker.address)


def _plugin_of(worker: Worker) -> RendererPlugin:
    # Registered with the scheduler, it would outlive the job, and keep any worker that has
    # another fastexec, or none, from starting.
    with _installing:
        if RendererPlugin.name not in worker.plugins:
            sync(worker.loop, worker.plugin_add, RendererPlugin(worker.state.nthreads))
    plugin = worker.plugins[RendererPlugin.name]
    assert isinstance(plugin, RendererPlugin)
    return plugin

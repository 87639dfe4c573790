"""Flushing a run's files to the disk now and then, and saying so in the manifest."""

import time

import fastexec
from fastexec import Task
from fastexec.pdf._batch.manifest import Manifest

_INTERVAL = 10.0
_REMOTE_INTERVAL = 1.0  # there, a kill loses the lines since the last one
_LARGEST_SHARE = 0.02  # of the run's time that the disk spends on our syncs


class Checkpoints:
    """A checkpoint vouches for the pages that were recorded before its sync began."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._syncer = fastexec.Executor(1, idle_timeout=0, name="fastexec-sync")
        self._syncing: Task[int] | None = None
        self._interval = _REMOTE_INTERVAL if manifest.sink.is_remote else _INTERVAL
        self._due = time.monotonic() + self._interval
        self._pages = self._synced_pages = 0

    def count_page(self) -> None:
        self._pages += 1

    def advance(self) -> None:
        """Note a sync that has ended, or start one that is due. It never waits."""
        if self._syncing is not None and self._syncing.done():
            syncing, self._syncing = self._syncing, None
            self._write(syncing.result())
        elif (
            not self._syncing and self._pages > self._synced_pages and time.monotonic() > self._due
        ):
            self._syncing = self._syncer.try_submit(self._sync, args=(self._pages,))

    def finish(self) -> None:
        """Vouch for every page."""
        if self._pages > self._synced_pages:
            self._manifest.sync(with_files=True)
            self._write(self._pages)

    def close(self) -> None:
        self._syncer.shutdown(cancel_pending=True, wait=False)

    def _sync(self, token: object, pages: int) -> int:
        began = time.monotonic()
        self._manifest.sync(with_files=True)
        self._due = began + max(self._interval, (time.monotonic() - began) / _LARGEST_SHARE)
        return pages

    def _write(self, pages: int) -> None:
        self._synced_pages = pages
        self._manifest.add({"type": "checkpoint", "time": time.time(), "done": pages})

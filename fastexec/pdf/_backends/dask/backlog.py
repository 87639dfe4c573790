"""Showing a scheduler the work that a batch has yet to send, so that an adaptive cluster grows.

Dask sizes a cluster by the tasks that it has, and a batch sends only enough to keep today's workers
busy. So it also holds placeholders: tasks that need a resource which no worker has. They never
run, and each counts as half a second of work.
"""

import time
import uuid
from collections.abc import Callable
from typing import Any

_SECONDS_EACH = 0.5
_MOST_PER_THREAD = 40  # Dask aims for five seconds a thread, so a cluster can grow fourfold at once
_INTERVAL = 1.0


class Backlog:
    def __init__(self, client: Any, count_threads: Callable[[], int]) -> None:
        self._client = client
        self._count_threads = count_threads
        self._placeholders: list[Any] = []
        self._due = time.monotonic() + _INTERVAL

    def note(self, seconds: float) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _INTERVAL
        self._keep(
            wanted := min(int(seconds / _SECONDS_EACH), _MOST_PER_THREAD * self._count_threads())
        )
        keys = [
            f"fastexec-backlog-{uuid.uuid4().hex}" for _ in range(wanted - len(self._placeholders))
        ]
        if keys:
            self._placeholders += self._client.map(
                len, [()] * len(keys), key=keys, resources={"fastexec-backlog": 1}
            )

    def close(self) -> None:
        self._keep(0)

    def _keep(self, count: int) -> None:
        while len(self._placeholders) > max(count, 0):
            self._placeholders.pop().release()

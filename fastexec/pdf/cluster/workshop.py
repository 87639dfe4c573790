"""On the client: each errand becomes one Dask task."""

import importlib.metadata
import time
import uuid
from collections.abc import Callable
from typing import Any

from distributed import Client

import fastexec
from fastexec import CancellationTokenEx, Priority
from fastexec.pdf.cluster.node import KEY_PREFIX, run_errand
from fastexec.pdf.cluster.parcel import (
    Parcel,
    Unseen,
    glimpse,
    installed_version,
    version_complaint,
)
from fastexec.pdf.errors import ClusterError
from fastexec.pdf.steps import Errand, Pace

_ERRAND_SECONDS = 0.5
_LEAST_ERRAND_SECONDS = 0.1  # Dask's own cost for a task is a few milliseconds
_ERRANDS_PER_THREAD = 2  # one runs while the next travels
_OPENINGS_PER_ERRAND = 64

_ANSWER_TIMEOUT = 5.0
_CENSUS_INTERVAL = 1.0
_PATIENCE_WITHOUT_WORKERS = 60.0


class ClusterWorkshop:
    def __init__(
        self, client: Client | None, address: str | None, memory_limit: int | None
    ) -> None:
        if client is not None and (not isinstance(client, Client) or client.asynchronous):
            raise TypeError("client must be a distributed.Client that is not asynchronous")
        self._owns_client = client is None
        self._client: Any = client or _connect(address)
        self._memory_limit = memory_limit
        self._census = (0.0, 0)  # when the cluster's threads were counted, and how many they were
        try:
            self._address = self._client.scheduler.address if self._client.scheduler else address
            self._check_versions()
        except BaseException:
            self.close()
            raise

    def pace(self) -> Pace:
        errands = _ERRANDS_PER_THREAD * max(self._count_threads(), 1)
        return Pace(errands, _ERRAND_SECONDS, _LEAST_ERRAND_SECONDS, _OPENINGS_PER_ERRAND)

    def run(
        self, token: CancellationTokenEx, errand: Errand, deliver: Callable[[Any], object]
    ) -> None:
        parcel = Parcel(errand, self._memory_limit)
        answer = self._ask(token, parcel, errand.priority)
        if not isinstance(answer, Unseen):
            for outcome in answer:
                deliver(outcome)
        elif glimpse(answer.path) == parcel.open().landmarks[answer.path]:  # else it has changed
            raise ClusterError(
                f"the Dask worker {answer.node} cannot see {answer.path}; inputs and output must "
                "be on a filesystem that every node mounts at the same path"
            )

    def close(self) -> None:
        if self._owns_client:
            self._client.close()

    def _ask(self, token: CancellationTokenEx, parcel: Parcel, priority: Priority) -> Any:
        self._check_connection()
        future = self._client.submit(
            run_errand,
            parcel,
            key=f"{KEY_PREFIX}-{uuid.uuid4().hex}",
            pure=False,
            priority=priority - Priority.NORMAL,
            fifo_timeout="0 ms",
        )
        try:
            self._wait(future, token)
            return [] if token.is_cancelled and not future.done() else future.result()
        except ClusterError:
            raise
        except Exception as error:
            self._check_connection()
            raise ClusterError(f"a Dask task failed: {type(error).__name__}: {error}") from error
        finally:
            future.release()  # if it is still running, the node's plugin hears of this

    def _wait(self, future: Any, token: CancellationTokenEx) -> None:
        woken = fastexec.Event()
        future.add_done_callback(lambda future: woken.set())
        staffed_at = time.monotonic()
        with token.register(lambda token: woken.set()):
            while not woken.wait(_CENSUS_INTERVAL):
                if self._count_threads():
                    staffed_at = time.monotonic()
                elif time.monotonic() > staffed_at + _PATIENCE_WITHOUT_WORKERS:
                    raise ClusterError(
                        f"{self._address} has had no workers for {_PATIENCE_WITHOUT_WORKERS:g} s"
                    )

    def _count_threads(self) -> int:
        counted_at, threads = self._census
        if time.monotonic() > counted_at + _CENSUS_INTERVAL:
            self._census = time.monotonic(), threads  # so that other threads do not ask too
            threads = sum(self._call(lambda: self._client.scheduler.ncores()).values())
            self._census = time.monotonic(), threads
        return threads

    def _check_versions(self) -> None:
        version, ours = importlib.metadata.version, installed_version()
        theirs = self._call(lambda: self._client.run(version, "fastexec", on_error="return"))
        try:
            theirs[self._address] = self._client.run_on_scheduler(version, "fastexec")
        except ImportError as error:
            theirs[self._address] = error
        for node, found in theirs.items():
            if found != ours and not isinstance(found, OSError):  # which is a worker that has left
                raise ClusterError(version_complaint(node, found, ours))

    def _call(self, request: Callable[[], Any]) -> Any:
        """Make a request on the client's event loop. By default Dask would wait far longer."""
        self._check_connection()
        try:
            return self._client.sync(request, callback_timeout=_ANSWER_TIMEOUT * 2)
        except OSError as error:
            raise ClusterError(f"the Dask scheduler {self._address} does not answer") from error

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise ClusterError(f"the connection to the Dask scheduler {self._address} is lost")


def _connect(address: str | None) -> Client:
    try:
        return Client(address, timeout=_ANSWER_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(f"cannot reach a Dask scheduler at {address}: {error}") from None

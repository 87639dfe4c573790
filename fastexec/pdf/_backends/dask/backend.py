"""On the client: each chunk becomes one Dask task, which a thread here waits for."""

import contextlib
import importlib.metadata
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from distributed import Client

import fastexec
from fastexec import CancellationToken, CancellationTokenEx, Dispatch, Priority, Task
from fastexec.pdf._backends import ChunkPolicy
from fastexec.pdf._backends.dask.backlog import Backlog
from fastexec.pdf._backends.dask.node import KEY_PREFIX, run_chunk
from fastexec.pdf._backends.dask.payload import (
    Chunk,
    DocumentNotKept,
    Payload,
    UnseenFile,
    installed_version,
    version_complaint,
)
from fastexec.pdf._notices import notify
from fastexec.pdf._protocol import BatchRequest, Outcome, Request
from fastexec.pdf._storage.sources import read_prefix
from fastexec.pdf.errors import ClusterError, RenderError
from fastexec.pdf.options import Path

_CHUNK_SECONDS = 0.5
_LEAST_CHUNK_SECONDS = 0.1  # Dask's own cost for a task is a few milliseconds
_LONGEST_CHUNK_SECONDS = 1.0  # and so the longest that an urgent page waits for one
_CHUNKS_PER_THREAD = 2  # one runs while the next travels
_OPENINGS_PER_CHUNK = 64
_DOCUMENTS_REMEMBERED = 1024

_ANSWER_TIMEOUT = 5.0
_WORKER_ANSWER_TIMEOUT = 2.0
_CENSUS_INTERVAL = 1.0
_NOTICE_INTERVAL = 60.0
_PATIENCE_WITHOUT_WORKERS = 60.0


class DaskBackend:
    is_local = False
    _is_closed = False

    def __init__(
        self,
        client: Client | None,
        address: str | None,
        memory_limit: int | None,
        idle_timeout: float | None,
        queue_capacity: int | None,
    ) -> None:
        if client is not None and (not isinstance(client, Client) or client.asynchronous):
            raise TypeError("client must be a distributed.Client that is not asynchronous")
        self._waiters = fastexec.Executor(
            _CHUNKS_PER_THREAD,
            queue_capacity,
            idle_timeout=idle_timeout,
            name="fastexec-dask",
            continue_on=fastexec.default_executor(),
        )
        self._owns_client = client is None
        self._client: Any = client or _connect(address)
        self._memory_limit = memory_limit
        self._census = (0.0, 0)  # when the cluster's threads were counted, and how many they were
        self._next_notice = 0.0
        self._sent_documents: deque[bytes] = deque(maxlen=_DOCUMENTS_REMEMBERED)  # their digests
        try:
            self._address = self._client.scheduler.address if self._client.scheduler else address
            self._check_versions()
        except BaseException:
            self.close(cancel_pending=True)
            raise

    @contextlib.contextmanager
    def backlog(self) -> Iterator[Callable[[float], None]]:
        with contextlib.closing(Backlog(self._client, self.count_workers)) as backlog:
            yield backlog.note

    def check_open(self) -> None:
        if self._is_closed:
            raise fastexec.ExecutorShutdown("the renderer has been closed")

    def count_workers(self) -> int:
        return max(self._count_threads(), 1)

    def trace(self, path: Path) -> contextlib.AbstractContextManager[None]:
        return self._waiters.trace(path)

    def get_stats(self) -> fastexec.ExecutorStats:
        return self._waiters.get_stats()

    def resize(self, workers: int) -> None:
        raise ValueError("a renderer on a cluster has that cluster's workers: scale it with Dask")

    def chunk_policy(self) -> ChunkPolicy:
        chunks = _CHUNKS_PER_THREAD * self.count_workers()
        return ChunkPolicy(chunks, 1, _CHUNK_SECONDS, _LEAST_CHUNK_SECONDS, _OPENINGS_PER_CHUNK)

    def submit[Result](
        self,
        request: Request[Result],
        priority: Priority,
        token: CancellationToken | None,
        reply: Callable[[Task[Result]], object] | None = None,
        dispatch: Dispatch = Dispatch.WORKER,
    ) -> Task[Result]:
        self._count_threads()
        return self._waiters.submit(
            self._run_request, reply, priority, dispatch, args=(request, priority), token=token
        )

    def submit_chunk(
        self,
        requests: Sequence[BatchRequest],
        priority: Priority,
        token: CancellationToken,
        reply: Callable[[Task[list[Outcome]]], object],
    ) -> Task[list[Outcome]]:
        return self._waiters.submit(
            self._run_chunk,
            reply,
            priority,
            args=(requests, priority),
            token=token,
            name=requests[0].source.name.rpartition("/")[2],
        )

    def close(self, cancel_pending: bool) -> None:
        self._is_closed = True
        self._waiters.shutdown(cancel_pending)
        if self._owns_client:
            self._client.close()

    def _run_request(
        self, token: CancellationTokenEx, request: Request[object], priority: Priority
    ) -> Any:
        while not (outcomes := self._run_chunk(token, [request], priority)):
            token.throw_if_cancelled()
        if isinstance(outcomes[0], RenderError):
            raise outcomes.pop()
        return outcomes[0]

    def _run_chunk(
        self, token: CancellationTokenEx, requests: Sequence[Request[object]], priority: Priority
    ) -> list[Any]:
        chunk = Chunk.of(requests, priority, _LONGEST_CHUNK_SECONDS, self._memory_limit)
        payload = Payload(chunk, sent_before := set(self._sent_documents.copy()))
        self._sent_documents += payload.large_documents - sent_before
        if isinstance(answer := self._ask(token, payload, priority), DocumentNotKept):
            answer = self._ask(token, Payload(chunk, ()), priority)
        if not isinstance(answer, UnseenFile):
            return list(answer)
        if read_prefix(answer.path) != chunk.prefixes[answer.path]:  # it has changed meanwhile
            return []
        raise ClusterError(
            f"the Dask worker {answer.node} cannot see {answer.path}; inputs and output must "
            "be URLs, or on a filesystem that every node mounts at the same path"
        )

    def _ask(self, token: CancellationTokenEx, payload: Payload, priority: Priority) -> Any:
        self._check_connection()
        future = self._client.submit(
            run_chunk,
            payload,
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
        had_workers_at = time.monotonic() if self._census[1] else None
        with token.register(lambda token: woken.set()):
            while not woken.wait(_CENSUS_INTERVAL):
                if self._count_threads():
                    had_workers_at = time.monotonic()
                elif had_workers_at is None:  # a batch system may take hours to start one
                    self._give_notice()
                elif time.monotonic() > had_workers_at + _PATIENCE_WITHOUT_WORKERS:
                    raise ClusterError(
                        f"{self._address} has had no workers for {_PATIENCE_WITHOUT_WORKERS:g} s"
                    )

    def _give_notice(self) -> None:
        if time.monotonic() > self._next_notice:
            self._next_notice = time.monotonic() + _NOTICE_INTERVAL
            notify.get()(f"waiting for {self._address} to get a worker")

    def _count_threads(self) -> int:
        counted_at, threads = self._census
        if time.monotonic() > counted_at + _CENSUS_INTERVAL:
            self._census = time.monotonic(), threads  # so that other threads do not ask too
            threads = sum(self._call(lambda: self._client.scheduler.ncores()).values())
            self._census = time.monotonic(), threads
            self._waiters.resize(_CHUNKS_PER_THREAD * max(threads, 1))
        return threads

    def _check_versions(self) -> None:
        version, ours = importlib.metadata.version, installed_version()
        theirs = {}
        self._count_threads()  # if anything is silent after this, it is not the scheduler
        with contextlib.suppress(TimeoutError):  # a busy worker checks when it gets a chunk
            theirs = self._client.sync(
                lambda: self._client.run(version, "fastexec", on_error="return"),
                callback_timeout=_WORKER_ANSWER_TIMEOUT,
            )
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

"""IO: reads and writes as tasks, and a callback that is triggered by each completion."""

import functools
import os
import stat
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from fastexec._core.engine import (
    CancellationTokenEx,
    Promise,
    ReentrancyGuard,
    Task,
    checked_count,
    current_token,
    finish_announcing,
    is_exiting,
)
from fastexec._core.values import Priority
from fastexec._reactor.descriptors import Descriptor, descriptor_of
from fastexec._reactor.member import Parent, Trigger
from fastexec._reactor.transfers import (
    StreamQueue,
    StreamRead,
    StreamWrite,
    read_file,
    write_file,
)
from fastexec._reactor.waitables import HasFileno, subscribe_to_future

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

IOCallback = Callable[[CancellationTokenEx, Task[Any]], object]


class _Open(NamedTuple):
    descriptor: Descriptor
    reads: StreamQueue
    writes: StreamQueue


def _no_callback(token: CancellationTokenEx, task: Task[Any]) -> None:
    pass


class IO(Trigger):
    """Reads and writes on a socket, pipe or regular file that hold no worker while they wait.

    It comes from io(), on an executor or group. An operation that a task starts is cancelled
    with that task. `callback(token, task)` runs after each one. Closing cancels reads that still
    wait on a stream and finishes the rest. The file itself stays open, for the caller to close.
    """

    def __init__(
        self,
        parent: Parent,
        file: int | HasFileno,
        callback: IOCallback | None,
        priority: Priority | None,
    ) -> None:
        super().__init__(parent, _no_callback if callback is None else callback, priority)
        if hasattr(file, "do_handshake"):
            raise TypeError("io() would bypass a TLS socket's encryption")
        if callback is not None and parent.scheduler.in_processes:
            raise TypeError("an I/O callback gets a task, which cannot go to a worker process")
        self._file = file
        descriptor = Descriptor(descriptor_of(file))
        mode = os.fstat(descriptor.number).st_mode
        self._is_stream = not (stat.S_ISREG(mode) or stat.S_ISBLK(mode))
        self._open: _Open | None = _Open(
            descriptor, StreamQueue(descriptor, writes=False), StreamQueue(descriptor, writes=True)
        )
        self._pending: dict[Task[Any], bool] = {}  # and whether each is a read on a stream
        self._process = os.getpid()
        self._join_parent()

    def read(self, size: int, *, offset: int | None = None) -> Task[bytes]:
        """Read up to `size` bytes. The task gives b"" at the end, or fails with the OSError.

        Args:
            size: The most bytes to read, at least 1.
            offset: Where to read. A regular file needs one, and a socket or pipe takes none.

        Raises:
            ValueError: `size` or `offset` is invalid, or the file is closed.
            RuntimeError: This object is closed.
        """
        size = checked_count(size, "size", 1)
        offset = self._checked_offset(offset)
        with self._guard():
            promise, opened = self._begin(waits_for_a_peer=offset is None)
            if opened and offset is None:
                self._start(promise, opened.reads.add, StreamRead(promise, size))
            elif opened:
                self._start(promise, read_file, promise, opened.descriptor, size, offset)
        return promise.task

    def write(self, data: ReadableBuffer, *, offset: int | None = None) -> Task[int]:
        """Write all of `data`. The task gives the count, which is short if it is cancelled midway.

        `offset` and the errors are as in read().
        """
        data = data if type(data) is bytes else memoryview(data).tobytes()
        offset = self._checked_offset(offset)
        with self._guard():
            promise, opened = self._begin(waits_for_a_peer=False)
            if opened and offset is None:
                self._start(promise, opened.writes.add, StreamWrite(promise, data))
            elif opened:
                self._start(promise, write_file, promise, opened.descriptor, data, offset)
        return promise.task

    def wait_for_callbacks(self, cancel_pending: bool = False) -> None:
        """Block until the callback of every operation that is done has run.

        `cancel_pending` cancels queued callbacks and signals running ones.
        Raises RuntimeError from its own callback.
        """
        for task in list(self._pending):
            finish_announcing(task)
        super().wait_for_callbacks(cancel_pending)

    def _checked_offset(self, offset: int | None) -> int | None:
        if self._is_stream and offset is not None:
            raise ValueError("a socket or pipe takes no offset")
        if not self._is_stream and offset is None:
            raise ValueError("a regular file needs offset=")
        return None if offset is None else checked_count(offset, "offset", 0)

    def _guard(self) -> ReentrancyGuard:
        if is_exiting() and self._is_closed():  # or a daemon thread could hold up the exit
            raise self._refusal()
        return ReentrancyGuard(self._parent.scheduler)

    def _begin(self, waits_for_a_peer: bool) -> tuple[Promise, _Open | None]:
        """A new operation and the open file, which is None if the operation was cancelled here."""
        scope = self._scope
        promise = Promise(scope.scheduler, scope.priority, scope.token_with(current_token()))
        task = promise.task
        self._pending[task] = waits_for_a_peer  # before the check, so that close() sees it
        opened = self._open
        try:
            if opened is None or self._process != os.getpid():
                raise self._refusal()
            # A callback that keeps reading would keep a drain from ever ending.
            if waits_for_a_peer and self._is_stopping() and scope.is_busy_here():
                raise self._refusal()
            descriptor_of(self._file)
        except (RuntimeError, ValueError) as refusal:
            del self._pending[task]
            task.cancel()
            if isinstance(refusal, RuntimeError) and scope.is_busy_here():
                return promise, None  # a callback cannot know of a close under way
            raise
        subscribe_to_future(task, functools.partial(self._on_done, weakref.ref(task)))
        return promise, opened

    @staticmethod
    def _start(promise: Promise, start: Callable[..., None], *args: Any) -> None:
        try:
            start(*args)
        except BaseException:
            promise.task.cancel()
            raise

    def _on_done(self, reference: weakref.ref[Task[Any]]) -> None:
        task = reference()
        assert task is not None
        if self._callback is not _no_callback and not (task.cancelled() and self._is_stopping()):
            self._scope.fire(self._callback, (task,), even_if_draining=True)
        del self._pending[task]

    def _is_stopping(self) -> bool:
        return super()._is_closed()

    def _is_closed(self) -> bool:
        # Accepted work may go on making and using these while its parent drains.
        parent = self._parent
        return self._is_stopping() and not (parent.scope or parent.scheduler).is_busy_here()

    def _disarm(self) -> None:
        for task in list(self._pending):
            task.cancel()

    def _stop(self, cancel: bool) -> None:
        if cancel:
            self._disarm()

    def _wait_and_release(self, cancel: bool) -> None:
        opened, self._open = self._open, None
        if self._process != os.getpid():
            return
        pending = dict(self._pending)
        for task, waits_for_a_peer in pending.items():
            if waits_for_a_peer or cancel:
                task.cancel()
        # A signal handler may have interrupted the very transfer that it would now wait for.
        if self._parent.scheduler.is_guarded_here():
            return
        for task in pending:
            task.wait_for()
            finish_announcing(task)
        # Close a stream's descriptor now, since a peer may be waiting for end of file. A regular
        # file's cancelled read may still be under way, so that one closes with its last reference.
        if opened and self._is_stream:
            opened.reads.close()
            opened.writes.close()
            opened.descriptor.close()
        if cancel:
            self._scope.cancel()
        super()._wait_and_release(cancel)

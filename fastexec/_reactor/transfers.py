"""Moving bytes without holding a worker: streams on the reactor thread, files on helpers."""

import errno
import functools
import os
import threading
import weakref
from collections import deque

from fastexec._core.engine import (
    CancellationRegistration,
    NativeFace,
    Promise,
    Scheduler,
    transfer_now,
)
from fastexec._reactor.poller import READABLE, WRITABLE, Interest

_LARGEST_STREAM_READ = 1 << 20
_FILE_HELPERS = 64
_FILE_HELPER_IDLE_TIMEOUT = 1.0


class Descriptor:
    """Our own duplicate, closed only when nothing can use it any more.

    So an operation under way never touches a number that has since been given to another file.
    """

    def __init__(self, original: int) -> None:
        self.number = os.dup(original)
        self.close = weakref.finalize(self, os.close, self.number)
        self.close.atexit = False


# Streams


class StreamRead:
    event = READABLE
    registration: CancellationRegistration

    def __init__(self, promise: Promise, size: int) -> None:
        self.promise = promise
        self.progress = 0
        self._size = min(size, _LARGEST_STREAM_READ)

    def advance(self, descriptor: int) -> bytes:
        buffer = memoryview(bytearray(self._size))
        return bytes(buffer[: _without_blocking(descriptor, buffer, writes=False)])


class StreamWrite:
    event = WRITABLE
    registration: CancellationRegistration

    def __init__(self, promise: Promise, data: bytes) -> None:
        self.promise = promise
        self.progress = 0
        self._data = memoryview(data)

    def advance(self, descriptor: int) -> int:
        while self.progress < len(self._data):
            self.progress += _without_blocking(descriptor, self._data[self.progress :], writes=True)
        return self.progress


def _without_blocking(descriptor: int, buffer: memoryview, *, writes: bool) -> int:
    """The blocking mode is shared with the file's owner, so it is changed only if it must be."""
    try:
        return transfer_now(descriptor, buffer, writes)
    except OSError as error:
        if error.errno != errno.EOPNOTSUPP:
            raise
    was_blocking = os.get_blocking(descriptor)
    os.set_blocking(descriptor, False)
    try:
        return (os.writev if writes else os.readv)(descriptor, [buffer])
    finally:
        os.set_blocking(descriptor, was_blocking)


class StreamQueue:
    """The operations in one direction of a socket or pipe, done in order.

    Bytes move only while an operation is claimed, so one that ends cancelled has moved none.
    """

    def __init__(self, descriptor: Descriptor) -> None:
        self._descriptor = descriptor
        self._lock = threading.RLock()  # guards the rest
        self._operations: deque[StreamRead | StreamWrite] = deque()
        self._interest: Interest | None = None
        self._closed = False

    def close(self) -> None:
        """Let go of the descriptor. Every operation must be done, even one yet to be added."""
        with self._lock:
            self._closed = True
            self._disarm_locked()

    def add(self, operation: StreamRead | StreamWrite) -> None:
        with self._lock:
            self._operations.append(operation)
            self._rearm_locked()
            token = operation.promise.task.token
            operation.registration = token.register(lambda token: self._abandon(operation))

    def _on_ready(self) -> None:
        with self._lock:
            self._disarm_locked()
            while self._operations and self._advance_locked(self._operations[0]):
                self._operations.popleft().registration.unregister()
            self._rearm_locked()

    def _advance_locked(self, operation: StreamRead | StreamWrite) -> bool:
        """Return whether it is over."""
        promise = operation.promise
        if not operation.progress and not promise.claim():
            return True
        try:
            result = operation.advance(self._descriptor.number)
        except BlockingIOError:
            if not operation.progress:
                promise.unclaim()
            return False
        except Exception as error:
            promise.fail(error.with_traceback(None))  # its frames would keep the descriptor open
        else:
            promise.succeed(result)
        return True

    def _abandon(self, operation: StreamRead | StreamWrite) -> None:
        with self._lock:
            if operation not in self._operations:
                return
            self._operations.remove(operation)
            self._rearm_locked()
        if operation.progress:  # a write that has begun tells how far it got
            operation.promise.succeed(operation.progress)

    def _rearm_locked(self) -> None:
        if self._closed or not self._operations:
            self._disarm_locked()
        elif self._interest is None:
            event = self._operations[0].event
            self._interest = Interest(self._descriptor.number, event, self._on_ready)

    def _disarm_locked(self) -> None:
        if self._interest is not None:
            self._interest.withdraw()
            self._interest = None


# Regular files, which are always "ready" and may block all the same


def read_file(promise: Promise, descriptor: Descriptor, size: int, offset: int) -> None:
    _file_helpers().submit(_read, args=(promise, descriptor, size, offset))


def write_file(promise: Promise, descriptor: Descriptor, data: bytes, offset: int) -> None:
    _file_helpers().submit(_write, args=(promise, descriptor, data, offset))


@functools.cache
def _file_helpers() -> NativeFace:
    return NativeFace(
        Scheduler(_FILE_HELPERS, idle_timeout=_FILE_HELPER_IDLE_TIMEOUT, name="fastexec-files")
    )


def _read(token: object, promise: Promise, descriptor: Descriptor, size: int, offset: int) -> None:
    # Claimed only afterwards, so that cancelling never waits for a stalled disk. The bytes stay
    # in the file.
    if promise.task.done():
        return
    try:
        data = os.pread(descriptor.number, size, offset)
    except Exception as error:
        if promise.claim():
            promise.fail(error.with_traceback(None))
    else:
        if promise.claim():
            promise.succeed(data)


def _write(token: object, promise: Promise, descriptor: Descriptor, data: bytes, at: int) -> None:
    if not promise.claim():
        return
    written = 0
    try:
        while written < len(data):
            written += os.pwrite(descriptor.number, memoryview(data)[written:], at + written)
    except Exception as error:
        promise.fail(error.with_traceback(None))
    else:
        promise.succeed(written)

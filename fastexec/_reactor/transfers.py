"""Moving bytes without holding a worker: streams on the clock's thread, files on helpers."""

import contextlib
import errno
import functools
import os
from collections import deque

from fastexec._core.engine import (
    CancellationRegistration,
    Interest,
    NativeExecutorBase,
    Promise,
    Scheduler,
    Ticker,
    transfer_now,
)
from fastexec._reactor.descriptors import Descriptor

_LARGEST_STREAM_READ = 1 << 20
_FILE_HELPERS = 64
_FILE_HELPER_IDLE_TIMEOUT = 1.0


# Streams


class StreamRead:
    registration: CancellationRegistration

    def __init__(self, promise: Promise, size: int) -> None:
        self.promise = promise
        self.progress = 0
        self._size = min(size, _LARGEST_STREAM_READ)

    def advance(self, descriptor: int) -> bytes:
        buffer = memoryview(bytearray(self._size))
        return bytes(buffer[: _without_blocking(descriptor, buffer, writes=False)])


class StreamWrite:
    registration: CancellationRegistration

    def __init__(self, promise: Promise, data: bytes) -> None:
        self.promise = promise
        self.progress = 0
        self._data = memoryview(data)

    def advance(self, descriptor: int) -> int:
        while self.progress < len(self._data):
            self.progress += _without_blocking(descriptor, self._data[self.progress :], writes=True)
        return self.progress


StreamOperation = StreamRead | StreamWrite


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
    Only the clock's thread moves them. Other threads add and remove operations, each in one step
    on a deque, so there is no lock on which a signal handler could deadlock.
    """

    def __init__(self, descriptor: Descriptor, *, writes: bool) -> None:
        self._descriptor = descriptor
        self._operations: deque[StreamOperation] = deque()
        self._interest = Interest(descriptor.number, writes)

    def close(self) -> None:
        """Stop watching the descriptor. Every operation must be done, even one yet to be added."""
        self._interest.close()

    def add(self, operation: StreamOperation) -> None:
        task = operation.promise.task
        operation.registration = task.token.register(lambda token: self._on_cancel(operation))
        self._operations.append(operation)
        if task.done():  # cancelled before it was there to be removed
            self._remove(operation)
        self._update_interest()

    def _on_ready(self) -> None:
        try:
            while (operation := self._first()) is not None and self._advance(operation):
                self._remove(operation)
        except BaseException as interruption:  # Ctrl-C, where this thread is a greenlet
            if (operation := self._first()) is not None:
                operation.promise.fail(interruption)  # if it is claimed, bytes may have moved
            raise
        finally:
            self._update_interest()

    def _advance(self, operation: StreamOperation) -> bool:
        """Move what bytes can be moved, and return whether the operation is over."""
        promise = operation.promise
        if promise.task.done() or not (operation.progress or promise.claim()):
            return True
        try:
            result = operation.advance(self._descriptor.number)
        except BlockingIOError:
            if not operation.progress:
                promise.unclaim()
            return promise.task.done()
        except Exception as error:
            promise.fail(error.with_traceback(None))  # its frames would keep the descriptor open
        else:
            promise.succeed(result)
        return True

    def _on_cancel(self, operation: StreamOperation) -> None:
        if operation.promise.task.done():
            self._remove(operation)
            self._update_interest()
        else:  # it is claimed, so only the clock's thread knows how far it has got
            Ticker().set(0, 0, lambda: self._cut_short(operation))

    def _cut_short(self, operation: StreamOperation) -> None:
        self._remove(operation)
        self._update_interest()
        if operation.progress:
            operation.promise.succeed(operation.progress)

    def _first(self) -> StreamOperation | None:
        try:
            return self._operations[0]
        except IndexError:
            return None

    def _remove(self, operation: StreamOperation) -> None:
        with contextlib.suppress(ValueError):
            self._operations.remove(operation)
            operation.registration.unregister()

    def _update_interest(self) -> None:
        if not self._operations:
            self._interest.disarm()
        if self._operations:  # checked again, since one may have been added before the disarming
            self._interest.arm(self._on_ready)


# Regular files, which are always "ready" and may block all the same


def read_file(promise: Promise, descriptor: Descriptor, size: int, offset: int) -> None:
    _file_helpers().submit(_read, args=(promise, descriptor, size, offset))


def write_file(promise: Promise, descriptor: Descriptor, data: bytes, offset: int) -> None:
    _file_helpers().submit(_write, args=(promise, descriptor, data, offset))


@functools.cache
def _file_helpers() -> NativeExecutorBase:
    return NativeExecutorBase(
        Scheduler(
            _FILE_HELPERS,
            idle_timeout=_FILE_HELPER_IDLE_TIMEOUT,
            name="fastexec-files",
            is_helper=True,
        )
    )


def _read(token: object, promise: Promise, descriptor: Descriptor, size: int, offset: int) -> None:
    # It is claimed only after the read, so that cancelling never waits for a stalled disk.
    # Dropping the result loses nothing, since the bytes stay in the file.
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

"""Subscribing to each kind of thing that a watch can wait for."""

import errno
import os
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol

from fastexec._core.engine import (
    CancellationToken,
    CancellationTokenSourceEx,
    Event,
    Interest,
    Ticker,
    add_waiter,
    pidfd_open,
    remove_waiter,
)
from fastexec._reactor.descriptors import descriptor_of

_EXIT_POLL_INTERVAL = 0.02

Undo = Callable[[], object]


class HasFileno(Protocol):
    def fileno(self) -> int: ...


class HasPid(Protocol):
    @property
    def pid(self) -> int | None: ...


Waitable = int | HasFileno | HasPid | CancellationToken | Event | Future[Any]


def subscribe(waitable: Waitable, signal: Callable[[], object]) -> Undo:
    """Call `signal()` when it is ready, on any thread, until what this returns is called."""
    if isinstance(waitable, Event):
        waitable = waitable._token()
    if isinstance(waitable, CancellationToken):
        child = CancellationTokenSourceEx(waitable).token  # a base token has no register()
        return child.register(lambda token: signal()).unregister
    if isinstance(waitable, Future):
        return subscribe_to_future(waitable, signal)
    if isinstance(waitable, int) or hasattr(waitable, "fileno"):
        return _subscribe_to_descriptor(descriptor_of(waitable), signal)
    if hasattr(waitable, "pid"):
        return _subscribe_to_process(waitable, signal)
    raise TypeError(
        "a watch takes a descriptor, an object with fileno(), a token, a task, a child process "
        f"or a fastexec.Event, not {type(waitable).__module__}.{type(waitable).__name__}"
    )


class _Waiter:
    def __init__(self, signal: Callable[[], object]) -> None:
        self._signal = signal
        self.told = False

    def add_result(self, future: object) -> None:
        self.told = True
        self._signal()

    add_exception = add_cancelled = add_result


def subscribe_to_future(future: Future[Any], signal: Callable[[], object]) -> Undo:
    # It uses a waiter, since a done-callback cannot be removed and may be queued behind others.
    waiter = _Waiter(signal)
    if not add_waiter(future, waiter):
        return _signal_now(signal)

    def undo() -> None:
        if not waiter.told:  # once told, the future may still be iterating over its waiters
            remove_waiter(future, waiter)

    return undo


def _subscribe_to_descriptor(descriptor: int, signal: Callable[[], object]) -> Undo:
    interest = Interest(descriptor, False)
    interest.arm(signal)
    return interest.disarm


def _subscribe_to_process(process: Any, signal: Callable[[], object]) -> Undo:
    if process.pid is None:
        raise ValueError("the process has not been started")
    # Once it has been reaped, its id may be another's.
    if getattr(process, "returncode", None) is not None:
        return _signal_now(signal)
    try:
        descriptor = pidfd_open(process.pid)
    except ProcessLookupError:
        return _signal_now(signal)
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.EPERM):  # before Linux 5.3, or in a sandbox
            raise
        return _poll_for_exit(process.pid, signal)
    disarm = _subscribe_to_descriptor(descriptor, signal)

    def undo() -> None:
        disarm()
        os.close(descriptor)

    return undo


def _poll_for_exit(pid: int, signal: Callable[[], object]) -> Undo:
    def poll() -> None:
        if _has_exited(pid):
            ticker.cancel()
            signal()

    ticker = Ticker()
    ticker.set(0, _EXIT_POLL_INTERVAL, poll)
    return ticker.cancel


def _has_exited(pid: int) -> bool:
    try:
        return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
    except ChildProcessError:  # it has been reaped, or is a fork server's child
        return not os.path.exists(f"/proc/{pid}")


def _signal_now(signal: Callable[[], object]) -> Undo:
    signal()
    return lambda: None

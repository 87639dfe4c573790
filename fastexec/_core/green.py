"""Running under gevent's or eventlet's monkey patch, which turns threads into greenlets.

Our workers are then greenlets like the program's other threads, so tasks can share its sockets
and locks. In return, every wait of ours has to go through the hub, the loop that runs them.
"""

import _thread
import contextlib
import importlib
import os
import struct
import sys
import threading
import weakref
from typing import Any

_PARKER_ADDRESS = struct.Struct("P")
_SMALLEST_PIPE = 4096  # bytes
_LARGEST_PIPE = 1 << 20

_inherited_hubs: list[object] = []


def patching_library() -> str | None:
    """The name of the library that has patched threads, if one has."""
    gevent, eventlet = sys.modules.get("gevent.monkey"), sys.modules.get("eventlet.patcher")
    if gevent is not None and gevent.is_module_patched("threading"):
        return "gevent"
    return "eventlet" if eventlet is not None and eventlet.is_monkey_patched("thread") else None


def unpatched(module: str, name: str) -> Any:
    """A member of a standard module, as it was before any monkey patch."""
    if (eventlet := sys.modules.get("eventlet.patcher")) and eventlet.already_patched:
        return getattr(eventlet.original(module), name)
    if gevent := sys.modules.get("gevent.monkey"):
        return gevent.get_original(module, name)
    return getattr(importlib.import_module(module), name)


def wait_for_descriptor(descriptor: int, writes: bool, timeout: float | None) -> None:
    """Let other greenlets run until it is ready or the time is up."""
    process = os.getpid()
    with contextlib.suppress(_TimeIsUp):
        if patching_library() == "gevent":
            sockets = importlib.import_module("gevent.socket")
            (sockets.wait_write if writes else sockets.wait_read)(descriptor, timeout, _TimeIsUp())
        else:
            hubs = importlib.import_module("eventlet.hubs")
            hubs.trampoline(descriptor, not writes, writes, timeout, _TimeIsUp)
    _stop_if_forked(process)


class _TimeIsUp(Exception):
    pass


def let_others_run() -> None:
    importlib.import_module(str(patching_library())).sleep(0)


def pass_on_interruption(error: BaseException) -> None:
    """A signal handler raises in whichever greenlet is running. It was meant for the main one."""
    greenlet = sys.modules["greenlet"]
    main = greenlet.getcurrent()
    while main.parent is not None:
        main = main.parent
    if not isinstance(error, greenlet.GreenletExit):
        _thread.start_new_thread(main.throw, (error,))


def discard_inherited_hub() -> None:
    """In a forked worker process: the parent's greenlets must not go on running here."""
    if patching_library() == "gevent":
        # Hub.destroy() would first switch to the hub, and so run whatever is pending in it.
        hubs = importlib.import_module("gevent.hub")
        _inherited_hubs.append(hub := hubs.get_hub())  # freeing it would switch to it too
        hubs.set_hub(None)
        hubs.set_loop(None)
        hub.loop.destroy()
    elif patching_library() == "eventlet":
        importlib.import_module("eventlet.hubs").use_hub()


def _stop_if_forked(process: int) -> None:
    """Greenlets survive a fork. One that slept through it is stopped, as a thread would be."""
    while os.getpid() != process:
        _held_lock().acquire()


def _held_lock() -> threading.Lock:
    lock = threading.Lock()
    lock.acquire()
    return lock


class Sleepers:
    """The parked greenlets of one hub.

    A waker holds one of our locks, perhaps on another system thread, so it can call no Python.
    It writes the parker's address to `pipe`, and a greenlet that reads the pipe does the rest.
    """

    def __init__(self) -> None:
        self._process = os.getpid()
        self._reader, self.pipe = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        for end in (self._reader, self.pipe):
            weakref.finalize(self, os.close, end).atexit = False
        self._locks: dict[int, threading.Lock] = {}  # by parker
        self._is_reading = False

    def sleep(self, parker: int, timeout: float) -> None:
        """Sleep until woken or the time is up. It may end early. A negative timeout is no limit."""
        try:
            self._locks[parker] = lock = _held_lock()
            if not self._is_reading:
                _thread.start_new_thread(self._read_wake_ups, ())
                self._is_reading = True
            lock.acquire(True, timeout)
        finally:
            if self._locks.pop(parker, None) and not self._locks and self._process == os.getpid():
                with contextlib.suppress(BlockingIOError):  # so that the reader ends too
                    unpatched("os", "write")(self.pipe, _PARKER_ADDRESS.pack(0))
        _stop_if_forked(self._process)

    def _read_wake_ups(self) -> None:
        try:
            while self._locks:
                wait_for_descriptor(self._reader, False, None)
                written = os.read(self._reader, _LARGEST_PIPE)
                if len(written) >= _SMALLEST_PIPE:  # the pipe may have been full, and lost wake-ups
                    self._wake_all()
                for (parker,) in _PARKER_ADDRESS.iter_unpack(written):
                    self._wake(parker)
        finally:
            self._is_reading = False
            self._wake_all()  # after Ctrl-C, those who sleep again start another reader

    def _wake_all(self) -> None:
        for parker in list(self._locks):
            self._wake(parker)

    def _wake(self, parker: int) -> None:
        # In this order, so that Ctrl-C in between cannot hide a sleeper from _wake_all().
        if (lock := self._locks.get(parker)) is not None and lock.locked():
            lock.release()
        self._locks.pop(parker, None)


_per_system_thread = unpatched("_thread", "_local")()


def sleepers_here() -> Sleepers:
    """The Sleepers of this system thread's hub."""
    sleepers: Sleepers | None = getattr(_per_system_thread, "sleepers", None)
    if sleepers is None or sleepers._process != os.getpid():
        sleepers = _per_system_thread.sleepers = Sleepers()
    return sleepers

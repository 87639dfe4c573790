"""Waiting for descriptors, on the thread that also serves every deadline."""

import contextlib
import logging
import os
import select
import threading
from collections.abc import Callable
from typing import Any

from fastexec._core.engine import Ticker, attach_to_clock

READABLE, WRITABLE = select.POLLIN, select.POLLOUT  # epoll has the same values
_TROUBLE = select.POLLERR | select.POLLHUP
_BATCH = 256  # events at a time, so that deadlines are not kept waiting


def descriptor_of(file: Any) -> int:
    """The descriptor that it is or has. Raise ValueError if that is closed."""
    descriptor = file.fileno() if hasattr(file, "fileno") else file
    if type(descriptor) is not int:
        raise TypeError(f"expected a descriptor or an object with fileno(), not {file!r}")
    try:
        os.fstat(descriptor)
    except OSError:
        raise ValueError(f"the descriptor of {file!r} is closed") from None
    return descriptor


class Interest:
    """One call, when a descriptor is ready. It is made on the reactor thread, so it is brief."""

    def __init__(self, descriptor: int, event: int, on_ready: Callable[[], object]) -> None:
        self.descriptor = descriptor
        self.event = event
        self.on_ready = on_ready
        try:
            _poller.add(self)
        except PermissionError:  # a regular file or the like, which is always ready
            Ticker().set(0, 0, on_ready)

    def withdraw(self) -> None:
        """The call may still come, if it is already on its way."""
        _poller.remove(self)


class _Poller:
    def __init__(self) -> None:
        self._lock = threading.RLock()  # guards the rest
        self._epoll: select.epoll | None = None
        self._interests: dict[int, list[Interest]] = {}

    def add(self, interest: Interest) -> None:
        descriptor = interest.descriptor
        with self._lock:
            if self._epoll is None:
                epoll = select.epoll()
                attach_to_clock(epoll.fileno(), self._dispatch)
                self._epoll = epoll
            interests = [*self._interests.get(descriptor, ()), interest]
            try:
                self._epoll.register(descriptor, _mask([interest]))
                interests = [interest]  # any others were for a closed descriptor of this number
            except FileExistsError:
                self._epoll.modify(descriptor, _mask(interests))
            self._interests[descriptor] = interests

    def remove(self, interest: Interest) -> None:
        with self._lock:
            interests = self._interests.get(interest.descriptor, ())
            if interest in interests:
                self._keep(
                    interest.descriptor, [kept for kept in interests if kept is not interest]
                )

    def close_in_child(self) -> None:
        if self._epoll is not None:
            self._epoll.close()

    def _dispatch(self) -> None:
        ready: list[Interest] = []
        with self._lock:  # also over the poll, or an event might be for an earlier descriptor
            assert self._epoll is not None
            for descriptor, events in self._epoll.poll(0, _BATCH):
                waiting: list[Interest] = []
                for interest in self._interests.get(descriptor, ()):
                    (ready if events & (interest.event | _TROUBLE) else waiting).append(interest)
                self._keep(descriptor, waiting)
        for interest in ready:
            try:
                interest.on_ready()
            except Exception:  # the others must still be told
                logging.getLogger("fastexec").exception("an I/O event could not be delivered")

    def _keep(self, descriptor: int, interests: list[Interest]) -> None:
        assert self._epoll is not None
        self._interests.pop(descriptor, None)
        with contextlib.suppress(OSError):  # its owner has closed it
            if interests:
                self._epoll.modify(descriptor, _mask(interests))
                self._interests[descriptor] = interests
            else:
                self._epoll.unregister(descriptor)


def _mask(interests: list[Interest]) -> int:
    # One shot: a descriptor that was closed while a duplicate lives on can never be unregistered.
    mask = select.EPOLLONESHOT
    for interest in interests:
        mask |= interest.event
    return mask


def _forget_parent_process() -> None:
    global _poller
    _poller.close_in_child()
    _poller = _Poller()


_poller = _Poller()
os.register_at_fork(after_in_child=_forget_parent_process)

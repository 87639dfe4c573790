"""Watch: a callback that is triggered by something becoming ready."""

import contextlib
import functools
from collections import deque
from collections.abc import Callable
from types import EllipsisType

from fastexec._core.engine import CancellationTokenEx, Ticker, checked_seconds
from fastexec._core.values import Priority
from fastexec._reactor.member import ArmedTrigger, Parent
from fastexec._reactor.waitables import Undo, Waitable, subscribe


class _Arming:
    """One wait, which a signal, a timeout or a withdrawal ends. It needs no lock."""

    def __init__(self) -> None:
        self._open = [True]
        self._undos: deque[Undo] = deque()

    def hold(self, undo: Undo) -> None:
        self._undos.append(undo)
        if not self._open:
            self._undo_all()

    def end(self) -> bool:
        """Return True to exactly one caller."""
        try:
            self._open.pop()
        except IndexError:
            return False
        self._undo_all()
        return True

    def _undo_all(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._undos.popleft()()


class Watch(ArmedTrigger):
    """Runs `callback(token, signalled)` once: with True when ready, with False on timeout.

    It comes from watch(), on an executor or group.
    """

    def __init__(
        self,
        parent: Parent,
        waitable: Waitable,
        callback: Callable[[CancellationTokenEx, bool], object],
        timeout: float | None,
        priority: Priority | None,
    ) -> None:
        super().__init__(parent, callback, priority)
        self._waitable = waitable
        self._timeout = timeout
        self._armings: deque[_Arming] = deque()  # one, except while set() races with itself
        self._join_parent()
        self.set()

    def set(
        self, waitable: Waitable | None = None, timeout: float | EllipsisType | None = ...
    ) -> None:
        """Arm it again, replacing any wait under way.

        `waitable` and `timeout` are as in watch(), and keep their last values if left out.

        Raises:
            RuntimeError: The watch is closed.
            TypeError, ValueError: An argument is invalid.
        """
        waitable = self._waitable if waitable is None else waitable
        timeout = self._timeout if timeout is ... else timeout
        seconds = checked_seconds(timeout, "timeout")
        if not self._may_arm():
            return
        arming = _Arming()
        self._armings.append(arming)
        self._disarm(keep=1)
        self._waitable, self._timeout = waitable, timeout
        arming.hold(subscribe(waitable, functools.partial(self._fire, arming, True)))
        if timeout is not None:
            ticker = Ticker()
            ticker.set(seconds, 0, functools.partial(self._fire, arming, False))
            arming.hold(ticker.cancel)
        self._disarm_if_closed()

    def _fire(self, arming: _Arming, signalled: bool) -> None:
        if arming.end():
            self._scope.fire(self._callback, (signalled,))

    def _disarm(self, keep: int = 0) -> None:
        with contextlib.suppress(IndexError):
            while len(self._armings) > keep:
                self._armings.popleft().end()

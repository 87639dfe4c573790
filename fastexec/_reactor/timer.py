"""Timer: a callback that is triggered by the clock."""

import math
from collections.abc import Callable

from fastexec._core.engine import CancellationTokenEx, Ticker, checked_seconds
from fastexec._core.values import Priority
from fastexec._reactor.member import ArmedTrigger, Parent


class Timer(ArmedTrigger):
    """Runs `callback(token)` when it is due, and then every period if it has one.

    It comes from timer(), on an executor or group. Ticks do not drift. One that comes while a
    callback is still queued or running is skipped.
    """

    def __init__(
        self,
        parent: Parent,
        callback: Callable[[CancellationTokenEx], object],
        due: float | None,
        period: float | None,
        priority: Priority | None,
    ) -> None:
        super().__init__(parent, callback, priority)
        self._ticker = Ticker()
        self._join_parent()
        self.set(due, period)

    def set(self, due: float | None, period: float | None = None) -> None:
        """Replace the schedule. With neither `due` nor `period`, the timer is disarmed.

        Args:
            due: Seconds until the first call. The default is one period.
            period: Seconds between calls, or None for a single call.

        Raises:
            ValueError: `due` is negative, or `period` is not positive and finite.
            RuntimeError: The timer is closed.
        """
        if due is None and period is None:
            self._ticker.cancel()
            return
        interval = 0.0 if period is None else checked_seconds(period, "period")
        if period is not None and not 0 < interval < math.inf:
            raise ValueError(f"period must be more than 0 and finite, or None, but is {period}")
        delay = interval if due is None else checked_seconds(due, "due")
        if self._may_arm():
            self._ticker.set(delay, interval, self._tick if interval else self._fire)
            self._disarm_if_closed()

    def _tick(self) -> None:
        if self._scope.is_empty or self._scope.is_closed:
            self._fire()

    def _fire(self) -> None:
        token = self._scope.token
        if (token and token.is_cancelled) or not self._scope.fire(self._callback, ()):
            self._disarm()

    def _disarm(self) -> None:
        self._ticker.cancel()

"""When a failed task is tried again."""

import math
import operator
import os

from fastexec._core.errors import Crash, OperationCancelled

_MOST_DOUBLINGS = 40


class Retry:
    """How often to try a task. A crash always counts as a failed attempt, and a cancel never does.

    Args:
        attempts: How many in all, the first included.
        backoff: Seconds before the second. The pause doubles each time, is lengthened at random by
            up to a half, and holds no worker.
        on: The exception classes to retry. A timeout is retried only if they include TimeoutError
            or OperationCancelled.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: `attempts` is below 1, or `backoff` is negative or not finite.
    """

    def __init__(
        self,
        attempts: int,
        backoff: float = 0,
        on: type[BaseException] | tuple[type[BaseException], ...] = Exception,
    ) -> None:
        self.attempts, self.backoff, self.on = operator.index(attempts), backoff, on
        classes = on if isinstance(on, tuple) else (on,)
        if self.attempts < 1:
            raise ValueError(f"attempts must be at least 1, not {attempts}")
        if not 0 <= backoff < math.inf:
            raise ValueError(f"backoff must be a number of seconds, not {backoff}")
        if not all(isinstance(each, type) and issubclass(each, BaseException) for each in classes):
            raise TypeError(f"on must be an exception class or a tuple of them, not {on!r}")
        self._plan = self.attempts, float(backoff), classes

    def __repr__(self) -> str:
        return f"Retry({self.attempts}, backoff={self.backoff}, on={self.on})"

    def _pause_after(self, attempt: int, error: BaseException, has_timed_out: bool) -> float | None:
        """Seconds until the next attempt, or None if there is to be none. It must not raise."""
        attempts, backoff, classes = self._plan
        if isinstance(error, OperationCancelled):
            counts = has_timed_out and bool({TimeoutError, OperationCancelled} & {*classes})
        else:
            counts = any(each in type(error).__mro__ for each in (Crash, *classes))
        if not counts or attempt >= attempts:
            return None
        jitter = os.urandom(1)[0] / 512  # unlike `random`, this differs in forked processes
        return math.ldexp(backoff * (1 + jitter), min(attempt - 1, _MOST_DOUBLINGS))

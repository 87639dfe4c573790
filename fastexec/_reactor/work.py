"""Work: a callback that the program triggers itself."""

from collections.abc import Callable
from typing import Any

from fastexec._core.engine import CancellationTokenEx, Task
from fastexec._core.values import Priority
from fastexec._reactor.member import Parent, Trigger


class Work[T](Trigger):
    """Runs `callback(token, *args)` once for each submit(). It comes from an executor's work()."""

    def __init__[*Ts](
        self,
        parent: Parent,
        callback: Callable[[CancellationTokenEx, *Ts], T],
        priority: Priority | None,
    ) -> None:
        super().__init__(parent, callback, priority)
        self._join_parent()

    def submit(self, *args: object) -> Task[T]:
        """Queue one call with `args`. A full queue delays it, and never refuses it.

        Raises RuntimeError if this is closed, which is ExecutorShutdown if its executor is.
        """
        task: Task[Any] | None = self._scope.fire(self._callback, args, by_hand=True)
        if task is None:
            raise self._refusal()
        return task

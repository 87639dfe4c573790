"""Groups, and the methods that make triggers on a group or an executor."""

import weakref
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, TypeVarTuple

from fastexec._core.engine import CancellationToken, CancellationTokenEx, Task, live
from fastexec._core.errors import QueueFull
from fastexec._core.values import Dispatch, Priority
from fastexec._reactor.io import IO, IOCallback
from fastexec._reactor.member import Member, Parent
from fastexec._reactor.timer import Timer
from fastexec._reactor.waitables import HasFileno, Waitable
from fastexec._reactor.watch import Watch
from fastexec._reactor.work import Work

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


class TriggerFactory:
    """Callbacks run as ordinary tasks. One that raises is logged on the `fastexec` logger."""

    def _as_parent(self) -> Parent:
        raise NotImplementedError

    def group(
        self,
        priority: Priority | None = None,
        *,
        dispatch: Dispatch | None = None,
        token: CancellationToken | None = None,
        timeout: float | None = None,
    ) -> "Group":
        """A group, whose settings are the defaults of everything made through it."""
        return Group(self._as_parent(), priority, dispatch, token, timeout)

    def work(
        self,
        callback: Callable[[CancellationTokenEx, *Ts], T],
        *,
        priority: Priority | None = None,
    ) -> Work[T]:
        """An object whose submit(*args) runs `callback(token, *args)`, any number of times."""
        return Work(self._as_parent(), callback, priority)

    def timer(
        self,
        callback: Callable[[CancellationTokenEx], object],
        due: float | None = None,
        period: float | None = None,
        *,
        priority: Priority | None = None,
    ) -> Timer:
        """Run `callback(token)` in `due` seconds, and then every `period`."""
        return Timer(self._as_parent(), callback, due, period, priority)

    def watch(
        self,
        waitable: Waitable,
        callback: Callable[[CancellationTokenEx, bool], object],
        timeout: float | None = None,
        *,
        priority: Priority | None = None,
    ) -> Watch:
        """Run `callback(token, signalled)` once, when the waitable is ready or time is up.

        A waitable is a readable descriptor or object with fileno(), a token, a task, a child
        process or a fastexec.Event.
        """
        return Watch(self._as_parent(), waitable, callback, timeout, priority)

    def io(
        self,
        file: int | HasFileno,
        callback: IOCallback | None = None,
        *,
        priority: Priority | None = None,
    ) -> IO:
        """An object whose read() and write() return tasks, and hold no worker while they wait."""
        return IO(self._as_parent(), file, callback, priority)


class Group(Member, TriggerFactory):
    """Carries defaults, and owns what is made through it, with its forks and continuations.

    Leaving `with group:` closes it; leaving by an exception cancels its members first.
    """

    def __init__(
        self,
        parent: Parent,
        priority: Priority | None,
        dispatch: Dispatch | None,
        token: CancellationToken | None,
        timeout: float | None,
    ) -> None:
        super().__init__(parent, priority, token, timeout)
        inherited = parent.owner._dispatch if isinstance(parent.owner, Group) else Dispatch.WORKER
        self._dispatch: Dispatch = inherited if dispatch is None else Dispatch(dispatch)
        self._members: set[weakref.ref[Member]] = set()
        self._join_parent()

    def submit(
        self,
        worker: Callable[[CancellationTokenEx, *Ts], T],
        reply: Callable[[Task[T]], object] | None = None,
        priority: Priority | None = None,
        dispatch: Dispatch | None = None,
        *,
        args: Iterable[Any] = (),
        token: CancellationToken | None = None,
        timeout: float | None = None,
        queue_timeout: float | None = 0,
    ) -> Task[T]:
        """The executor's submit(), with the group's defaults. Both tokens can cancel the task."""
        dispatch = self._dispatch if dispatch is None else dispatch
        task = self._scope.submit(
            worker, reply, priority, dispatch, args, token, timeout, queue_timeout, True
        )
        if task is None:
            raise self._refusal()
        return task

    def try_submit(self, worker: Callable[..., T], *args: Any, **options: Any) -> Task[T] | None:
        """Like submit(), but return None if the queue is full or the group is closed."""
        try:
            return self.submit(worker, *args, **options)
        except QueueFull:
            return None
        except RuntimeError:
            if self._is_closed():
                return None
            raise

    def cancel(self) -> None:
        """Cancel its tasks and I/O, and disarm its timers and watches. The group stays open."""
        self._disarm()
        self._scope.cancel()

    def wait_for_idle(self, timeout: float | None = None) -> bool:
        """Block until its tasks and callbacks are done and have replied, or time is up.

        Raises RuntimeError from one of them, where it could never end.
        """
        return self._scope.wait(timeout)

    def _as_parent(self) -> Parent:
        return Parent(self, self._parent.scheduler, self._scope, self._members)

    def _disarm(self) -> None:
        for member in live(self._members):
            member._disarm()

    def _stop(self, cancel: bool) -> None:
        for member in live(self._members):
            member._stop(cancel)

    def _wait_and_release(self, cancel: bool) -> None:
        self._scope.wait_for_quiet()  # its tasks may still be using its I/O objects
        for member in live(self._members):
            member.close(cancel)
        self._scope.wait_to_close()

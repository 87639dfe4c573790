"""Groups, and the methods that make triggers on a group or an executor."""

import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import cast

from fastexec._core.engine import CancellationToken, CancellationTokenEx, Task, live
from fastexec._core.errors import QueueFull
from fastexec._core.retry import Retry
from fastexec._core.values import Dispatch, Priority
from fastexec._mapping import Mapper, MapSettings
from fastexec._reactor.io import IO, IOCallback
from fastexec._reactor.member import Member, Parent
from fastexec._reactor.timer import Timer
from fastexec._reactor.waitables import HasFileno, Waitable
from fastexec._reactor.watch import Watch
from fastexec._reactor.work import Work


class TriggerFactory:
    """The methods that make groups and triggers, which executors and groups share.

    Callbacks run as ordinary tasks. One that raises is logged on the `fastexec` logger.
    """

    def _as_parent(self) -> Parent:
        raise NotImplementedError

    def group(
        self,
        priority: Priority | None = None,
        *,
        dispatch: Dispatch | None = None,
        token: CancellationToken | None = None,
        timeout: float | None = None,
    ) -> Group:
        """A group, whose settings are the defaults of everything made through it.

        A setting that is None comes from the enclosing group, if there is one.

        Args:
            priority: The lane of its tasks and callbacks.
            dispatch: Where its tasks' replies run.
            token: A token that cancels its tasks, callbacks and I/O.
            timeout: Seconds that each of its tasks and callbacks may run.

        Raises:
            RuntimeError: The enclosing group is closed, or (ExecutorShutdown) the executor is.
            TypeError, ValueError: An argument is invalid.
        """
        return Group(self._as_parent(), priority, dispatch, token, timeout)

    def work[T, *Ts](
        self,
        callback: Callable[[CancellationTokenEx, *Ts], T],
        *,
        priority: Priority | None = None,
    ) -> Work[T]:
        """An object whose submit(*args) runs `callback(token, *args)`, any number of times.

        `priority` and the errors are as in group().
        """
        return Work(self._as_parent(), callback, priority)

    def timer(
        self,
        callback: Callable[[CancellationTokenEx], object],
        due: float | None = None,
        period: float | None = None,
        *,
        priority: Priority | None = None,
    ) -> Timer:
        """Run `callback(token)` in `due` seconds, and then every `period` seconds.

        `due` and `period` are as in Timer.set(). `priority` and the errors are as in group().
        """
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

        `priority` and the errors are as in group().

        Args:
            waitable: A readable descriptor or object with fileno(), a token, a task, a child
                process or a fastexec.Event. A closed file or unstarted process is a ValueError.
            callback: Its `signalled` is True if the waitable is ready, and False on timeout.
            timeout: The most seconds to wait, or None for no limit.
        """
        return Watch(self._as_parent(), waitable, callback, timeout, priority)

    def io(
        self,
        file: int | HasFileno,
        callback: IOCallback | None = None,
        *,
        priority: Priority | None = None,
    ) -> IO:
        """An object whose read() and write() return tasks, and hold no worker while they wait.

        `priority` and the errors are as in group().

        Args:
            file: A socket, pipe or regular file, or its descriptor. A closed one is a ValueError,
                and a TLS socket a TypeError.
            callback: Called as `callback(token, task)` after each operation. On a process
                executor it is a TypeError.
        """
        return IO(self._as_parent(), file, callback, priority)


class Group(Member, TriggerFactory, Mapper):
    """Carries defaults, and owns what is made through it, with its forks and continuations.

    It comes from group(), on an executor or another group. Leaving `with group:` closes it;
    leaving by an exception cancels its members first.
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
        self._chunk_runner = cast(Mapper, parent.owner)._chunk_runner
        self._members: set[weakref.ref[Member]] = set()
        self._join_parent()

    def submit[T, *Ts](
        self,
        worker: Callable[[CancellationTokenEx, *Ts], T],
        reply: Callable[[Task[T]], object] | None = None,
        priority: Priority | None = None,
        dispatch: Dispatch | None = None,
        *,
        args: Iterable[object] = (),
        token: CancellationToken | None = None,
        timeout: float | None = None,
        queue_timeout: float | None = 0,
        kwargs: Mapping[str, object] | None = None,
        name: str | None = None,
        retry: Retry | None = None,
    ) -> Task[T]:
        """Executor.submit(), with the group's defaults for the arguments that are None.

        Either `token` or the group's token can cancel the task. It raises what Executor.submit()
        does, and RuntimeError if the group is closed.
        """
        dispatch = self._dispatch if dispatch is None else dispatch
        task = self._scope.submit(
            worker,
            reply,
            priority,
            dispatch,
            args,
            token,
            timeout,
            queue_timeout,
            True,
            kwargs,
            name,
            retry,
        )
        if task is None:
            raise self._refusal()
        return task

    def try_submit[T, *Ts](
        self,
        worker: Callable[[CancellationTokenEx, *Ts], T],
        reply: Callable[[Task[T]], object] | None = None,
        priority: Priority | None = None,
        dispatch: Dispatch | None = None,
        *,
        args: Iterable[object] = (),
        token: CancellationToken | None = None,
        timeout: float | None = None,
        queue_timeout: float | None = 0,
        kwargs: Mapping[str, object] | None = None,
        name: str | None = None,
        retry: Retry | None = None,
    ) -> Task[T] | None:
        """Like submit(), but return None if the queue is full or the group is closed."""
        try:
            return self.submit(
                worker,
                reply,
                priority,
                dispatch,
                args=args,
                token=token,
                timeout=timeout,
                queue_timeout=queue_timeout,
                kwargs=kwargs,
                name=name,
                retry=retry,
            )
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
        """Block until its tasks and replies have run (True), or `timeout` seconds pass (False).

        Raises:
            RuntimeError: The caller is one of them, so the wait could never end.
            ValueError: `timeout` is negative.
        """
        return self._scope.wait(timeout)

    def _as_parent(self) -> Parent:
        return Parent(self, self._parent.scheduler, self._scope, self._members)

    def _map_settings(self, token: CancellationToken | None) -> MapSettings:
        workers = self._parent.scheduler.stats().worker_count
        return MapSettings(workers, self._scope.token_with(token), self._scope.timeout is not None)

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

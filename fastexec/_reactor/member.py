"""The one lifecycle of groups and triggers: stop, wait, release."""

import weakref
from collections.abc import Callable
from types import TracebackType
from typing import Any, NamedTuple, Self

from fastexec._core.engine import CancellationToken, Scheduler, Scope, check_function
from fastexec._core.values import Priority


class Parent(NamedTuple):
    """Where a member is made: in an executor or in a group."""

    owner: object  # held, so that an executor with a live trigger does not count as dropped
    scheduler: Scheduler
    scope: Scope | None
    members: set[weakref.ref[Any]]


class Member:
    """A group or trigger. Its parent holds it weakly, and whatever may trigger it, strongly."""

    def __init__(
        self,
        parent: Parent,
        priority: Priority | None,
        token: CancellationToken | None = None,
        timeout: float | None = None,
    ) -> None:
        self._parent = parent
        self._scope = Scope(parent.scheduler, parent.scope, priority, token, timeout)

    def close(self, cancel_pending: bool = False) -> None:
        """Stop triggering, wait for the callbacks, and release everything.

        No callback starts or is still running once it returns, other than one that is itself
        in a close(). `cancel_pending` cancels queued callbacks and signals running ones.
        """
        self._scope.close()
        self._stop(cancel_pending)
        if cancel_pending:
            self._scope.cancel()
        self._wait_and_release(cancel_pending)
        self._parent.members.discard(weakref.ref(self))

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        exc_type: type[BaseException] | None,
        exc_value: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            self.close(cancel_pending=exc_type is not None)
        except KeyboardInterrupt:
            self.close(cancel_pending=True)
            raise

    def _join_parent(self) -> None:
        """The last step of construction, since from here on another thread may close it."""
        members = self._parent.members
        members.add(weakref.ref(self, members.discard))
        if self._is_closed():
            raise self._refusal()

    def _is_closed(self) -> bool:
        return self._scope.is_closed or self._parent.scheduler.closed

    def _refusal(self) -> Exception:
        if self._parent.scheduler.closed:
            return self._parent.scheduler.refusal()
        return RuntimeError(f"this {type(self).__name__}, or its group, is closed")

    def _disarm(self) -> None:
        """Withdraw whatever is waiting to trigger it. It can be armed again."""

    def _stop(self, cancel: bool) -> None:
        """Called when it or its parent begins to close."""

    def _wait_and_release(self, cancel: bool) -> None:
        self._scope.wait_to_close()


class Trigger(Member):
    def __init__(
        self, parent: Parent, callback: Callable[..., object], priority: Priority | None
    ) -> None:
        check_function(callback, "callback")
        super().__init__(parent, priority)
        self._callback = callback

    def wait_for_callbacks(self, cancel_pending: bool = False) -> None:
        """Block until no callback is queued or running. It stays armed.

        `cancel_pending` cancels queued callbacks and signals running ones.
        Raises RuntimeError from its own callback.
        """
        if cancel_pending and not self._scope.is_busy_here():
            self._scope.cancel()
        self._scope.wait(None)


class ArmedTrigger(Trigger):
    """A trigger that fires by itself once it is armed: a timer or a watch."""

    def _may_arm(self) -> bool:
        if not self._is_closed():
            return True
        if self._scope.is_busy_here():  # a callback that re-arms cannot know of a close under way
            return False
        raise self._refusal()

    def _disarm_if_closed(self) -> None:
        if self._is_closed():  # a close may have come between the check and the arming
            self._disarm()

    def _stop(self, cancel: bool) -> None:
        self._scope.close()
        self._disarm()

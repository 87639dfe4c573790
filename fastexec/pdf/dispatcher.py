"""The one queue in front of a workshop, where priorities, tokens and replies take effect."""

import functools
from collections.abc import Callable
from typing import Any

import fastexec
from fastexec import CancellationToken, CancellationTokenEx, Dispatch, Priority, Task
from fastexec.pdf.errors import RenderError
from fastexec.pdf.steps import Errand, Pace, Step, Workshop


class Dispatcher:
    """Each of its threads sees one errand through. So a task ends in our errors, not a worker's."""

    def __init__(self, workshop: Workshop, idle_timeout: float | None) -> None:
        self._workshop = workshop
        self._seats = workshop.pace().errands
        self._executor = fastexec.Executor(
            self._seats, idle_timeout=idle_timeout, name="fastexec-render"
        )

    def pace(self) -> Pace:
        pace = self._workshop.pace()
        if pace.errands != self._seats:
            self._seats = pace.errands
            self._executor.resize(pace.errands)
        return pace

    def submit(
        self,
        step: Step,
        priority: Priority,
        token: CancellationToken | None,
        reply: Callable[[Task[Any]], object] | None = None,
        dispatch: Dispatch = Dispatch.WORKER,
    ) -> Task[Any]:
        """A task with the step's result, or its RenderError."""
        self.pace()
        errand = Errand([step], priority)
        return self._executor.submit(
            self._run_step, reply, priority, dispatch, args=(errand,), token=token
        )

    def send(
        self, errand: Errand, post: Callable[[Any], object], token: CancellationToken
    ) -> Task[None]:
        """Post each step's outcome, and then the finished task."""
        deliver = functools.partial(self._deliver, errand.priority, post)
        return self._executor.submit(
            self._workshop.run, post, errand.priority, args=(errand, deliver), token=token
        )

    def close(self, cancel_pending: bool) -> None:
        try:
            self._executor.shutdown(cancel_pending)
        except KeyboardInterrupt:
            self._executor.shutdown(cancel_pending=True)
            raise
        finally:
            self._workshop.close()

    def _run_step(self, token: CancellationTokenEx, errand: Errand) -> Any:
        outcomes: list[Any] = []
        while not outcomes:
            token.throw_if_cancelled()
            self._workshop.run(token, errand, outcomes.append)
        if isinstance(outcomes[0], RenderError):
            raise outcomes.pop()
        return outcomes[0]

    def _deliver(self, priority: Priority, post: Callable[[Any], object], outcome: Any) -> bool:
        """An errand makes way, between two steps, for anything more urgent."""
        post(outcome)
        queued = self._executor.get_stats().queued_by_priority
        return any(count for lane, count in queued.items() if lane > priority)

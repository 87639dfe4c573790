"""Running steps in worker processes, so that a crash or a hang costs one step."""

import functools
import gc
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from typing import TYPE_CHECKING, Any

import fastexec
from fastexec import CancellationTokenEx, CancelReason, OperationCancelled, Task
from fastexec.pdf.errors import OutputError, PageTimeout, RenderCrash, RenderError
from fastexec.pdf.steps import DataNeeded, Errand, Pace, Step

if TYPE_CHECKING:
    from fastexec.pdf.studio import Studio

_GRACE = 0.5  # for PDFium to notice a cancellation, before its process is killed
_CANCEL_CHECK_INTERVAL = 0.1
_ERRAND_SECONDS = 0.1


class LocalWorkshop:
    def __init__(
        self,
        workers: int | None,
        memory_limit: int | None,
        idle_timeout: float | None,
        fork_first: bool = False,
    ) -> None:
        self._processes = fastexec.ProcessExecutor(
            workers,
            initializer=_studio,
            memory_limit=memory_limit,
            kill_grace=_GRACE,
            fork_first=fork_first,
            idle_timeout=idle_timeout,
            name="fastexec-pdfium",
        )
        if fork_first:  # have it fork now, before the dispatcher has threads
            self._processes.submit(bool).cancel()
        # With one errand a worker, the next goes to the process that has its document open.
        self._pace = Pace(self._processes.get_stats().worker_count, _ERRAND_SECONDS, 0.0, 1)

    def pace(self) -> Pace:
        return self._pace

    def run(
        self, token: CancellationTokenEx, errand: Errand, deliver: Callable[[Any], object]
    ) -> None:
        give_up = time.monotonic() + errand.patience
        for step in errand.steps:
            try:
                outcome = self._perform(token, step)
            except OperationCancelled:
                return
            needs_a_decision = isinstance(outcome, PageTimeout | RenderCrash | OutputError)
            if deliver(outcome) or needs_a_decision or time.monotonic() > give_up:
                return

    def close(self) -> None:
        self._processes.shutdown(cancel_pending=True)

    def _perform(self, token: CancellationTokenEx, step: Step) -> Any:
        task = self._finish(token, step._replace(document=step.document._replace(data=None)))
        if not task.cancelled() and isinstance(task.exception(), DataNeeded):
            task = self._finish(token, step)
        if (
            task.cancelled()
            and task.token.reason is CancelReason.TIMEOUT
            and not token.is_cancelled
        ):
            doing = "opening" if step.page is None else "rendering"
            cause = f"{doing} timed out after {step.options.scope.timeout:g} s"
            return PageTimeout(step.document.label, step.page, cause)
        error = task.exception()
        return task.result() if error is None else _blame(step, error)

    def _finish(self, token: CancellationTokenEx, step: Step) -> Task[Any]:
        # Waiting on the task itself would lend this thread's seat to an errand with no process.
        done = fastexec.Event()
        task = self._processes.submit(
            _perform_here,
            lambda task: done.set(),
            args=(step,),
            token=token,
            timeout=step.options.scope.timeout,
        )
        while not done.wait(_CANCEL_CHECK_INTERVAL):
            cancelled_at = task.token.cancelled_at
            if cancelled_at is not None and time.monotonic() > cancelled_at + _GRACE:
                task.kill()
        return task


def _blame(step: Step, error: BaseException) -> RenderError:
    """An error that names the step's source and page. It has no traceback, which is large."""
    label = step.document.label
    if isinstance(error, RenderError):
        return type(error)(label, step.page, error.cause)
    if isinstance(error, fastexec.WorkerCrashed):
        return RenderCrash(label, step.page, f"crashed: {error}")
    if isinstance(error, BrokenExecutor):  # no worker can start, whatever the source
        raise error
    if isinstance(error, MemoryError):
        return RenderError(label, step.page, "there is not enough memory for it")
    return RenderError(label, step.page, f"{type(error).__name__}: {error}")


# In the worker processes. The parent can name these without loading PDFium.


@functools.cache
def _studio() -> "Studio":
    """As an initializer, this keeps loading out of the first page's time."""
    gc.disable()  # nothing that is loaded will be garbage, now or at exit
    from fastexec.pdf.studio import Studio

    gc.freeze()
    gc.enable()
    return Studio()


def _perform_here(token: CancellationTokenEx, step: Step) -> object:
    return _studio().perform(token, step)

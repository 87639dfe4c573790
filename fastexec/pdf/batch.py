"""Rendering many files into a folder.

There is one task in flight per worker, and each task's reply submits the next. The worker that
ran the reply is the one free to take it, so it stays with the document that it has open.
"""

import functools
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import fastexec
from fastexec import CancelReason, ExecutorShutdown, ProcessExecutor, Task
from fastexec.pdf import tasks
from fastexec.pdf.errors import OutputError, PageTimeout, RenderCrash, RenderError
from fastexec.pdf.options import Options
from fastexec.pdf.output import discard_partial
from fastexec.pdf.plan import Document, Plan, Step
from fastexec.pdf.sources import Source, find_sources

_MAX_STRIKES = 3
_INTERRUPT_CHECK_INTERVAL = 0.1  # a signal may be delivered to another thread


class Progress(NamedTuple):
    finished_pages: int
    """Written or failed."""
    expected_pages: int


def start_workers(count: int | None) -> ProcessExecutor:
    return ProcessExecutor(count, initializer=tasks.studio, name="fastexec-render")


class Batch:
    """One run. Its results are true at every moment, also after an interruption."""

    def __init__(self, folder: str, options: Options) -> None:
        self._folder = folder
        self._options = options
        self._news: queue.SimpleQueue[Progress | BaseException | None] = queue.SimpleQueue()
        self._lock = threading.Lock()  # guards the rest
        self._plan = Plan(())
        self._idle_workers = 0
        self._in_flight = 0
        self._finished_pages = 0
        self.written_pages = 0
        self.failures: list[RenderError] = []
        self.stopped_early = False

    def run(
        self,
        inputs: Sequence[str],
        executor: ProcessExecutor,
        progress: Callable[[Progress], object],
    ) -> None:
        """Render until done, calling `progress` on this thread."""
        found = list(find_sources(inputs))
        with self._lock:
            self.failures += (error for error in found if isinstance(error, RenderError))
            self._plan = Plan(source for source in found if isinstance(source, Source))
            self._idle_workers = executor.get_stats().worker_count
            steps = self._take_steps_locked(None)
        self._submit(executor, steps)
        while True:
            try:
                news = self._news.get(timeout=_INTERRUPT_CHECK_INTERVAL)
            except queue.Empty:
                continue
            if news is None:
                return
            if isinstance(news, BaseException):
                raise news
            progress(news)

    def _take_steps_locked(self, current: Document | None) -> list[Step]:
        steps = []
        while self._idle_workers and not self.stopped_early:
            if (step := self._plan.next_step(current)) is None:
                break
            steps.append(step)
            self._idle_workers -= 1
            self._in_flight += 1
        if not self._in_flight:
            self._news.put(None)
        return steps

    def _submit(self, executor: ProcessExecutor, steps: list[Step]) -> None:
        options = self._options
        for step in steps:
            body: Callable[..., Any] = tasks.count_pages
            args: tuple[Any, ...] = (step.document.source.path, options.passwords)
            if step.page is not None:
                body = tasks.write_page
                target = step.document.source.output_path(self._folder, step.page)
                args += (step.page, options.appearance, target)
            reply = functools.partial(self._reply, executor, step)
            executor.submit(body, reply, args=args, timeout=options.timeout)

    def _reply(self, executor: ProcessExecutor, step: Step, task: Task[Any]) -> None:
        try:
            self._submit(executor, self._finish(step, task))
        except BaseException as error:  # a shutdown among them: the caller must not wait on
            self._news.put(error)

    def _finish(self, step: Step, task: Task[Any]) -> list[Step]:
        """Record a step's outcome, and take the steps that follow from it."""
        document, page = step
        if page is not None and (task.cancelled() or task.exception()):
            discard_partial(document.source.output_path(self._folder, page))
        failure = self._failure_of(step, task)
        pages: list[range] = []
        if page is None and failure is None:
            pages = self._options.pages.within(task.result())
            if not pages:
                cause = f"--pages matches none of its {task.result()} page(s)"
                failure = RenderError(document.source.path, None, cause)

        with self._lock:
            if page is None:
                self._plan.add_pages(document, pages)
            else:
                self._finished_pages += 1
                self.written_pages += failure is None
            self._note_failure_locked(document, failure)
            self._news.put(Progress(self._finished_pages, self._plan.expected_pages()))
            self._idle_workers += 1
            self._in_flight -= 1
            return self._take_steps_locked(document)

    def _note_failure_locked(self, document: Document, failure: RenderError | None) -> None:
        is_strike = isinstance(failure, PageTimeout | RenderCrash)
        document.strikes = document.strikes + 1 if is_strike else 0
        if failure is not None:
            self.failures.append(failure)
        if isinstance(failure, OutputError):
            self.stopped_early = True
        if document.strikes >= _MAX_STRIKES and (dropped := self._plan.abandon(document)):
            cause = (
                f"{dropped} more page(s) skipped after {_MAX_STRIKES} timeouts or crashes in a row"
            )
            self.failures.append(RenderError(document.source.path, None, cause))

    def _failure_of(self, step: Step, task: Task[Any]) -> RenderError | None:
        """What a step's file or page is to blame for. Any other failure is raised."""
        path, page = step.document.source.path, step.page
        if task.cancelled():
            if task.token.reason is not CancelReason.TIMEOUT:
                raise ExecutorShutdown("the workers were shut down")
            doing = "opening" if page is None else "rendering"
            return PageTimeout(path, page, f"{doing} timed out after {self._options.timeout:g} s")
        error = task.exception()
        if error is None:
            return None
        if isinstance(error, RenderError):
            return type(error)(path, page, error.cause)  # without its traceback, which is large
        if isinstance(error, MemoryError):
            return RenderError(path, page, "there is not enough memory for it")
        if isinstance(error, fastexec.WorkerCrashed):
            return RenderCrash(path, page, f"crashed: {error}")
        raise error

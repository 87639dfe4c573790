"""Renderer: warm workers, and everything that can be asked of them."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, Unpack

from fastexec import CancellationToken, CancellationTokenSourceEx, Dispatch, Priority, Task
from fastexec.pdf._backends import Backend
from fastexec.pdf._backends.local import LocalBackend
from fastexec.pdf._batch.batch import Batch
from fastexec.pdf._batch.resume import ResumeState
from fastexec.pdf._options import (
    Options,
    WorkerOptions,
    checks,
    options_for_files,
    options_in_memory,
    take,
)
from fastexec.pdf._protocol import CountPages, DrawPage, MeasurePages
from fastexec.pdf._storage.sinks import FolderSink
from fastexec.pdf._storage.sources import Input, Source, source_of
from fastexec.pdf.errors import ClusterError
from fastexec.pdf.options import FilesOptions, PageOptions, PagesOptions, Path
from fastexec.pdf.results import DocumentInfo, Page, Record, Report

if TYPE_CHECKING:
    from distributed import Client

_LOOK_AHEAD = 2  # pages for each worker


class Renderer:
    """Worker processes that stay warm. Any number of threads may share it.

    Every method takes `priority`, the lane that its pages wait in, and `token`, which cancels
    them. A `source` is a path, bytes or a binary file. A bad option raises TypeError or
    ValueError at the call, and a closed renderer ExecutorShutdown.

    Args:
        workers: How many processes. The default is the usable CPUs.
        memory_limit: Resident memory for each worker, in bytes or as text such as "2G". One that
            passes it fails its page, and is replaced. The default is its share of the usable
            memory, from 1 to 4 GiB.
        client: A Dask client, to do the work on its cluster.
        scheduler: The address of a Dask scheduler, likewise.
        idle_timeout: Seconds after which an idle worker ends. By default none does.
        fork_first: Fork the first workers, at once, as ProcessExecutor can.

    Raises:
        ClusterError: The cluster cannot be reached, or has another version of fastexec.
    """

    def __init__(
        self,
        workers: int | None = None,
        *,
        memory_limit: int | str | None = None,
        client: "Client | None" = None,
        scheduler: str | None = None,
        idle_timeout: float | None = None,
        fork_first: bool = False,
    ) -> None:
        given = {"workers": workers, "memory_limit": memory_limit, "scheduler": scheduler}
        self._backend = _open_backend(take(WorkerOptions, given), client, idle_timeout, fork_first)

    def info(
        self,
        source: Input,
        *,
        password: str | Iterable[str] | None = None,
        timeout: float | None = 60.0,
        priority: Priority = Priority.NORMAL,
        token: CancellationToken | None = None,
        reply: Callable[[Task[DocumentInfo]], object] | None = None,
        dispatch: Dispatch = Dispatch.WORKER,
    ) -> Task[DocumentInfo]:
        """Read a document's page count and sizes, drawing nothing.

        `password` and `timeout` are as in PageOptions, and `reply` and `dispatch` as in
        Executor.submit(). The task fails with a RenderError if the document cannot be opened.
        """
        options = options_in_memory({"password": password, "timeout": timeout})
        request = MeasurePages(source_of(source), options)
        return self._backend.submit(request, priority, token, reply, dispatch)

    def submit_page(
        self,
        source: Input,
        number: int,
        *,
        priority: Priority = Priority.NORMAL,
        token: CancellationToken | None = None,
        reply: Callable[[Task[Page]], object] | None = None,
        dispatch: Dispatch = Dispatch.WORKER,
        **options: Unpack[PageOptions],
    ) -> Task[Page]:
        """Draw the page of that `number`, from 1. The task fails with the page's RenderError.

        `reply` and `dispatch` are as in Executor.submit().
        """
        if "pages" in options:
            raise TypeError("submit_page() takes one page's number, and no pages=")
        checked = options_in_memory({**options, "pages": [number]})
        request = DrawPage(source_of(source), checked, checked.document.pages.spans[0][0])
        return self._backend.submit(request, priority, token, reply, dispatch)

    def render_pages(
        self,
        source: Input,
        *,
        priority: Priority = Priority.NORMAL,
        token: CancellationToken | None = None,
        **options: Unpack[PagesOptions],
    ) -> Generator[Page]:
        """The pages in order, drawn a few ahead of the reader. Closing it cancels the rest.

        Raises:
            RenderError: From the iteration, at the first page that fails.
            OperationCancelled: Likewise, once `token` is cancelled.
        """
        checked = options_in_memory({**options})
        return self._each_page(source_of(source), checked, Priority(priority), token)

    def render_files(
        self,
        inputs: Path | Iterable[Path],
        output: Path,
        *,
        priority: Priority = Priority.NORMAL,
        token: CancellationToken | None = None,
        progress: Callable[[Record], object] | None = None,
        estimate: Callable[[int], object] | None = None,
        **options: Unpack[FilesOptions],
    ) -> Report:
        """Render files and folders into a folder, doing only what earlier runs have left.

        A source or page that fails is recorded, and the rest go on. After any exception, the same
        call resumes.

        Args:
            inputs: PDFs, and folders to search for them.
            output: The folder for the pages and the manifest. It is made if need be.
            progress: Called on this thread with each page's or failed source's record.
            estimate: Called before `progress`, with how many records to expect in all.

        Raises:
            OperationCancelled: `token` was cancelled.
            FolderError: `output` is read-only, in use, or has a manifest that is not ours.
            OutputError: Nothing more can be written, as when the disk is full.
            ClusterError: The cluster cannot go on.
        """
        checked, priority = options_for_files({**options}), Priority(priority)
        paths, sink = checks.paths(inputs), FolderSink(checks.output_folder(output))
        stop = CancellationTokenSourceEx(*([] if token is None else [token]))
        report = Report()

        def announce(record: Record, expected: int) -> None:
            report.add(record)
            if estimate is not None:
                estimate(expected)
            if progress is not None:
                progress(record)

        if paths:
            with ResumeState(sink, paths, checked) as state:
                Batch(self._backend, state, sink, checked, priority, stop, announce).run(paths)
        return report

    def close(self, cancel_pending: bool = False) -> None:
        """Finish the submitted pages, or cancel them if `cancel_pending`, and end the workers."""
        try:
            self._backend.close(cancel_pending)
        except KeyboardInterrupt:
            self._backend.close(cancel_pending=True)
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        exc_type: type[BaseException] | None,
        exc_value: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close(cancel_pending=exc_type is not None)

    def _each_page(
        self, source: Source, options: Options, priority: Priority, token: CancellationToken | None
    ) -> Generator[Page]:
        counting = self._backend.submit(CountPages(source, options), priority, token)
        tasks: deque[Task[Any]] = deque([counting])
        try:
            page_count, version = counting.result()
            options.check_pages(source.name, page_count)
            drawings = (
                self._backend.submit(DrawPage(source.at(version), options, page), priority, token)
                for page in options.document.pages.within(page_count)
            )
            tasks = deque(itertools.islice(drawings, _LOOK_AHEAD * self._backend.count_workers()))
            while tasks:
                tasks[0].result()  # in place, so that an interrupt cancels it too
                if token is not None:
                    token.throw_if_cancelled()
                tasks.extend(itertools.islice(drawings, 1))
                yield tasks.popleft().result()
        finally:
            for task in tasks:
                task.cancel()


def _open_backend(
    options: WorkerOptions, client: "Client | None", idle_timeout: float | None, fork_first: bool
) -> Backend:
    if client is None and options.scheduler is None:
        return LocalBackend(options.workers, options.memory_limit, idle_timeout, fork_first)
    if options.workers is not None or (client is not None and options.scheduler is not None):
        raise ValueError("give only one of workers, scheduler and client")
    try:
        from fastexec.pdf._backends.dask.backend import DaskBackend
    except ImportError as error:
        raise ClusterError(
            f"a cluster needs the dask extra ({error}): in fastexec's source folder, run "
            "pip install '.[dask]'"
        ) from None
    return DaskBackend(client, options.scheduler, options.memory_limit, idle_timeout)

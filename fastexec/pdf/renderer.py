"""Renderer: warm workers, and everything that can be asked of them."""

import contextlib
import os
from collections.abc import Callable, Iterable, Sequence
from types import TracebackType
from typing import TYPE_CHECKING, Literal, Self, Unpack

from fastexec import (
    CancellationToken,
    CancellationTokenSourceEx,
    Dispatch,
    ExecutorStats,
    Priority,
    Task,
)
from fastexec.pdf import _urls
from fastexec.pdf._backends import Backend
from fastexec.pdf._backends.local import LocalBackend
from fastexec.pdf._options import (
    WorkerOptions,
    checks,
    options_for_files,
    options_in_memory,
    take,
)
from fastexec.pdf._protocol import DrawPage, MeasurePages
from fastexec.pdf._storage.sources import Input, Source, source_of
from fastexec.pdf.document import Document
from fastexec.pdf.errors import ClusterError, InvalidDocument, RenderError
from fastexec.pdf.options import FilesOptions, PageOptions, PagesOptions, Path
from fastexec.pdf.results import DocumentInfo, Page, Record, Report
from fastexec.pdf.streams import PageStream
lazy from fastexec.pdf._batch.batch import Batch
lazy from fastexec.pdf._batch.resume import ResumeState
lazy from fastexec.pdf._storage.opening import sink_of

if TYPE_CHECKING:
    from distributed import Client


class Renderer:
    """Worker processes that stay warm. Any number of threads may share it.

    Every method takes `priority`, the lane that its pages wait in, and `token`, which cancels
    them. A `source` is a path, a URL, bytes, a binary file or a Document. A bad option raises
    TypeError or ValueError at the call, and a closed renderer ExecutorShutdown.

    Args:
        workers: How many processes. The default is the usable CPUs.
        memory_limit: Resident memory for each worker, in bytes or as text such as "2G". One that
            passes it fails its page, and is replaced. The default is its share of the usable
            memory, from 1 to 4 GiB.
        queue_capacity: How many pages may wait for a worker. Past that, submit_page() and info()
            raise QueueFull, and the other calls wait for room. The default is no limit.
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
        queue_capacity: int | None = None,
        client: "Client | None" = None,  # noqa: UP037 (it must be readable without Dask)
        scheduler: str | None = None,
        idle_timeout: float | None = None,
        fork_first: bool = False,
    ) -> None:
        given = {"workers": workers, "memory_limit": memory_limit, "scheduler": scheduler}
        self._backend = _open_backend(
            take(WorkerOptions, given), client, idle_timeout, fork_first, queue_capacity
        )

    def info(
        self,
        source: Input,
        *,
        password: str | Iterable[str] | None = None,
        timeout: float | None = 60.0,
        box: Literal["crop", "media"] = "crop",
        priority: Priority = Priority.NORMAL,
        token: CancellationToken | None = None,
        reply: Callable[[Task[DocumentInfo]], object] | None = None,
        dispatch: Dispatch = Dispatch.WORKER,
    ) -> Task[DocumentInfo]:
        """Read a document's page count, sizes and metadata, drawing nothing.

        `password`, `timeout` and `box` are as in PageOptions, and `reply` and `dispatch` as in
        Executor.submit(). The task fails with a RenderError if the document cannot be opened.
        """
        options = options_in_memory({"password": password, "timeout": timeout, "box": box})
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
    ) -> PageStream[Page]:
        """The pages in order, drawn a few ahead of the reader. Closing it cancels the rest.

        Raises:
            RenderError: From the iteration, at the first page that fails.
            OperationCancelled: Likewise, once `token` is cancelled.
        """
        checked = options_in_memory({**options})
        keyed = [((found := source_of(source)).name, found)]
        return PageStream(self._backend, keyed, checked, Priority(priority), token, is_batch=False)

    def stream(
        self,
        sources: Iterable[Input | tuple[object, Input]],
        *,
        ordered: bool = True,
        priority: Priority = Priority.NORMAL,
        token: CancellationToken | None = None,
        **options: Unpack[PagesOptions],
    ) -> PageStream[Page | RenderError]:
        """The pages of many documents. A failure is yielded as a RenderError, and the rest go on.

        Args:
            sources: Sources, or (key, source) pairs. They are taken as they are needed. An item's
                `source` is that key, or else the path or name.
            ordered: With False, each page comes as soon as it is drawn.

        Raises:
            OperationCancelled: From the iteration, once `token` is cancelled.
            TypeError: Likewise, for an item that is no source. That, or an error of `sources`
                itself, comes after the pages of the earlier ones.
        """
        checked = options_in_memory({**options})
        if isinstance(sources, str | bytes | bytearray | os.PathLike) or hasattr(sources, "read"):
            raise TypeError("sources must be an iterable of sources: put a single one in a list")
        keyed, lane = map(_keyed, sources), Priority(priority)
        return PageStream(
            self._backend, keyed, checked, lane, token, is_batch=True, ordered=checks.flag(ordered)
        )

    def render_files(
        self,
        inputs: Path | Document | Iterable[Path | Document],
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
            inputs: PDFs, and folders and archives to search for them, as paths or URLs; and
                Documents that have file names.
            output: The folder or URL for the pages and the manifest. It is made if need be.
            progress: Called on this thread with each page's or failed source's record.
            estimate: Called before `progress`, with how many records to expect in all.

        Raises:
            OperationCancelled: `token` was cancelled.
            FolderError: `output` is read-only, in use, or has a manifest that is not ours.
            OutputError: Nothing more can be written, as when the disk is full.
            StorageError: An input's storage refuses the credentials, or does not answer.
            ClusterError: The cluster cannot go on.
        """
        checked, priority = options_for_files({**options}), Priority(priority)
        given = [inputs] if isinstance(inputs, str | bytes | os.PathLike | Document) else inputs
        paths: Sequence[str | Source] = (
            given
            if isinstance(given, checks.Locations)
            else [
                source_of(each) if isinstance(each, Document) else checks.location(each)
                for each in given
            ]
        )
        sink = sink_of(output)
        self._backend.check_open()
        stop = CancellationTokenSourceEx(*([] if token is None else [token]))
        report = Report()

        def announce(record: Record, expected: int) -> None:
            report.add(record)
            if estimate is not None:
                estimate(expected)
            if progress is not None:
                progress(record)

        if paths:
            with _urls.stop.set(token), ResumeState(sink, paths, checked) as state:
                Batch(self._backend, state, paths, checked, priority, stop, announce).run()
        return report

    def get_stats(self) -> ExecutorStats:
        """Its executor's counters. A task is a page, or a few quick pages of render_files()."""
        return self._backend.get_stats()

    def trace(self, path: Path) -> contextlib.AbstractContextManager[None]:
        """As Executor.trace(), with each page's phases. On a cluster it shows only the chunks."""
        return self._backend.trace(path)

    def resize(self, workers: int) -> None:
        """Have this many `workers`. Raises ValueError for fewer than one, or on a cluster."""
        self._backend.resize(take(WorkerOptions, {"workers": workers}).workers or 1)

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


def _keyed(item: Input | tuple[object, Input]) -> tuple[object, Source | RenderError]:
    if isinstance(item, tuple) and len(item) != 2:
        raise TypeError(f"a tuple in sources must be a key and a source, not {len(item)} items")
    given = item[1] if isinstance(item, tuple) else item
    found: Source | RenderError
    try:
        name = (found := source_of(given)).name
    except RenderError as error:
        name, found = error.source, error
    except (OSError, ValueError) as error:  # a file that is closed or breaks off, or an empty path
        name = str(getattr(given, "name", given))
        found = InvalidDocument(name, None, f"it cannot be read: {error}")
    return item[0] if isinstance(item, tuple) else name, found


def _open_backend(
    options: WorkerOptions,
    client: Client | None,
    idle_timeout: float | None,
    fork_first: bool,
    capacity: int | None,
) -> Backend:
    if client is None and options.scheduler is None:
        return LocalBackend(
            options.workers, options.memory_limit, idle_timeout, fork_first, capacity
        )
    if options.workers is not None or (client is not None and options.scheduler is not None):
        raise ValueError("give only one of workers, scheduler and client")
    try:
        from fastexec.pdf._backends.dask.backend import DaskBackend
    except ImportError as error:
        raise ClusterError(
            f"a cluster needs the dask extra ({error}): in fastexec's source folder, run "
            "pip install '.[dask]'"
        ) from None
    return DaskBackend(client, options.scheduler, options.memory_limit, idle_timeout, capacity)

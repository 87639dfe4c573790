"""Renderer: warm workers, and everything that can be asked of them."""

import contextlib
import itertools
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from fastexec import CancellationToken, CancellationTokenSourceEx, Dispatch, Priority, Task
from fastexec.pdf import checks
from fastexec.pdf.batch import Batch
from fastexec.pdf.dispatcher import Dispatcher
from fastexec.pdf.errors import ClusterError
from fastexec.pdf.ledger import Ledger
from fastexec.pdf.manifest import Manifest
from fastexec.pdf.options import Options, Staffing, options_for_files, options_in_memory, take
from fastexec.pdf.page import DocumentInfo, Page
from fastexec.pdf.records import Record, Report
from fastexec.pdf.steps import Action, Document, Input, Step, Workshop
from fastexec.pdf.workshop import LocalWorkshop

if TYPE_CHECKING:
    from distributed import Client

Path = str | os.PathLike[str]

_LOOK_AHEAD = 2  # pages for each worker


class Renderer:
    """Worker processes that stay warm. Any number of threads may share it.

    `workers` defaults to the usable CPUs. A worker that passes `memory_limit`, in bytes or as
    text such as "2G", fails its page and is replaced. With a Dask `client`, or the address of a
    `scheduler`, the work is done on that cluster. Idle workers end after `idle_timeout` seconds.
    `fork_first` is ProcessExecutor's, and forks at once.

    The methods' `options` are the command's, such as dpi=200, max_side=2048 or forms=False.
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
        workshop = _open_workshop(take(Staffing, given), client, idle_timeout, fork_first)
        self._dispatcher = Dispatcher(workshop, idle_timeout)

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
        """A task with the document's page count and sizes. It draws nothing."""
        options = options_in_memory({"password": password, "timeout": timeout})
        step = Step(Action.MEASURE, Document.of(source), options)
        return self._dispatcher.submit(step, priority, token, reply, dispatch)

    def submit_page(
        self,
        source: Input,
        number: int,
        *,
        priority: Priority = Priority.NORMAL,
        token: CancellationToken | None = None,
        reply: Callable[[Task[Page]], object] | None = None,
        dispatch: Dispatch = Dispatch.WORKER,
        **options: Any,
    ) -> Task[Page]:
        """A task with one Page, or its RenderError. Pages are numbered from 1."""
        if "pages" in options:
            raise TypeError("submit_page() takes one page's number, and no pages=")
        settled = options_in_memory(options | {"pages": [number]})
        step = Step(Action.DRAW, Document.of(source), settled, settled.scope.pages.spans[0][0])
        return self._dispatcher.submit(step, priority, token, reply, dispatch)

    def render_pages(
        self,
        source: Input,
        *,
        priority: Priority = Priority.NORMAL,
        token: CancellationToken | None = None,
        **options: Any,
    ) -> Generator[Page]:
        """The pages of a path, bytes or binary file, in order, drawn a few ahead of the reader.

        It raises the RenderError of the first page that fails. Closing it cancels the rest.
        """
        settled = options_in_memory(options)
        return self._each_page(Document.of(source), settled, Priority(priority), token)

    def render_files(
        self,
        inputs: Path | Iterable[Path],
        output: Path,
        *,
        priority: Priority = Priority.NORMAL,
        token: CancellationToken | None = None,
        progress: Callable[[Record], object] | None = None,
        estimate: Callable[[int], object] | None = None,
        **options: Any,
    ) -> Report:
        """Render files and folders into `output`, doing only what earlier runs have left.

        A source or page that fails is recorded, and the rest go on. `progress(record)` is called
        on this thread, each time after `estimate(count)` has told how many to expect in all.
        It raises OperationCancelled if `token` is cancelled, and OutputError if nothing more can
        be written. The same call then resumes.
        """
        settled, priority = options_for_files(options), Priority(priority)
        paths, folder = checks.paths(inputs), checks.absolute_path(output)
        stop = CancellationTokenSourceEx(*([] if token is None else [token]))
        report = Report()

        def announce(record: Record, expected: int) -> None:
            report.add(record)
            if estimate is not None:
                estimate(expected)
            if progress is not None:
                progress(record)

        if paths:
            with contextlib.closing(Manifest(folder)) as manifest:
                ledger = Ledger(manifest, paths, settled)
                Batch(self._dispatcher, ledger, folder, settled, priority, stop, announce).run(
                    paths
                )
        return report

    def close(self, cancel_pending: bool = False) -> None:
        """Finish the submitted pages, or cancel them, and end the workers."""
        self._dispatcher.close(cancel_pending)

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
        self,
        document: Document,
        options: Options,
        priority: Priority,
        token: CancellationToken | None,
    ) -> Generator[Page]:
        def submit(action: Action, page: int | None = None) -> Task[Any]:
            return self._dispatcher.submit(Step(action, document, options, page), priority, token)

        tasks = deque([submit(Action.COUNT)])
        try:
            page_count = tasks[0].result()
            options.scope.pages.check_against(document.label, page_count)
            drawings = (
                submit(Action.DRAW, page) for page in options.scope.pages.within(page_count)
            )
            tasks = deque(itertools.islice(drawings, _LOOK_AHEAD * self._dispatcher.pace().errands))
            while tasks:
                tasks[0].result()  # in place, so that an interrupt cancels it too
                if token is not None:
                    token.throw_if_cancelled()
                tasks.extend(itertools.islice(drawings, 1))
                yield tasks.popleft().result()
        finally:
            for task in tasks:
                task.cancel()


def _open_workshop(
    staffing: Staffing, client: "Client | None", idle_timeout: float | None, fork_first: bool
) -> Workshop:
    if client is None and staffing.scheduler is None:
        return LocalWorkshop(staffing.workers, staffing.memory_limit, idle_timeout, fork_first)
    if staffing.workers is not None or (client is not None and staffing.scheduler is not None):
        raise ValueError("give only one of workers, scheduler and client")
    try:
        from fastexec.pdf.cluster.workshop import ClusterWorkshop
    except ImportError as error:
        raise ClusterError(
            f"a cluster needs the dask extra ({error}): in fastexec's source folder, run "
            "pip install '.[dask]'"
        ) from None
    return ClusterWorkshop(client, staffing.scheduler, staffing.memory_limit)

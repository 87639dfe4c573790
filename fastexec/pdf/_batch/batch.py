"""Rendering many files into a sink.

All planning and recording is done on the caller's thread, so nothing here needs a lock, and a
slow progress callback holds the workers back instead of filling the memory.
"""

import contextlib
from collections import Counter, deque
from collections.abc import Callable, Sequence

import fastexec
from fastexec import CancellationTokenSourceEx, Priority, QueueFull, Task
from fastexec.pdf._backends import ROOM_INTERVAL, Backend
from fastexec.pdf._batch.multipage import PageSpool
from fastexec.pdf._batch.plan import OpenDocument, Plan, PlannedPage
from fastexec.pdf._batch.resume import ResumeState
from fastexec.pdf._failures import NOT_TRIED
from fastexec.pdf._options import Options
from fastexec.pdf._protocol import (
    BatchRequest,
    CountPages,
    Destination,
    HeldPage,
    Outcome,
    PageCount,
    WritePage,
)
from fastexec.pdf._storage.discovery import NamedSource, find_sources
from fastexec.pdf._storage.sinks import MULTIPAGE, Sink, as_render_errors, page_file_name
from fastexec.pdf._storage.sources import Source
from fastexec.pdf.errors import OutputError, RenderError
from fastexec.pdf.results import Record

_CHECK_INTERVAL = 1.0  # a cluster may have grown, or a checkpoint be due
_MAX_RESTARTS = 3  # of a source that changes while it is being rendered

ChunkTask = Task[list[Outcome]]


class Batch:
    def __init__(
        self,
        backend: Backend,
        state: ResumeState,
        sink: Sink,
        options: Options,
        priority: Priority,
        stop: CancellationTokenSourceEx,
        announce: Callable[[Record, int], object],
    ) -> None:
        """`announce` gets each record, and an estimate of how many there will be in all."""
        self._backend = backend
        self._state = state
        self._sink = sink
        self._options = options
        self._priority = priority
        self._stop = stop
        self._announce = announce
        self._plan = Plan(self._open_next_document)
        self._under_way: dict[ChunkTask, list[PlannedPage]] = {}
        self._finished: deque[ChunkTask] = deque()
        self._one_has_finished = fastexec.Event()
        self._unopened: deque[NamedSource | RenderError] = deque()
        self._is_queue_full = False
        self._restarts: Counter[str] = Counter()
        self._source_count = self._sized_sources = self._sized_records = 0

    def run(self, inputs: Sequence[str | Source]) -> None:
        self._unopened.extend(find_sources(inputs, self._state.root))
        self._source_count = len(self._unopened)
        names = (s.source if isinstance(s, RenderError) else s.source.name for s in self._unopened)
        for folder in sorted({path for path in inputs if isinstance(path, str)}.difference(names)):
            self._state.clear_failure(folder)
        try:
            while self._submit_chunks():
                with fastexec.blocking():
                    self._one_has_finished.wait(
                        ROOM_INTERVAL if self._is_queue_full else _CHECK_INTERVAL
                    )
                self._one_has_finished.clear()
                while self._finished:
                    self._take_in(self._finished.popleft())
                self._state.checkpoints.advance()
        finally:
            self._wind_down()

    def _wind_down(self) -> None:
        """Stop what is under way, and keep the pages that were finished meanwhile."""
        self._stop.cancel()
        fastexec.wait(self._under_way)
        for document in self._plan.documents:
            if document.spool is not None:
                document.spool.close()
            self._sink.discard_partials(document.named.folder)
        for task, chunk in self._under_way.items():
            if not task.cancelled() and task.exception() is None:
                for planned, outcome in zip(chunk, task.result(), strict=False):
                    if isinstance(outcome, Record):
                        self._record(outcome, planned.document)

    # Going out

    def _submit_chunks(self) -> bool:
        """Return whether any is under way, or waits for room."""
        self._stop.token.throw_if_cancelled()
        self._is_queue_full = False
        policy = self._backend.chunk_policy()
        while len(self._under_way) < policy.chunks and (chunk := self._plan.take(policy)):
            requests = [self._request_for(*planned) for planned in chunk]
            try:
                task = self._backend.submit_chunk(
                    requests, self._priority, self._stop.token, self._on_finished
                )
            except QueueFull:
                self._settle(chunk, range(0))
                self._is_queue_full = True
                return True
            self._under_way[task] = chunk
        return bool(self._under_way)

    def _request_for(self, document: OpenDocument, page: int | None) -> BatchRequest:
        if page is None:
            return CountPages(document.source, self._options)
        assert document.claimed is not None
        document.started.add(page)
        if foreign := document.claimed.foreign:
            foreign &= {page_file_name(page, kind) for kind in self._state.kinds}
        to = Destination(self._sink, document.named.folder, foreign, document.claimed.fonts)
        return WritePage(document.source, self._options, page, to)

    def _open_next_document(self) -> OpenDocument | None:
        """Deal with sources until one needs a worker."""
        while self._unopened:
            self._stop.token.throw_if_cancelled()
            named = self._unopened.popleft()
            try:
                if isinstance(named, RenderError):
                    raise named
                document = OpenDocument(named, named.source.identify())
            except RenderError as error:
                self._fail_source(error, None)
                continue
            if failure := self._state.earlier_failure(named, document.version):
                self._note_size(1)
                self._tell(failure)
            elif not self._skip_if_finished(document):
                document.pages.append(None)
            if document.pages:
                return document
        return None

    def _skip_if_finished(self, document: OpenDocument) -> bool:
        """Any other is opened before it is claimed, so that a wrong password voids no page."""
        page_count = self._state.page_count(document.named, document.version)
        if page_count is None:
            return False
        document.reviewed = list(self._state.review(document.named, document.version, page_count))
        if any(isinstance(page, int) for page in document.reviewed):
            return False
        self._add_pages(document, page_count)
        return True

    def _add_pages(self, document: OpenDocument, page_count: int) -> None:
        named, version = document.named, document.version
        reviewed, document.reviewed = document.reviewed, []
        if page_count != self._state.page_count(named, version):
            reviewed = list(self._state.review(named, version, page_count))
        missing = [page for page in reviewed if isinstance(page, int)]
        if missing and self._options.output.multipage:  # the file is written whole, or not at all
            failed = [each for each in reviewed if isinstance(each, Record) and each.error]
            missing = [] if failed else list(self._options.document.pages.within(page_count))
            reviewed = [*failed, *missing]
        try:
            self._options.check_pages(named.source.name, page_count)
            if missing:
                document.claimed = self._state.claim(named, version, page_count, missing)
        except OutputError:
            raise
        except RenderError as error:
            self._fail_source(error, document)
            return
        if missing and self._options.output.multipage:
            document.spool = PageSpool(self._sink)
        self._state.clear_failure(named.source.name, version)
        document.pages.extend(missing)
        self._note_size(len(reviewed))
        for record in reviewed:
            if isinstance(record, Record):
                self._tell(record)

    # Coming back

    def _on_finished(self, task: ChunkTask) -> None:
        """The one method that other threads call."""
        self._finished.append(task)
        self._one_has_finished.set()

    def _take_in(self, task: ChunkTask) -> None:
        chunk = self._under_way.pop(task)
        error = task.exception()
        outcomes = deque([error] if isinstance(error, RenderError) else task.result())
        first = _place_of(error, chunk) if isinstance(error, RenderError) else 0
        if first:  # the outcomes of those before it are lost, so they are drawn again
            chunk[first].document.failures.note_success()
        done = range(first, first + len(outcomes))
        pages = iter(chunk[first:])
        try:
            while outcomes:
                self._take_in_outcome(*next(pages), outcomes.popleft())
        finally:  # the run is stopping, and the rest are on the disk all the same
            for planned, outcome in zip(pages, outcomes, strict=False):
                if isinstance(outcome, Record):
                    with contextlib.suppress(OutputError):
                        self._state.write(outcome.of_version(*planned.document.version))
        self._settle(chunk, done)

    def _settle(self, chunk: list[PlannedPage], done: range) -> None:
        for document in self._plan.settle(chunk, done):
            self._close(document)

    def _take_in_outcome(self, document: OpenDocument, page: int | None, outcome: Outcome) -> None:
        if isinstance(outcome, OutputError):
            raise outcome
        if document.has_changed or (isinstance(outcome, RenderError) and self._restart(document)):
            return
        document.failures.note(outcome)
        if isinstance(outcome, Record):
            self._plan.note_duration(document, outcome.seconds or 0.0)
            self._record(outcome, document)
        elif isinstance(outcome, HeldPage):
            self._plan.note_duration(document, outcome.record.seconds or 0.0)
            if document.spool is not None:
                with self._writing(document):
                    document.spool.add(outcome)
        elif isinstance(outcome, PageCount):
            self._add_pages(document, outcome.pages)
        elif page is None:
            self._fail_source(outcome, document)
        else:
            self._record(Record.of(outcome), document)
            if document.spool is not None:
                document.spool.close()
                document.spool = None

    def _restart(self, document: OpenDocument) -> bool:
        """If the source has changed, drop this version and return True."""
        source = document.named.source
        with contextlib.suppress(RenderError):  # if it is gone, each page fails with that
            if source.identify() != document.identity:
                self._restarts[source.name] += 1
                document.has_changed = self._restarts[source.name] <= _MAX_RESTARTS
        return document.has_changed

    def _close(self, document: OpenDocument) -> None:
        """None of its requests is under way any more."""
        if document.claimed is not None:
            self._sink.discard_partials(document.named.folder)
        # A replacement with the same size and time has made no page fail, so look once more.
        if document.has_changed or (document.started and self._restart(document)):
            document.pages.clear()
            if document.claimed is not None:
                self._state.abandon(document.named, document.claimed, document.started)
            self._unopened.appendleft(document.named)
        elif document.spool is not None:
            self._write_multipage(document, document.spool)
        if document.spool is not None:
            document.spool.close()
        while document.pages:
            error = RenderError(document.source.name, document.pages.popleft(), NOT_TRIED)
            self._record(Record.of(error), document)

    def _write_multipage(self, document: OpenDocument, spool: PageSpool) -> None:
        assert document.claimed is not None
        is_foreign = page_file_name(0, MULTIPAGE) in document.claimed.foreign
        try:
            with self._writing(document):
                records = spool.write(document.named.folder, is_foreign, self._stop.token)
        except OutputError:
            raise
        except RenderError as error:
            self._record(Record.of(error), document)
        except OverflowError:
            cause = "its pages would pass the 4 GB that one TIFF file can hold"
            self._record(Record.of(RenderError(document.source.name, None, cause)), document)
        else:
            for record in records:
                self._record(record, document)

    def _writing(self, document: OpenDocument) -> contextlib.AbstractContextManager[None]:
        where, option = (document.source.name, None), self._options.name_of("overwrite")
        return as_render_errors(self._sink, document.named.folder, where, option)

    # Records

    def _fail_source(self, error: RenderError, document: OpenDocument | None) -> None:
        self._note_size(1)
        self._record(Record.of(error), document)

    def _record(self, record: Record, document: OpenDocument | None) -> None:
        if document is not None:
            record = record.of_version(*document.version)
            claimed = document.claimed
            if claimed is not None and record.status == "done" and record.page in claimed.restyled:
                record = record._replace(replaced=True)
        self._state.write(record)
        self._tell(record)

    def _note_size(self, records: int) -> None:
        self._sized_sources += 1
        self._sized_records += records

    def _tell(self, record: Record) -> None:
        # The sources that nobody has opened are taken to be like the others.
        self._announce(record, self._sized_records * self._source_count // self._sized_sources)


def _place_of(error: RenderError, chunk: list[PlannedPage]) -> int:
    pages = [(document.source.name, page) for document, page in chunk]
    return pages.index((error.source, error.page)) if (error.source, error.page) in pages else 0

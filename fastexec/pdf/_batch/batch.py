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
from fastexec.pdf._batch.intake import Intake
from fastexec.pdf._batch.multipage import PageSpool
from fastexec.pdf._batch.plan import OpenDocument, Plan, PlannedPage
from fastexec.pdf._batch.resume import ResumeState
from fastexec.pdf._batch.uploads import Uploads
from fastexec.pdf._failures import NOT_TRIED
from fastexec.pdf._options import Options
from fastexec.pdf._protocol import (
    BatchRequest,
    CountPages,
    Destination,
    HeldPage,
    Outcome,
    PageCount,
    UnwrittenPage,
    WritePage,
)
from fastexec.pdf._storage.discovery import Discovery, Found, Searched, with_fetch
from fastexec.pdf._storage.naming import MULTIPAGE_NAME, page_file_name
from fastexec.pdf._storage.sinks import as_render_errors
from fastexec.pdf._storage.sources import RemoteSource, Source
from fastexec.pdf.errors import OutputError, RenderError
from fastexec.pdf.results import Record
lazy from fastexec.pdf._batch.tar_shards import TarWriter

_CHECK_INTERVAL = 1.0  # a cluster may have grown, or a checkpoint be due
_MAX_RESTARTS = 3  # of a source that changes while it is being rendered
_LAST_WRITES_SECONDS = 0.5  # for which a stopping run retries storage that does not answer

ChunkTask = Task[list[Outcome]]


class Batch:
    def __init__(
        self,
        backend: Backend,
        state: ResumeState,
        inputs: Sequence[str | Source],
        options: Options,
        priority: Priority,
        stop: CancellationTokenSourceEx,
        announce: Callable[[Record, int], object],
    ) -> None:
        """`announce` gets each record, and an estimate of how many there will be in all."""
        self._backend = backend
        self._state = state
        self._sink = state.sink
        self._options = options
        self._priority = priority
        self._stop = stop
        self._announce = announce
        self._under_way: dict[ChunkTask, list[PlannedPage]] = {}
        self._finished: deque[ChunkTask] = deque()
        self._one_has_finished = fastexec.Event()
        self._discovery = Discovery(inputs, state.root, options.output)
        self._intake = Intake(
            iter(self._discovery), self._sink, self._examine, self._wake, stop.token
        )
        self._plan = Plan(self._intake.take)
        self._give_up = CancellationTokenSourceEx()  # on pages that are drawn but not yet stored
        self._uploads = Uploads(self._wake, self._give_up.token)
        size = options.output.tar
        self._tars = None if size is None else TarWriter(state.manifest, size, self._give_up.token)
        self._is_queue_full = False
        self._restarts: Counter[str] = Counter()
        self._sized_sources = self._sized_records = self._told = 0

    def run(self) -> None:
        with contextlib.closing(self._discovery), self._backend.backlog() as note_backlog:
            try:
                while self._submit_chunks():
                    note_backlog(self._plan.seconds_for(self._expected() - self._told))
                    self._take_in_what_has_finished()
                if self._tars is not None:
                    self._tars.close()
            finally:
                self._wind_down()

    def _take_in_what_has_finished(self) -> None:
        with fastexec.blocking():
            self._one_has_finished.wait(ROOM_INTERVAL if self._is_queue_full else _CHECK_INTERVAL)
        self._one_has_finished.clear()
        while self._finished:
            self._take_in(self._finished.popleft())
        self._take_in_uploads()
        self._state.checkpoints.advance()

    def _wind_down(self) -> None:
        """Stop what is under way, and keep the pages that were finished meanwhile."""
        self._stop.cancel()
        self._give_up.cancel_after(_LAST_WRITES_SECONDS)
        with contextlib.ExitStack() as last:
            last.callback(self._finish_writing)
            fastexec.wait(self._under_way)
            for document in self._plan.documents:
                if document.spool is not None:
                    document.spool.close()
                self._discard_partials(document)
            for task, chunk in self._under_way.items():
                if not task.cancelled() and task.exception() is None:
                    for planned, outcome in zip(chunk, task.result(), strict=False):
                        if isinstance(outcome, Record):
                            self._record(outcome, planned.document)

    def _finish_writing(self) -> None:
        """Whatever has stopped the run is the error to raise, and not one of these."""
        for document, task in self._uploads.take_finished(wait=True):
            if not task.cancelled() and task.exception() is None:
                with contextlib.suppress(OutputError):
                    self._enter(task.result(), document)
        if self._tars is not None:
            with contextlib.suppress(OutputError, fastexec.OperationCancelled):
                self._tars.close()

    # Going out

    def _submit_chunks(self) -> bool:
        """Return whether any is under way, or waits for room."""
        self._stop.token.throw_if_cancelled()
        self._is_queue_full = False
        policy = self._backend.chunk_policy()
        room = 0 if self._uploads.is_full else policy.chunks
        while len(self._under_way) < room and (chunk := self._plan.take(policy)):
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
        return bool(self._under_way or self._uploads) or self._intake.is_waiting

    def _request_for(self, document: OpenDocument, page: int | None) -> BatchRequest:
        if page is None:
            return CountPages(document.source, self._options)
        return self._writing_of(document, page)

    def _writing_of(self, document: OpenDocument, page: int) -> WritePage:
        assert document.claimed is not None
        document.started.add(page)
        if foreign := document.claimed.foreign:
            foreign &= {page_file_name(page, kind) for kind in self._state.kinds}
        to = Destination(self._sink, document.named.place, foreign, document.claimed.fonts)
        return WritePage(document.source, self._options, page, to)

    def _examine(self, found: Found) -> OpenDocument | None:
        """Deal with it here, unless it needs a worker."""
        if isinstance(found, Searched):
            self._state.clear_failures_in(found.path)
            return None
        try:
            if isinstance(found, RenderError):
                raise found
            identity = found.source.identify()
        except OutputError:
            raise
        except RenderError as error:
            self._fail_source(error, None)
            return None
        if isinstance(found.source, RemoteSource) and self._backend.is_local:
            found = with_fetch(found, identity.version)
        document = OpenDocument(found, identity)
        if failure := self._state.earlier_failure(found, document.version):
            self._note_size(1)
            self._tell(failure)
        elif not self._skip_if_finished(document):
            document.pages.append(None)
        return document if document.pages else None

    def _skip_if_finished(self, document: OpenDocument) -> bool:
        """Any other is opened before it is claimed, so that a wrong password voids no page."""
        page_count = self._state.page_count(document.named, document.version)
        if page_count is None:
            return False
        document.reviewed = list(self._state.review(document.named, document.version, page_count))
        if any(isinstance(page, int) for page in document.reviewed):
            return False
        if document.named.place.is_pattern and self._state.follows_a_kill:
            self._discard_partials(document)
        self._add_pages(document, PageCount(page_count, document.version))
        members = self._state.members(document.named, document.version)
        self._intake.put_first(self._discovery.members_of(document.named, members))
        return True

    def _add_pages(self, document: OpenDocument, count: PageCount) -> None:
        named, version, page_count = document.named, document.version, count.pages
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
                document.claimed = self._state.claim(named, version, count, missing)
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
        """Other threads call only this and _wake()."""
        self._finished.append(task)
        self._wake()

    def _wake(self, task: object = None) -> None:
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
            self._hold(document, outcome)
        elif isinstance(outcome, PageCount):
            self._add_pages(document, outcome)
            portfolio = document.named._replace(source=document.source, fetch=None)
            self._intake.put_first(self._discovery.members_of(portfolio, outcome.members))
        elif isinstance(outcome, UnwrittenPage):
            self._plan.note_duration(document, outcome.record.seconds or 0.0)
            self._store(document, self._writing_of(document, outcome.record.page or 0), outcome)
        elif page is None:
            self._fail_source(outcome, document)
        else:
            self._fail_page(document, outcome)

    def _hold(self, document: OpenDocument, page: HeldPage) -> None:
        try:
            with self._writing(document):
                if document.spool is not None:
                    document.spool.add(page)
        except OutputError:
            raise
        except RenderError as error:
            self._fail_page(document, error)

    def _fail_page(self, document: OpenDocument, error: RenderError) -> None:
        self._record(Record.of(error), document)
        if document.spool is not None:
            document.spool.close()
            document.spool, document.is_given_up = None, True

    def _store(self, document: OpenDocument, request: WritePage, page: UnwrittenPage) -> None:
        if self._tars is None:
            self._uploads.start(document, request, page)
        else:
            self._tell(self._tars.add(request, page, lambda record: self._enter(record, document)))

    def _take_in_uploads(self, *, wait: bool = False) -> None:
        for document, task in self._uploads.take_finished(wait=wait):
            try:
                record = task.result()
            except OutputError:
                raise
            except RenderError as error:
                record = Record.of(error)
            self._record(record, document)

    def _restart(self, document: OpenDocument) -> bool:
        """If the source has changed, drop this version and return True."""
        source = document.named.source.at(None)
        with contextlib.suppress(RenderError):  # if it is gone, each page fails with that
            if source.identify() != document.identity:
                self._restarts[source.name] += 1
                document.has_changed = self._restarts[source.name] <= _MAX_RESTARTS
        return document.has_changed

    def _close(self, document: OpenDocument) -> None:
        """None of its requests is under way any more."""
        if document.claimed is not None:
            self._discard_partials(document)
        # A replacement with the same size and time has made no page fail, so look once more.
        if document.has_changed or (document.started and self._restart(document)):
            document.pages.clear()
            self._take_in_uploads(wait=True)
            if self._tars is not None:
                self._tars.end_tar()  # so that no shard has two samples with one key
            if document.claimed is not None:
                self._state.abandon(document.named, document.claimed, document.started)
            self._intake.put_first([document.named._replace(source=document.named.source.at(None))])
        elif document.spool is not None:
            self._write_multipage(document, document.spool)
        if document.spool is not None:
            document.spool.close()
        while document.pages:
            error = RenderError(document.source.name, document.pages.popleft(), NOT_TRIED)
            self._record(Record.of(error), document)

    def _discard_partials(self, document: OpenDocument) -> None:
        if not document.named.place.in_tar:
            self._sink.discard_partials(document.named.place)

    def _write_multipage(self, document: OpenDocument, spool: PageSpool) -> None:
        assert document.claimed is not None
        is_foreign = MULTIPAGE_NAME in document.claimed.foreign
        try:
            with self._writing(document):
                records = spool.write(document.named.place, is_foreign, self._stop.token)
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
        return as_render_errors(self._sink, document.named.name, where, option)

    # Records

    def _fail_source(self, error: RenderError, document: OpenDocument | None) -> None:
        self._note_size(1)
        self._record(Record.of(error), document)

    def _record(self, record: Record, document: OpenDocument | None) -> None:
        self._tell(self._enter(record, document))

    def _enter(self, record: Record, document: OpenDocument | None) -> Record:
        if document is not None:
            record = record.of_version(*document.version)
            claimed = document.claimed
            if claimed is not None and record.status == "done" and record.page in claimed.restyled:
                record = record._replace(replaced=True)
        self._state.write(record)
        return record

    def _note_size(self, records: int) -> None:
        self._sized_sources += 1
        self._sized_records += records

    def _tell(self, record: Record) -> None:
        self._told += 1
        self._announce(record, self._expected())

    def _expected(self) -> int:
        """The sources that nobody has opened are taken to be like the others."""
        sources = max(self._discovery.estimate(), self._sized_sources)
        return (
            self._sized_records * sources // self._sized_sources if self._sized_sources else sources
        )


def _place_of(error: RenderError, chunk: list[PlannedPage]) -> int:
    pages = [(document.source.name, page) for document, page in chunk]
    return pages.index((error.source, error.page)) if (error.source, error.page) in pages else 0

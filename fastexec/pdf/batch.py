"""Rendering many files into a folder.

All planning and recording is done on the caller's thread, so nothing here needs a lock, and a
slow progress callback holds the workers back instead of filling the memory.
"""

import functools
import os
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import fastexec
from fastexec import CancellationTokenSourceEx, Task
from fastexec.pdf.diagnosis import identify
from fastexec.pdf.dispatcher import Dispatcher
from fastexec.pdf.errors import OutputError, PageTimeout, RenderCrash, RenderError
from fastexec.pdf.ledger import Ledger
from fastexec.pdf.options import Options
from fastexec.pdf.output import discard_partials
from fastexec.pdf.plan import Chore, Job, Plan
from fastexec.pdf.records import Record
from fastexec.pdf.sources import Source, find_sources
from fastexec.pdf.steps import Action, Document, Errand, Step

_MAX_STRIKES = 3
_ERRAND_OVERRUN = 2  # how many times its planned length an errand may take
_PACE_CHECK_INTERVAL = 1.0  # a cluster may have grown


class _Trip:
    """An errand under way, and how many of its chores have been heard of."""

    def __init__(self, chores: list[Chore]) -> None:
        self.chores = chores
        self.heard = 0
        self.task: Task[None] | None = None


class Batch:
    def __init__(
        self,
        dispatcher: Dispatcher,
        ledger: Ledger,
        folder: str,
        options: Options,
        priority: fastexec.Priority,
        stop: CancellationTokenSourceEx,
        announce: Callable[[Record, int], object],
    ) -> None:
        """`announce` gets each record, and an estimate of how many there will be in all."""
        self._dispatcher = dispatcher
        self._ledger = ledger
        self._folder = folder
        self._options = options
        self._priority = priority
        self._stop = stop
        self._announce = announce
        self._plan = Plan(self._next_job)
        self._trips: set[_Trip] = set()
        self._news: deque[tuple[_Trip, Any]] = deque()  # a step's outcome, or the errand's task
        self._news_arrived = fastexec.Event()
        self._unseen: deque[Source | RenderError] = deque()
        self._source_count = self._sized_sources = self._sized_records = 0

    def run(self, inputs: Sequence[str]) -> None:
        self._unseen.extend(find_sources(inputs, self._ledger.root))
        self._source_count = len(self._unseen)
        try:
            while self._send_errands():
                with fastexec.blocking():
                    self._news_arrived.wait(_PACE_CHECK_INTERVAL)
                self._news_arrived.clear()
                while self._news:
                    self._hear(*self._news.popleft())
        finally:
            self._wind_down()

    def _wind_down(self) -> None:
        """Stop what is under way, and keep the pages that were finished meanwhile."""
        self._stop.cancel()
        fastexec.wait([trip.task for trip in self._trips if trip.task is not None])
        for job in self._plan.open_jobs:
            self._tidy(job)
        for trip, news in self._news:
            if isinstance(news, Record):
                self._record(news, trip.chores[trip.heard].job)
            trip.heard += 1

    # Going out

    def _send_errands(self) -> bool:
        """Return whether any is under way."""
        self._stop.token.throw_if_cancelled()
        pace = self._dispatcher.pace()
        while len(self._trips) < pace.errands and (chores := self._plan.take(pace)):
            trip = _Trip(chores)
            steps = [self._step(chore) for chore in chores]
            errand = Errand(steps, self._priority, _ERRAND_OVERRUN * pace.seconds)
            post = functools.partial(self._post, trip)
            self._trips.add(trip)
            trip.task = self._dispatcher.send(errand, post, self._stop.token)
        return bool(self._trips)

    def _step(self, chore: Chore) -> Step:
        path, name = chore.job.source
        action = Action.COUNT if chore.page is None else Action.WRITE
        return Step(action, Document(path), self._options, chore.page, self._folder, name)

    def _next_job(self) -> Job | None:
        """Deal with sources until one needs a worker."""
        while self._unseen:
            self._stop.token.throw_if_cancelled()
            source = self._unseen.popleft()
            try:
                if isinstance(source, RenderError):
                    raise source
                status = identify(source.path)
            except RenderError as error:
                self._fail_source(error, None)
                continue
            job = Job(source, (status.st_size, status.st_mtime_ns))
            if failure := self._ledger.earlier_failure(source, job.stamp):
                self._note_size(1)
                self._tell(failure)
            elif page_count := self._ledger.page_count(source, job.stamp):
                self._add_pages(job, page_count)
            else:
                job.pages.append(None)
            if job.pages:
                return job
        return None

    def _add_pages(self, job: Job, page_count: int) -> None:
        reviewed = list(self._ledger.review(job.source, job.stamp, page_count))
        missing = [page for page in reviewed if isinstance(page, int)]
        try:
            self._options.scope.pages.check_against(job.source.path, page_count)
            if missing:
                self._ledger.claim(job.source, job.stamp, page_count, missing)
        except OutputError:
            raise
        except RenderError as error:
            self._fail_source(error, job)
            return
        job.pages.extend(missing)
        self._note_size(len(reviewed))
        for record in reviewed:
            if isinstance(record, Record):
                self._tell(record)

    # Coming back

    def _post(self, trip: _Trip, news: Any) -> None:
        """The one method that other threads call."""
        self._news.append((trip, news))
        self._news_arrived.set()

    def _hear(self, trip: _Trip, news: Any) -> None:
        if isinstance(news, Task):
            self._trips.remove(trip)
            news.result()
            for job in self._plan.settle(trip.chores[: trip.heard], trip.chores[trip.heard :]):
                self._tidy(job)
            self._give_up_on_hopeless(trip)
            return
        job, page = trip.chores[trip.heard]
        trip.heard += 1
        if job.strikes < _MAX_STRIKES:
            job.strikes = job.strikes + 1 if isinstance(news, PageTimeout | RenderCrash) else 0
        if isinstance(news, OutputError):
            raise news
        if isinstance(news, Record):
            self._plan.note_duration(job, news.seconds or 0.0)
            self._record(news, job)
        elif isinstance(news, int):
            self._add_pages(job, news)
        elif page is None:
            self._fail_source(news, job)
        else:
            self._record(Record.of(news), job)

    def _give_up_on_hopeless(self, trip: _Trip) -> None:
        cause = f"not tried, after {_MAX_STRIKES} timeouts or crashes in a row"
        for job in {job for job, _ in trip.chores if job.strikes >= _MAX_STRIKES and job.pages}:
            for page in self._plan.abandon(job):
                self._record(Record.of(RenderError(job.source.path, page, cause)), job)
            if not job.handed_out:
                self._tidy(job)

    def _tidy(self, job: Job) -> None:
        discard_partials(os.path.join(self._folder, job.source.name))

    # Records

    def _fail_source(self, error: RenderError, job: Job | None) -> None:
        self._note_size(1)
        self._record(Record.of(error), job)

    def _record(self, record: Record, job: Job | None) -> None:
        if job is not None:
            record = record._replace(source_size=job.stamp[0], source_mtime_ns=job.stamp[1])
        self._ledger.write(record)
        self._tell(record)

    def _note_size(self, records: int) -> None:
        self._sized_sources += 1
        self._sized_records += records

    def _tell(self, record: Record) -> None:
        # The sources that nobody has opened are taken to be like the others.
        self._announce(record, self._sized_records * self._source_count // self._sized_sources)

"""Which steps make up the next errand of a batch. It does no I/O.

Opening a document and loading its fonts is work that each worker repeats. So a worker stays
with its document, then takes a new one, and only when none is left helps with another's.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from fastexec.pdf.history import Stamp
from fastexec.pdf.sources import Source
from fastexec.pdf.steps import Pace

_FIRST_GUESS = 0.02  # seconds a page
_WEIGHT_OF_LATEST = 0.2


class Job:
    """A source that has work left."""

    def __init__(self, source: Source, stamp: Stamp) -> None:
        self.source = source
        self.stamp = stamp
        self.pages: deque[int | None] = deque()  # not handed out; None stands for counting them
        self.handed_out = 0
        self.strikes = 0  # timeouts and crashes in a row
        self.seconds_per_page: float | None = None


class Chore(NamedTuple):
    job: Job
    page: int | None


class Plan:
    def __init__(self, next_job: Callable[[], Job | None]) -> None:
        self._next_job = next_job
        self._is_on_last_jobs = False
        self._unattended: dict[Job, None] = {}  # an ordered set: the one left last goes first
        self.open_jobs: dict[Job, None] = {}
        self._seconds_per_page = _FIRST_GUESS

    def take(self, pace: Pace) -> list[Chore]:
        """The chores of one errand, or none if there is nothing to start now."""
        if not self._unattended and not self._is_on_last_jobs:
            self._open_jobs(pace.openings)
        if not self._unattended:
            job = max(self.open_jobs, key=self._seconds_left, default=None)
            return [] if job is None else self._take_from(job, self._budget(pace))
        chores: list[Chore] = []
        budget = self._budget(pace)
        while self._unattended and budget > 0:
            job, _ = self._unattended.popitem()
            taken = self._take_from(job, budget)
            budget -= sum(self._cost(chore, pace) for chore in taken)
            chores += taken
        return chores

    def settle(self, done: Iterable[Chore], undone: Iterable[Chore]) -> list[Job]:
        """An errand has ended. Return the jobs that have ended with it."""
        jobs: dict[Job, None] = {}
        for job, page in reversed(list(undone)):
            job.pages.appendleft(page)
            job.handed_out -= 1
            jobs[job] = None
        for job, _ in done:
            job.handed_out -= 1
            jobs[job] = None
        ended = [job for job in jobs if not job.handed_out and not job.pages]
        for job in ended:
            del self.open_jobs[job]
        self._unattended.update((job, None) for job in jobs if job.pages and not job.handed_out)
        return ended

    def abandon(self, job: Job) -> deque[int | None]:
        """Drop the pages that have not been handed out, and return them."""
        dropped, job.pages = job.pages, deque()
        self._unattended.pop(job, None)
        if not job.handed_out:
            del self.open_jobs[job]
        return dropped

    def note_duration(self, job: Job, seconds: float) -> None:
        self._seconds_per_page += _WEIGHT_OF_LATEST * (seconds - self._seconds_per_page)
        earlier = job.seconds_per_page or seconds
        job.seconds_per_page = earlier + _WEIGHT_OF_LATEST * (seconds - earlier)

    def _open_jobs(self, count: int) -> None:
        opened: list[Job] = []
        while len(opened) < count and (job := self._next_job()) is not None:
            opened.append(job)
        self._is_on_last_jobs = len(opened) < count
        self.open_jobs.update(dict.fromkeys(opened))
        self._unattended.update(dict.fromkeys(reversed(opened)))

    def _budget(self, pace: Pace) -> float:
        """Errands shrink towards the end, so that all workers finish together."""
        if not self._is_on_last_jobs:
            return pace.seconds
        share = sum(map(self._seconds_left, self.open_jobs)) / (2 * pace.errands)
        return min(max(share, pace.least_seconds, 1e-6), pace.seconds)

    def _take_from(self, job: Job, budget: float) -> list[Chore]:
        count = min(math.ceil(budget / self._page_seconds(job)), len(job.pages))
        job.handed_out += count
        return [Chore(job, job.pages.popleft()) for _ in range(count)]

    def _cost(self, chore: Chore, pace: Pace) -> float:
        return pace.seconds / pace.openings if chore.page is None else self._page_seconds(chore.job)

    def _page_seconds(self, job: Job) -> float:
        return max(job.seconds_per_page or self._seconds_per_page, 1e-3)

    def _seconds_left(self, job: Job) -> float:
        return len(job.pages) * self._page_seconds(job)

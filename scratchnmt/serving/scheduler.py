"""Sharing the models between clients, with one long job running at a time, to bound the memory.

Short jobs that wait together are computed as one batch. Long jobs take turns, a slice at a time.
One sentence can keep a search busy for seconds, so short jobs also run within a slice's pauses.
Where no pause comes, as while a very long sentence is encoded, they run beside it.
"""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextvars import Context
from dataclasses import dataclass, field
from typing import Any, TypeVar

from scratchnmt.decoding.pauses import on_pause

SHORT = 100  # source pieces, in the whole of a short job
SLICE = 1000  # source pieces that are computed together, unless one item has more
STINT = 0.05  # seconds for which a slice runs between two batches of short jobs
OVERDUE = 0.15  # seconds without a pause, after which short jobs no longer wait for one

T = TypeVar("T")


class Abandoned(Exception):
    """The client has left."""


@dataclass(eq=False)
class Job:
    function: Callable[[list[Any]], Sequence[Any]]
    items: Sequence[Any]
    sizes: Sequence[int]
    is_short: bool
    has_left: Callable[[], bool]
    results: list[Any] = field(default_factory=list)
    done: Future[list[Any]] = field(default_factory=Future)

    def next_slice(self) -> Sequence[Any]:
        start = end = len(self.results)
        total = 0
        while end < len(self.items) and (end == start or total + self.sizes[end] <= SLICE):
            total, end = total + self.sizes[end], end + 1
        return self.items[start:end]


class Scheduler:
    """`overlaps` says whether the device lets two threads compute at once."""

    def __init__(self, overlaps: bool = False) -> None:
        self.overlaps, self.in_slice = overlaps, False
        self.waiting: list[Job] = []
        self.changed, self.pausing = threading.Condition(), threading.Lock()
        self.resumed, self.expected = 0.0, 0
        threading.Thread(target=self.work, daemon=True).start()

    def map(
        self,
        function: Callable[[list[str]], Sequence[T]],
        items: Sequence[str],
        sizes: Sequence[int],
        has_left: Callable[[], bool],
    ) -> list[T]:
        """A result for each item. Jobs whose functions are equal may share a call."""
        if not items:
            return []
        job = Job(function, items, sizes, sum(sizes) <= SHORT, has_left)
        self.add(job)
        while job.is_short and self.overlaps and wait([job.done], OVERDUE).not_done:
            if self.in_slice:
                self.interrupt(OVERDUE)
        return job.done.result()

    def add(self, job: Job) -> None:
        with self.changed:
            self.waiting.append(job)
            self.changed.notify()

    def take(self, only_short: bool) -> list[Job]:
        """The job whose turn it is and, if that is short, those that can share its batch."""
        with self.changed:
            eligible = [job for job in self.waiting if job.is_short or not only_short]
            taken, room = eligible[:1], SLICE
            for job in eligible[1:] if taken and taken[0].is_short else ():
                if job.is_short and job.function == taken[0].function and room >= sum(job.sizes):
                    taken.append(job)
                    room -= sum(job.sizes)
            self.waiting = [job for job in self.waiting if job not in taken]
        return taken

    def work(self) -> None:
        """Clients that were answered together come back together, and are worth a short wait."""
        patience = 0.0
        while True:
            with self.changed:
                self.changed.wait_for(lambda: len(self.waiting) >= self.expected, patience)
                self.changed.wait_for(lambda: self.waiting)
                jobs, start = self.take(only_short=False), time.monotonic()
            self.expected = len(jobs) * jobs[0].is_short
            self.in_slice = not jobs[0].is_short
            self.run(jobs)
            self.in_slice = False
            self.expected += len(self.waiting)
            patience = min(STINT, (time.monotonic() - start) / 2)

    def run(self, jobs: list[Job]) -> None:
        """Advance the jobs by one call. A new context hides the settings of a paused search."""
        for job in jobs:
            if job.has_left():
                job.done.set_exception(Abandoned())
        jobs = [job for job in jobs if not job.done.done()]
        if not jobs:
            return
        slices = [job.next_slice() for job in jobs]
        try:
            results = iter(Context().run(self.call, jobs, [x for part in slices for x in part]))
        except Exception as error:
            if len(jobs) == 1:
                jobs[0].done.set_exception(error)
            else:  # one client's text must not fail the others
                for job in jobs:
                    self.run([job])
            return
        for job, part in zip(jobs, slices):
            job.results += [next(results) for _ in part]
            if len(job.results) == len(job.items):
                job.done.set_result(job.results)
            else:
                self.add(job)

    def call(self, jobs: list[Job], items: list[Any]) -> Sequence[Any]:
        if not jobs[0].is_short:
            self.resumed = time.monotonic()
            on_pause.set(lambda: self.pause(jobs[0]))
        return jobs[0].function(items)

    def pause(self, job: Job) -> None:
        if job.has_left():
            raise Abandoned
        self.interrupt(STINT)

    def interrupt(self, stint: float) -> None:
        """Run a batch of short jobs, if the slice has had its stint."""
        with self.pausing:  # a search may have a thread on each core, and all of them stop here
            if time.monotonic() - self.resumed >= stint and (short := self.take(only_short=True)):
                self.run(short)
                self.resumed = time.monotonic()

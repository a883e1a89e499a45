"""Whose work is done when, with no clock involved."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import scratchnmt
from scratchnmt.decoding.pauses import on_pause
from scratchnmt.serving import scheduler
from scratchnmt.serving.scheduler import SHORT, SLICE, Abandoned, Scheduler
from tests.runs import fluent


class Bench:
    """A scheduler that is kept busy until all the jobs are waiting."""

    def __init__(self):
        self.scheduler, self.calls = Scheduler(), []

    def upper(self, items):
        self.calls.append("".join(items))
        if "!" in items:
            raise ValueError("!")
        return [item.upper() for item in items]

    def run(self, *jobs):
        """Each job is its items, the size of each, and whether its client has left."""
        busy, go = threading.Event(), threading.Event()
        with ThreadPoolExecutor(len(jobs) + 1) as pool:
            pool.submit(self.scheduler.map, lambda _: [busy.set(), go.wait()], "-", [1], bool)
            busy.wait()
            futures = []
            for items, size, has_left in jobs:
                arguments = self.upper, items, [size] * len(items), has_left
                futures.append(pool.submit(self.scheduler.map, *arguments))
                while len(self.scheduler.waiting) < len(futures):
                    time.sleep(0.001)
            go.set()
        return [each.exception() or "".join(each.result()) for each in futures]


def test_short_jobs_share_a_batch_and_long_ones_take_turns():
    bench = Bench()
    jobs = ("abcd", SLICE // 2, bool), ("x", 1, bool), ("mn", SLICE + 1, bool), ("yz", 1, bool)
    assert bench.run(*jobs) == ["ABCD", "X", "MN", "YZ"]
    assert bench.calls == ["ab", "xyz", "m", "cd", "n"]


def test_a_failure_and_a_departure_cost_only_their_own_job():
    bench = Bench()
    gone, failed, done = bench.run(
        ("abc", SLICE, lambda: bool(bench.calls)), ("!", 1, bool), ("x", 1, bool)
    )
    assert (type(gone), type(failed), done) == (Abandoned, ValueError, "X")
    assert bench.calls == ["a", "!x", "!", "x"]


@pytest.mark.parametrize("kernels", ["numpy", "auto"])
def test_a_short_job_is_answered_within_a_long_search_and_changes_nothing(kernels, monkeypatch):
    monkeypatch.setattr(scheduler, "STINT", 0)
    translator, turns, order = scratchnmt.load(fluent(), kernels=kernels), Scheduler(), []
    lines = ["eins zwei drei vier", "fünf null"]
    alone = translator.translate(lines)

    def short(items):
        order.append("short")
        return translator.translate(items)

    def long(items):
        pause, pauses = on_pause.get(), iter(range(99))

        def with_an_arrival():
            if next(pauses) == 2:
                order.append(pool.submit(turns.map, short, lines[1:], [1], bool))
                while not turns.waiting:
                    time.sleep(0.001)
            pause()

        on_pause.set(with_an_arrival)
        found = translator.translate(items)
        order.append("long")
        return found

    with ThreadPoolExecutor(1) as pool:
        assert turns.map(long, lines[:1], [SHORT + 1], bool) == alone[:1]
    assert order[0].result() == alone[1:] and order[1:] == ["short", "long"]


def test_a_short_job_does_not_wait_for_a_pause_that_never_comes():
    turns, began, answered = Scheduler(overlaps=True), threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        long = pool.submit(
            turns.map, lambda _: [began.set() or answered.wait(60)], "-", [999], bool
        )
        began.wait()
        assert turns.map(lambda items: items, "x", [1], bool) == ["x"]
        answered.set()
    assert long.result() == [True]

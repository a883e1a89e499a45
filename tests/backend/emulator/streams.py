"""Streams, events and graphs.

Work is put off for as long as CUDA would let it be, and work that nothing has ordered runs in
either order. A missing wait between two streams therefore gives wrong numbers.
"""

import itertools
import random
import weakref

from scratchnmt.backend.memory import no_collection

entered = []
living = weakref.WeakSet()
addresses = itertools.count(1)
coin = random.Random(0)


class Work:
    """A function of no arguments, and the work that has to come before it."""

    def __init__(self, action=None, *after):
        self.action, self.after = action, after

    def in_order(self):
        """All that leads up to this work, and then itself."""
        order, seen, stack = [], set(), [(self, False)]
        while stack:
            work, ready = stack.pop()
            if ready:
                order.append(work)
            elif work not in seen:
                seen.add(work)
                stack.append((work, True))
                stack += [(before, False) for before in work.after[:: coin.choice((1, -1))]]
        return order

    @no_collection()  # a finaliser that waits for the device must not start in the midst of this
    def finish(self):
        for work in self.in_order():
            action, work.action, work.after = work.action, None, ()
            if action:
                action()


def current():
    return entered[-1] if entered else Stream.null


def submit(action):
    """Queue a function of no arguments in the current stream, or add it to that stream's graph."""
    stream = current()
    if stream.graph is not Stream.recording:
        raise RuntimeError("this work would run now, and be missing from the graph")
    stream.last = Work(action, stream.last)


def synchronize_device():
    for stream in list(living):
        stream.synchronize()


class Graph:
    def __init__(self):
        self.streams = {}  # each with the last work that it had before it joined
        self.actions, self.spoilt = [], False

    def join(self, stream):
        self.streams[stream] = stream.last
        stream.graph, stream.last = self, Work()

    @property
    def nodes(self):
        """How many a card's graph would have. It would not fill new memory."""
        return sum(action.__name__ != "poison" for action in self.actions)

    def launch(self):
        submit(lambda: [action() for action in self.actions])


class Event:
    def __init__(self, disable_timing=False):
        self.work, self.graph = Work(), None

    def synchronize(self):
        assert self.graph is None
        self.work.finish()


class Stream:
    recording = None  # the graph, while there is one

    def __init__(self, null=False, non_blocking=False):
        assert null or non_blocking
        self.ptr = 0 if null else next(addresses)
        self.last, self.graph = Work(), None
        living.add(self)

    def __enter__(self):
        entered.append(self)

    def __exit__(self, *error):
        entered.pop()

    def synchronize(self):
        if Stream.recording:
            Stream.recording.spoilt = True
            raise RuntimeError("the host cannot wait for the device while a graph is recorded")
        if self.last.after:
            self.last.finish()

    def record(self, event):
        event.work, event.graph = self.last, self.graph
        return event

    def wait_event(self, event):
        """A stream joins a recording by waiting for one that is part of it."""
        if self.graph is None and event.graph is not None:
            event.graph.join(self)
        if self.graph is not event.graph:
            raise RuntimeError("a graph cannot wait for work outside it")
        self.last = Work(None, self.last, event.work)

    def begin_capture(self):
        if self.ptr == 0 or Stream.recording:
            raise RuntimeError("this stream cannot be recorded")
        Stream.recording = Graph()
        Stream.recording.join(self)

    def end_capture(self):
        graph, order, Stream.recording = self.graph, self.last.in_order(), None
        joined = {stream.last for stream in graph.streams} <= set(order)
        for stream, last in graph.streams.items():
            stream.graph, stream.last = None, last
        if graph.spoilt or not joined:
            raise RuntimeError("the recording was spoilt, or one of its streams was not waited for")
        graph.actions = [work.action for work in order if work.action]
        return graph


Stream.null = Stream(null=True)

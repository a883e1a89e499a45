"""Recording a function once for each set of shapes, and replaying it without Python."""

import bisect
import itertools
import math
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from scratchnmt.backend.cpu.arrays import Tracked, borrowed
from scratchnmt.backend.cpu.operations import Library, Step, address, tape
from scratchnmt.backend.device import Array, Device
from scratchnmt.backend.fixed import derived, fixed_weights, setting

ALIGNMENT = 64  # bytes: a cache line
CHUNK = 16 << 20  # bytes; the system provides only the pages that are used
RECORDED_BYTES = 64 << 20
"""Once a function's recordings take this much, each further shape runs from Python."""

arena: "ContextVar[Arena | None]" = ContextVar("arena", default=None)
lasting: ContextVar[bool] = ContextVar("lasting", default=True)
"""Whether what is derived from the weights outlasts the recording that is being made."""


def aligned(shape: tuple[int, ...], dtype: DTypeLike, make: Any = np.empty) -> Tracked:
    """A new array that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = make(size + ALIGNMENT, np.uint8)
    return Tracked(shape, dtype, memory, -address(memory) % ALIGNMENT)


class Lease:
    """A stretch of an arena, which goes back when the last array that uses it has gone."""

    def __init__(self, arena: "Arena", start: int, size: int) -> None:
        self.arena = arena  # which owns the memory
        self.__array_interface__ = {
            "data": (start, False),
            "shape": (size,),
            "typestr": "u1",
            "version": 3,
        }
        arena.lent[weakref.ref(self, arena.returned.append)] = start, size


class Arena:
    """Memory for the temporary arrays of recordings, which remember addresses and not arrays.

    The recordings of one function never run at the same time, so all use the same memory.
    """

    def __init__(self) -> None:
        self.chunks: list[Array] = []
        self.free: list[tuple[int, int]] = []  # (address, size), in order
        self.lent: dict[weakref.ref[Lease], tuple[int, int]] = {}
        self.returned: list[weakref.ref[Lease]] = []

    def release(self, start: int, size: int) -> None:
        index = bisect.bisect(self.free, (start, size))
        if index < len(self.free) and self.free[index][0] == start + size:
            size += self.free.pop(index)[1]
        if index and sum(self.free[index - 1]) == start:
            start, before = self.free.pop(index := index - 1)
            size += before
        self.free.insert(index, (start, size))

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Tracked:
        while self.returned:
            self.release(*self.lent.pop(self.returned.pop()))
        size = (math.prod(shape) * np.dtype(dtype).itemsize // ALIGNMENT + 1) * ALIGNMENT
        if not any(room >= size for _, room in self.free):
            # Doubling keeps a run from adding a chunk for each batch that is a little larger.
            self.chunks.append(aligned((max(1 << size.bit_length(), CHUNK),), np.uint8))
            self.release(address(self.chunks[-1]), self.chunks[-1].size)
        index = next(i for i, (_, room) in enumerate(self.free) if room >= size)
        start, room = self.free[index]
        self.free[index : index + 1] = [(start + size, room - size)] if room > size else []
        return Tracked(shape, dtype, np.asarray(Lease(self, start, size)))


class Recording(NamedTuple):
    inputs: list[Array]
    steps: list[Step]

    @classmethod
    def of(cls, inputs: list[Array], noted: list[Step]) -> "Recording":
        """Operations that follow each other are joined, so that they take one call."""
        steps: list[Any] = []
        for native, run in itertools.groupby(noted, lambda step: isinstance(step, bytes)):
            parts: list[Any] = list(run)
            steps += [b"".join(parts)] if native else parts
        return cls(borrowed(inputs), steps)

    def size(self) -> int:
        """Roughly the bytes that it takes."""
        return sum(len(step) if isinstance(step, bytes) else 2000 for step in self.steps)


class Replayed:
    """A function of device arrays, called with host arrays. Each call takes effect exactly once.

    The first call with a set of shapes is recorded as it runs. Later ones replay the recording.
    """

    def __init__(
        self, device: Device, library: Library, function: Callable[..., None], record: bool
    ) -> None:
        self.device, self.library, self.function, self.record = device, library, function, record
        self.recordings: dict[tuple[Any, ...], Recording] = {}
        self.arena, self.size = Arena(), 0

    def __call__(self, *arrays: Array) -> None:
        shapes = tuple((array.shape, array.dtype) for array in arrays)
        if recording := self.recordings.get(shapes):
            for place, array in zip(recording.inputs, arrays):
                place[...] = array
            with np.errstate(all="ignore"):
                for step in recording.steps:
                    self.library.run(step)
        elif self.record:
            recording = self.run_and_record(arrays)
            if self.size < RECORDED_BYTES:
                self.recordings[shapes] = recording
                self.size += recording.size()
        else:
            with fixed_weights():
                self.function(*map(self.device.from_host, arrays))

    def run_and_record(self, arrays: tuple[Array, ...]) -> Recording:
        inputs: list[Array] = [self.arena.empty(array.shape, array.dtype) for array in arrays]
        for place, array in zip(inputs, arrays):
            place[...] = array
        steps: list[Step] = []
        in_search = derived.get() is not None  # in training, each replay packs the weights anew
        with (
            setting(tape, steps),
            setting(arena, self.arena),
            setting(lasting, in_search),
            fixed_weights(),
        ):
            self.function(*inputs)
        return Recording.of(inputs, steps)

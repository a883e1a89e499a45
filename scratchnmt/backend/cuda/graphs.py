"""Recording a function as a CUDA graph, and replaying it with one call in place of thousands."""

import gc
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from scratchnmt.backend.cuda.memory import PrivatePool, memory_errors
from scratchnmt.backend.cuda.streams import Streams
from scratchnmt.backend.device import Array

CALLS_AHEAD = 4
"""The host waits once it is this many calls ahead of the device."""

ALIGNMENT = 16  # bytes


class Recording:
    """A graph for one set of shapes, with the arrays that it reads its inputs from."""

    def __init__(self, cupy: Any, arrays: Sequence[Array]) -> None:
        self.places: list[slice] = []
        size = 0
        for array in arrays:
            self.places.append(slice(size, size + array.nbytes))
            size += -(-array.nbytes // ALIGNMENT) * ALIGNMENT
        self.buffer = cupy.empty((size,), np.uint8)  # one for all, to fill with one transfer
        self.inputs = [
            self.buffer[place].view(array.dtype).reshape(array.shape)
            for place, array in zip(self.places, arrays)
        ]
        self.rehearsed = False
        self.graph: Any = None


class Uploads:
    """Transfers that the host does not wait for, which have to start from pinned memory."""

    def __init__(self, cupy: Any) -> None:
        self.cuda = cupy.cuda
        self.under_way: deque[tuple[Any, Array]] = deque()

    def send(self, arrays: Sequence[Array], recording: Recording) -> None:
        size = recording.buffer.size
        if size == 0:
            return
        if len(self.under_way) == CALLS_AHEAD:
            self.under_way[0][0].synchronize()
            self.under_way.popleft()  # only now may CuPy hand out this pinned memory again
        pinned = np.frombuffer(self.cuda.alloc_pinned_memory(size), np.uint8, size)
        for place, array in zip(recording.places, arrays):
            pinned[place].view(array.dtype).reshape(array.shape)[...] = array
        recording.buffer.set(pinned)
        arrived = self.cuda.get_current_stream().record(self.cuda.Event(disable_timing=True))
        self.under_way.append((arrived, pinned))

    def __del__(self) -> None:
        with suppress(Exception):  # there may be none; and at exit, CUDA may have gone already
            self.under_way[-1][0].synchronize()


@contextmanager
def no_collection() -> Iterator[None]:
    """Hold off the garbage collector.

    If it came upon an earlier run, freeing that run's memory and cuBLAS handles would wait for the
    device, and any such wait spoils a recording.
    """
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class Replayed:
    """A function of device arrays, called with host arrays. Each call takes effect exactly once.

    The first call with a set of shapes simply runs, which compiles kernels and lets cuBLAS set
    itself up. The second is recorded, which runs nothing, and then replayed like all later ones.
    If recording fails, `on_failure` hears of it, and the function simply runs from then on.
    """

    def __init__(
        self,
        cupy: Any,
        streams: Streams,
        function: Callable[..., None],
        record: bool,
        on_failure: Callable[[Exception], None],
    ) -> None:
        self.cupy, self.streams, self.function = cupy, streams, function
        self.record, self.on_failure = record, on_failure
        self.recordings: dict[tuple[Any, ...], Recording] = {}
        self.uploads = Uploads(cupy)
        self.pool = PrivatePool(cupy, (streams.recording, streams.side))

    @memory_errors()
    def __call__(self, *arrays: Array) -> None:
        shapes = tuple((array.shape, array.dtype) for array in arrays)
        if shapes not in self.recordings:
            self.recordings[shapes] = Recording(self.cupy, arrays)
        recording = self.recordings[shapes]
        self.uploads.send(arrays, recording)
        if recording.rehearsed and self.record and recording.graph is None:
            self.try_to_record(recording)
        if recording.graph is not None:
            recording.graph.launch()
        else:
            stream = self.streams.recording
            with self.streams.branch(stream), stream, self.pool.active():
                self.function(*recording.inputs)
            recording.rehearsed = True

    def try_to_record(self, recording: Recording) -> None:
        """A fault that is not the recording's own will show again when the function runs."""
        try:
            with memory_errors():
                recording.graph = self.capture(recording.inputs)
        except MemoryError:
            raise
        except Exception as error:
            self.record = False
            self.on_failure(error)

    def capture(self, inputs: Sequence[Array]) -> Any:
        stream = self.streams.recording
        with stream, self.pool.active(), no_collection():
            stream.begin_capture()  # in CuPy's relaxed mode, which lets the pool grow
            try:
                self.function(*inputs)
            except BaseException:
                with suppress(RuntimeError):  # the first error is the one that explains
                    stream.end_capture()
                raise
            return stream.end_capture()

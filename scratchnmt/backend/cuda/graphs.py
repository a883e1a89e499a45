"""Recording a program as a CUDA graph, and replaying it with one call in place of thousands."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from scratchnmt.backend.cuda.memory import PrivatePool, memory_errors
from scratchnmt.backend.cuda.streams import Streams
from scratchnmt.backend.device import Array
from scratchnmt.backend.memory import no_collection

CALLS_AHEAD = 4
"""The host waits once it is this many calls ahead of the device."""

ALIGNMENT = 16  # bytes


class Inputs:
    """The device arrays from which a graph reads what the host sends it."""

    def __init__(self, cupy: Any, arrays: Sequence[Array]) -> None:
        self.places: list[slice] = []
        size = 0
        for array in arrays:
            self.places.append(slice(size, size + array.nbytes))
            size += -(-array.nbytes // ALIGNMENT) * ALIGNMENT
        self.buffer = cupy.empty((size,), np.uint8)  # one for all, to fill with one transfer
        self.arrays = [
            self.buffer[place].view(array.dtype).reshape(array.shape)
            for place, array in zip(self.places, arrays)
        ]


class Uploads:
    """Transfers that the host does not wait for, which have to start from pinned memory."""

    def __init__(self, cupy: Any) -> None:
        self.cuda = cupy.cuda
        self.under_way: deque[tuple[Any, Array]] = deque()

    def send(self, arrays: Sequence[Array], inputs: Inputs) -> None:
        size = inputs.buffer.size
        if size == 0:
            return
        if len(self.under_way) == CALLS_AHEAD:
            self.under_way[0][0].synchronize()
            self.under_way.popleft()  # only now may CuPy hand out this pinned memory again
        pinned = np.frombuffer(self.cuda.alloc_pinned_memory(size), np.uint8, size)
        for place, array in zip(inputs.places, arrays):
            pinned[place].view(array.dtype).reshape(array.shape)[...] = array
        inputs.buffer.set(pinned)
        arrived = self.cuda.get_current_stream().record(self.cuda.Event(disable_timing=True))
        self.under_way.append((arrived, pinned))

    def __del__(self) -> None:
        with suppress(Exception):  # there may be none; and at exit, CUDA may have gone already
            self.under_way[-1][0].synchronize()


class Replayed:
    """The launches of a program. Each call takes effect exactly once.

    The first call simply runs them, which loads kernels and lets cuBLAS set itself up. The second
    is recorded, which runs nothing, and then replayed like all later ones. If recording fails,
    `on_failure` hears of it, and the launches are made one by one from then on.
    """

    def __init__(
        self,
        streams: Streams,
        pool: PrivatePool,
        run: Callable[[], None],
        may_record: Callable[[], bool],
        on_failure: Callable[[Exception], None],
    ) -> None:
        self.streams, self.pool, self.run = streams, pool, run
        self.may_record, self.on_failure = may_record, on_failure
        self.has_run = False
        self.graph: Any = None

    @memory_errors()
    def __call__(self) -> None:
        if self.has_run and self.graph is None and self.may_record():
            self.try_to_record()
        if self.graph is not None:
            self.graph.launch()
        else:
            stream = self.streams.recording
            with self.streams.branch(stream), stream, self.pool.active():
                self.run()
            self.has_run = True

    def try_to_record(self) -> None:
        """A fault that is not the recording's own will show again when the launches are made."""
        try:
            with memory_errors():
                self.graph = self.capture()
        except MemoryError:
            raise
        except Exception as error:
            self.on_failure(error)

    def capture(self) -> Any:
        stream = self.streams.recording
        with stream, self.pool.active(), no_collection():
            stream.begin_capture()  # in CuPy's relaxed mode, which lets the pool grow
            try:
                self.run()
            except BaseException:
                with suppress(RuntimeError):  # the first error is the one that explains
                    stream.end_capture()
                raise
            return stream.end_capture()

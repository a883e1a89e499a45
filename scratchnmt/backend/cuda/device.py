"""The GPU's side of the seam that `backend/device.py` defines."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from scratchnmt.backend.cuda.graphs import Inputs, Replayed, Uploads
from scratchnmt.backend.cuda.kernels import Kernels
from scratchnmt.backend.cuda.layout import describe
from scratchnmt.backend.cuda.memory import PrivatePool, memory_errors
from scratchnmt.backend.cuda.products import HALVES, Products, rounded
from scratchnmt.backend.cuda.streams import Streams
from scratchnmt.backend.device import Array
from scratchnmt.backend.fusion.device import FusingDevice, Launcher
from scratchnmt.backend.fusion.library import LibraryCall
from scratchnmt.backend.fusion.program import Builder
from scratchnmt.backend.fusion.trace import current_trace
from scratchnmt.backend.fusion.traced import Traced
from scratchnmt.errors import summary

log = logging.getLogger("scratchnmt")


class CudaDevice(FusingDevice):
    """One card. `cupy` and `cublas` are the modules `cupy` and `nvmath.bindings.cublas`."""

    name = "gpu"
    kernels_in_use = "cuda"
    steps_between_reads = 4
    graphs = True
    """Whether programs are recorded as CUDA graphs. A recording that fails turns it off."""

    @memory_errors()
    def __init__(self, cupy: Any, cublas: Any, precision: str, index: int = 0) -> None:
        super().__init__()
        self.cupy, self.precision, self.index = cupy, precision, index
        self.card = cupy.cuda.Device(index)
        self.card.use()
        self.properties = cupy.cuda.runtime.getDeviceProperties(index)
        self.streams = Streams(cupy)
        self.kernels = Kernels(cupy, fp16=precision == "fp16")
        self.products = Products(cupy, cublas, self.streams.all)
        self.uploads = Uploads(cupy)
        self.pool = PrivatePool(cupy, [self.streams.recording])

    @contextmanager
    def active(self) -> Iterator[None]:
        self.card.use()
        with super().active(), self.streams.main, memory_errors():
            yield

    def describe(self) -> str:
        card = self.properties["name"].decode()
        return f"gpu ({card}, {self.precision}, graphs {'on' if self.graphs else 'off'})"

    def identity(self) -> str:
        """All outside this package that decides what the card computes."""
        runtime, card = self.cupy.cuda.runtime, self.properties
        return (
            f"{card['name'].decode()} (compute capability {card['major']}.{card['minor']}), "
            f"{self.precision}, driver for CUDA {runtime.driverGetVersion()}, "
            f"runtime {runtime.runtimeGetVersion()}, CuPy {self.cupy.__version__}"
        )

    def neglects_tensor_cores(self) -> bool:
        """Whether this is a card like the T4, at its default precision."""
        return self.properties["major"] < 8 and self.precision == "fp32"

    @contextmanager
    def unrounded(self) -> Iterator[None]:
        """Multiply in fp32 within a `with` block, with the kernels of the card's own precision."""
        precision = self.precision
        self.precision = "fp32"
        try:
            yield
        finally:
            self.precision = precision

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return self.cupy.empty(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return self.cupy.zeros(shape, dtype)

    def from_host(self, array: Array) -> Array:
        return self.cupy.asarray(np.asarray(array, order="C"))

    def to_host(self, array: Array) -> Array:
        return self.cupy.asnumpy(array)

    def gemm(self, a: Array, b: Array) -> Array:
        return a @ b

    def address(self, array: Any) -> int:
        return array.data.ptr

    def has_kernels_for(self, dtype: np.dtype[Any]) -> bool:
        return dtype in (np.float32, np.float64)

    def multiply(self, a: Traced, b: Traced, out: Traced) -> None:
        current_trace().add("multiply", (out,), (self.operand(a), self.operand(b), out, False))

    def operand(self, x: Traced) -> Traced:
        """A matrix that cuBLAS can address, in the precision that it is to multiply in."""
        matrix = describe(x.layout)
        if not (self.precision in HALVES and x.dtype == np.float32):
            return x if matrix else x.copy()
        if matrix and matrix.flipped:
            return self.prepared(x.T, rounded)[:, : len(x)].T
        return self.prepared(x, rounded)[:, : x.shape[1]]

    def launcher(self, built: Builder) -> Launcher:
        jobs: list[Any] = []
        for launch in built.launches:
            if launch.instruction.operator == "multiply":
                jobs.append(self.products.job(launch, self.precision))
            elif launch.source or type(launch.instruction.operator) is str:
                jobs.append(self.kernels.job(launch))
            else:
                jobs.append(LibraryCall.of(launch.instruction))

        def launcher(words: Array, arena: Array, first: int, last: int) -> Callable[[], None]:
            calls = [j.on(arena) if type(j) is LibraryCall else j(words) for j in jobs[first:last]]

            def run() -> None:
                for call in calls:
                    call()

            return run

        return launcher

    def replayed(self, run: Callable[[], None]) -> Callable[[], None]:
        return Replayed(self.streams, self.pool, run, lambda: self.graphs, self.give_up_graphs)

    def inputs(self, arrays: tuple[Array, ...]) -> tuple[list[Array], Callable[..., None]]:
        inputs = Inputs(self.cupy, arrays)
        return inputs.arrays, lambda *arrays: self.uploads.send(arrays, inputs)

    def give_up_graphs(self, error: Exception) -> None:
        if self.graphs:
            log.warning(
                "Going on without CUDA graphs, which is slower: recording one failed (%s).",
                summary(error),
            )
        self.graphs = False

    def bucket(self, size: int) -> int:
        """2, 4, 6, ... 32, and from there eight sizes to each doubling: 36, 40, ... 64, 72, ..."""
        step = max(2, 1 << max(0, int(size - 1).bit_length() - 4))
        return -(-size // step) * step

    def synchronize(self) -> None:
        self.card.synchronize()

"""The GPU's side of the seam that `backend/device.py` defines."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from scratchnmt.backend.choose import summary
from scratchnmt.backend.cuda.copies import Copies
from scratchnmt.backend.cuda.graphs import Replayed
from scratchnmt.backend.cuda.launch import Kernels
from scratchnmt.backend.cuda.memory import memory_errors
from scratchnmt.backend.cuda.products import Products
from scratchnmt.backend.cuda.streams import Streams
from scratchnmt.backend.device import Array, Device

log = logging.getLogger("scratchnmt")


class CudaDevice(Device):
    """One card. `cupy` and `cublas` are the modules `cupy` and `nvmath.bindings.cublas`."""

    name = "gpu"
    kernels_in_use = "cuda"
    steps_between_reads = 4
    graphs = True
    """Whether `graph` records. A recording that fails turns it off."""

    @memory_errors()
    def __init__(self, cupy: Any, cublas: Any, precision: str, index: int = 0) -> None:
        self.cupy, self.precision, self.index = cupy, precision, index
        self.card = cupy.cuda.Device(index)
        self.card.use()
        self.properties = cupy.cuda.runtime.getDeviceProperties(index)
        self.streams = Streams(cupy)
        self.copies = Copies(cupy)
        self.kernels = Kernels(cupy, self.copies, fp16=precision == "fp16")
        self.products = Products(cupy, cublas, self.kernels, self.streams.all, precision)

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
        self.precision = self.products.precision = "fp32"
        try:
            yield
        finally:
            self.precision = self.products.precision = precision

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return self.cupy.empty(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return self.cupy.zeros(shape, dtype)

    def operand(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return self.products.operand(self.empty(shape, dtype))

    def from_host(self, array: Array) -> Array:
        return self.cupy.asarray(np.asarray(array, order="C"))

    def to_host(self, array: Array) -> Array:
        return self.cupy.asnumpy(array)

    def gemm(self, a: Array, b: Array, out: Array, accumulate: bool) -> None:
        self.products.gemm(a, b, out, accumulate)

    def fused(self, function: Callable[..., None]) -> Callable[..., None]:
        return self.kernels.replacement(function)

    def graph(self, function: Callable[..., None], recordable: bool = True) -> Callable[..., None]:
        """Any function is recorded if it can be, but only a `recordable` one has operand copies."""
        if recordable:
            function = self.copies.keeping_operands()(function)
        return Replayed(self.cupy, self.streams, function, self.graphs, self.give_up_graphs)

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

    def together(self, *tasks: Callable[[], Any]) -> list[Any]:
        return self.streams.together(tasks)

    def mirror(self, weights: Array) -> None:
        self.products.mirror(weights)

    def synchronize(self) -> None:
        self.card.synchronize()

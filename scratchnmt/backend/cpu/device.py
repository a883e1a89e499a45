"""The compiled CPU's side of the seam that `backend/device.py` defines."""

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import DTypeLike

from scratchnmt.backend.cores import blas_threads
from scratchnmt.backend.cpu import build, generated, int8
from scratchnmt.backend.cpu.watched import Watched, note_edits, plain
from scratchnmt.backend.device import Array, Device
from scratchnmt.backend.fixed import derived
from scratchnmt.backend.fusion.device import FusingDevice, Launcher
from scratchnmt.backend.fusion.guards import Guard
from scratchnmt.backend.fusion.library import LibraryCall
from scratchnmt.backend.fusion.program import Builder
from scratchnmt.backend.fusion.resident import resident
from scratchnmt.backend.fusion.trace import current_trace
from scratchnmt.backend.fusion.traced import Traced, new
from scratchnmt.backend.memory import aligned, keep_freed_memory
from scratchnmt.backend.quantised import Quantised
from scratchnmt.backend.sources import declarations

STRIP = 128  # as in cpu.h
TOY = 100_000
"""A program that reaches fewer weights and gradients, as in a check, is not worth optimising."""
OUTCOMES: dict[int, Any] = {
    1: MemoryError,
    2: partial(IndexError, "An index is out of bounds for its axis."),
}


def reopened(precision: str) -> "CompiledDevice":
    library = build.load_library(may_compile=True)
    assert library
    return CompiledDevice(library, precision)


class CompiledDevice(FusingDevice):
    """A program is the `Operation`s of pool.h, one after the other, and runs in one call."""

    kernels_in_use = "compiled"
    HEADER, LIVE, HAS_SCRATCH = 10, 6, True

    def __init__(self, library: ctypes.CDLL, precision: str = "fp32") -> None:
        super().__init__()
        self.precision = precision
        self.threads = 1
        self.panel: int = library.panel_width()
        self.run_operations = library.run_operations
        self.run_operations.argtypes = ctypes.c_void_p, ctypes.c_longlong, ctypes.c_int
        self.entry: Any = cache(
            lambda name: ctypes.cast(library[f"run_{name}"], ctypes.c_void_p).value
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens the library for itself."""
        return reopened, (self.precision,)

    @contextmanager
    def active(self) -> Iterator[None]:
        asked = os.environ.get("OMP_NUM_THREADS", "")  # for a BLAS that does not say, as on a Mac
        cores = int(asked) if asked.isdecimal() else os.cpu_count()
        self.threads = blas_threads(default=cores or 1)
        keep_freed_memory()
        with super().active():
            yield

    def describe(self) -> str:
        bits = "int8, " if self.precision == "int8" else ""
        return f"cpu ({bits}kernels compiled for {build.instructions()[0]})"

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return aligned(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return aligned(shape, dtype, np.zeros)

    def weights(self, size: int, dtype: DTypeLike) -> Array:
        return self.zeros((size,), dtype).view(Watched)

    def from_host(self, array: Array) -> Array:
        return np.asanyarray(array)

    def to_host(self, array: Array) -> Array:
        return plain(array)

    def address(self, array: Array) -> int:
        return array.__array_interface__["data"][0]

    def has_kernels_for(self, dtype: np.dtype[Any]) -> bool:
        return dtype == np.float32

    def is_fixed(self, array: Array) -> bool:
        return isinstance(array, Watched | Quantised)

    def note_edits(self, arrays: list[Array]) -> None:
        note_edits(*arrays)

    def cached(self, store: dict[Any, Any] | None, *uses: Any) -> dict[Any, Any] | None:
        if store is None:
            return None
        edit, kept = store.get(self.precision, (None, {}))
        if edit is not Watched.last_edit or not kept["guard"].holds():
            store[self.precision] = Watched.last_edit, (kept := {"guard": Guard(*uses)})
        return kept

    def gemm(self, a: Array, b: Array) -> Array:
        """In array code, which int8 must reach too."""
        return (int8.product if self.precision == "int8" else Device.gemm)(self, a, b)

    def multiply(self, a: Traced, b: Traced, out: Traced) -> None:
        is_fixed = derived.get() is not None and self.is_fixed(b.buffer.array)
        if self.precision == "int8" and is_fixed and not b.buffer.version:
            name, packed = "multiply_int8", resident(current_trace(), self.in_eight_bits(b).panels)
        else:
            name, packed = "multiply", self.prepared(b, self.packed)
        call = current_trace().add(name, (out,), (a, packed, out, False))
        if call.live is not None and call.live.layout.shape != a.shape[:1]:
            call.live = None

    def packed(self, b: Traced) -> Traced:
        packed = new((len(b), -(-b.shape[1] // self.panel) * self.panel), np.float32)
        current_trace().add("pack", (packed,), (b, packed))
        return packed

    def in_eight_bits(self, b: Traced) -> Quantised:
        """The transpose of b, which is all or part of a parameter."""
        weights, rows = b.buffer.array, b.T.layout
        if isinstance(weights, Quantised) and rows.shape == weights.shape and rows.is_dense:
            return weights

        def compute() -> tuple[Any, Quantised]:  # keeps the weights' id from being used again
            strides = [weights.dtype.itemsize * stride for stride in rows.strides]
            view = as_strided(np.asarray(weights).reshape(-1)[b.offset :], rows.shape, strides)
            return weights, Quantised.of(view)

        return self.once((id(weights), b.offset, rows.shape, rows.strides), compute)[1]

    def launcher(self, built: Builder) -> Launcher:
        weights = built.resident_size * (4 if self.precision == "int8" else 1)  # four in a word
        mark = generated.UNOPTIMISED if 0 < weights < TOY else ""
        texts = (mark + launch.source.text for launch in built.launches if launch.source)
        kernels = generated.addresses(texts, self.threads)
        bounds, library_calls = [0], {}
        for number, (source, instruction, start, end) in enumerate(built.launches):
            name, arguments = instruction.operator, instruction.arguments
            first, work = start - self.HEADER, [0, 0, 0, 0]
            if source:
                name = "generated"
                work = [source.rows, source.work, kernels[mark + source.text], source.scratch]
            elif type(name) is not str:
                library_calls[number] = LibraryCall.of(instruction)
            elif name in declarations():
                work[:2] = declarations()[name].rows(arguments, STRIP), arguments[0].layout.size
            if type(name) is str:
                built.words[first : first + 6] = self.entry(name), 8 * (end - first), *work
            bounds.append(end)

        def launcher(words: Array, arena: Array, first: int, last: int) -> Callable[[], None]:
            jobs: list[Callable[[], None]] = []
            for stop in [*(k for k in library_calls if first <= k < last), last]:
                own = words[bounds[first] : bounds[stop]]
                jobs.append(partial(self.run_words, own, self.address(own)))
                jobs += [library_calls[stop].on(arena)] if stop < last else []
                first = stop + 1

            def run() -> None:
                for job in jobs:
                    job()

            return run

        return launcher

    def run_words(self, words: Array, address: int) -> None:
        if outcome := self.run_operations(address, words.nbytes, self.threads):
            raise OUTCOMES[outcome]()

"""The compiled CPU's side of the seam that `backend/device.py` defines."""

import ctypes
import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from scratchnmt.backend import get_device
from scratchnmt.backend.cores import blas_threads
from scratchnmt.backend.cpu import build
from scratchnmt.backend.cpu.arrays import Tracked, by_numpy, holds_weights, origin, plain
from scratchnmt.backend.cpu.operations import (
    FLAT_BLOCK,
    FLOAT,
    Library,
    address,
    has_whole_rows,
    tape,
)
from scratchnmt.backend.cpu.recording import Replayed, aligned, arena, lasting
from scratchnmt.backend.device import CPU, Array, Device, _current
from scratchnmt.backend.fixed import derived, live_rows, setting
from scratchnmt.backend.memory import keep_freed_memory
from scratchnmt.backend.ops import FUSABLE
from scratchnmt.backend.sources import declarations

T = TypeVar("T")

INDEXED = {
    "embedding_forward": ("ids", "table", 0),
    "embedding_backward": ("ids", "add_to_dtable", 0),
    "cross_entropy_forward": ("targets", "logits", 1),
}
"""For these kernels, an argument that holds indices, the array that they index, and its axis."""

LARGEST_TABLE = 32 << 20  # elements


class LookUp(NamedTuple):
    """A recorded call of `embedding_forward`."""

    table: Array
    ids: Array
    scale: float
    out: int  # the address of its result
    recorded: int  # how long the tape was after it


class CompiledDevice(Device):
    kernels_in_use = "compiled"
    graphs = True

    def __init__(self, library: ctypes.CDLL) -> None:
        self.library = Library(library)
        self.fused = cache(self.fused)  # type: ignore[method-assign]

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens the library for itself."""
        return get_device, ("cpu",)

    @contextmanager
    def active(self) -> Iterator[None]:
        asked = os.environ.get("OMP_NUM_THREADS", "")  # for a BLAS that does not say, as on a Mac
        cores = int(asked) if asked.isdecimal() else os.cpu_count()
        self.library.threads = blas_threads(default=cores or 1)
        with super().active():
            yield

    def describe(self) -> str:
        return f"cpu (kernels compiled for {build.instructions()[0]})"

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        room = arena.get()
        return room.empty(shape, dtype) if room else aligned(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        if not arena.get():
            return aligned(shape, dtype, np.zeros)
        array = self.empty(shape, dtype)
        array[...] = 0
        return array

    def from_host(self, array: Array) -> Array:
        return np.asarray(array).view(Tracked)

    def to_host(self, array: Array) -> Array:
        return plain(array)

    def mirror(self, weights: Array) -> None:
        if isinstance(weights, Tracked):
            origin(weights).holds_weights = True

    def distrust(self) -> None:
        with suppress(OSError):
            build.distrust_mark().touch()

    def fused(self, function: Callable[..., None]) -> Callable[..., None]:
        name = function.__name__
        kernel = declarations().get(name)
        if kernel is None or kernel.file in build.GPU_ONLY:
            return partial(by_numpy, on_numpy(function))

        def is_safe(given: dict[str, Any]) -> bool:
            """A user's own model may have ids past a table's end, which NumPy knows to refuse."""
            if name not in INDEXED or tape.get() is not None:
                return True
            ids, table, axis = INDEXED[name]
            return within(plain(given[ids]), given[table].shape[axis], given.get("ignored"))

        def launch(*args: Any, **kwargs: Any) -> None:
            given = dict(zip(kernel.parameters, args), **kwargs)
            if not (is_safe(given) and self.library.launch(name, kernel, given, live_rows.get())):
                by_numpy(on_numpy(function), *args, **kwargs)
            elif name == "embedding_forward" and live_rows.get() is not None and tape.get():
                table, ids, scale, out = (given[label] for label in kernel.parameters)
                origin(out).looked_up = LookUp(
                    table, ids, scale, address(out), len(tape.get() or ())
                )

        def gradient_norm(grads: Array, norm: Array) -> None:
            if grads.dtype != FLOAT or not has_whole_rows(grads):
                return by_numpy(function, grads, norm)
            shares = self.empty((-(-len(grads) // FLAT_BLOCK),), np.float64)
            squares = declarations()["sum_squares"]
            self.library.launch("sum_squares", squares, {"grads": grads, "partial": shares}, None)
            return launch(shares, norm)

        return gradient_norm if name == "gradient_norm" else launch

    def gemm(self, a: Array, b: Array, out: Array, accumulate: bool) -> None:
        fits = b.shape[:-1] == (*a.shape[:-2], a.shape[-1]) and a.ndim in (2, 3)
        fits = fits and out.shape == (*a.shape[:-1], b.shape[-1]) and has_whole_rows(out)
        if not (fits and a.size and b.size and a.dtype == b.dtype == out.dtype == FLOAT):
            return by_numpy(on_numpy(CPU.gemm), a, b, out, accumulate)
        live = live_rows.get()
        live = live if live is not None and a.shape[:-1] == live.shape else None
        if derived.get() is not None and holds_weights(b):
            if not accumulate and self.from_table(a, b, out):
                return None
            # The key has b's address, which the value keeps from being given to another array.
            _, packed = self.once((address(b), b.shape, b.strides), lambda: (b, self.packed(b)))
        else:
            packed = self.packed(b)
        return self.library.multiply(a, packed, out, accumulate, live)

    def from_table(self, a: Array, b: Array, out: Array) -> bool:
        """If a holds embeddings just looked up, look `a @ b` up too, in a table of all of them."""
        found = origin(a).looked_up if isinstance(a, Tracked) else None
        if not found or (found.out, found.recorded) != (address(a), len(tape.get() or ())):
            return False
        table, ids, scale = found[:3]
        key, size = (address(table), address(b), b.shape, b.strides), (len(table), b.shape[1])
        pays = 8 * len(ids) >= len(table) and size[0] * size[1] <= LARGEST_TABLE
        if a.shape != (len(ids), table.shape[1]) or not (pays or key in (derived.get() or {})):
            return False

        def products() -> Array:
            result = self.empty(size, FLOAT)
            self.gemm(table * scale, b, result, accumulate=False)
            return result

        self.fused(FUSABLE["embedding_forward"])(self.once(key, products), ids, 1.0, out)
        return True

    def packed(self, b: Array) -> Array:
        packed = self.empty((self.library.packed_size(b),), FLOAT)
        self.library.pack(b, packed)
        return packed

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        if not lasting.get() or derived.get() is None:
            return super().once(key, compute)
        with setting(tape, None), setting(arena, None):
            return super().once(key, compute)

    def recall(self, store: dict[Any, Any] | None) -> dict[Any, Any] | None:
        if store is None:
            return None
        edit, kept = store.get(self.kernels_in_use, (None, {}))
        if edit is not Tracked.last_edit:
            store[self.kernels_in_use] = Tracked.last_edit, (kept := {})
        return kept

    def graph(self, function: Callable[..., None], recordable: bool = True) -> Callable[..., None]:
        keep_freed_memory()
        return Replayed(self, self.library, function, recordable and self.graphs)


def within(ids: Array, count: int, ignored: int | None) -> bool:
    return bool(((ids >= 0) & (ids < count) | (ids == ignored)).all())


def on_numpy(function: Callable[..., None]) -> Callable[..., None]:
    """The function, with NumPy as the device of whatever it calls."""

    def call(*args: Any, **kwargs: Any) -> None:
        with setting(_current, CPU), setting(live_rows, None), np.errstate(all="ignore"):
            function(*args, **kwargs)

    return call

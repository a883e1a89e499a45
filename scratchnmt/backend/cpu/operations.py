"""Describing operations to the compiled library, as the bytes of the `Operation` in pool.h.

Each method runs one operation at once. While a recording is being made, it is also written down.
"""

import ctypes
import math
import struct
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np

from scratchnmt.backend.device import Array
from scratchnmt.backend.sources import Declaration

HEADER, VIEW = struct.Struct("Q3qQq"), struct.Struct("Q4q4i")
NO_VIEW = bytes(VIEW.size)
SCALARS = {"int": struct.Struct("i4x"), "double": struct.Struct("d")}
FLOAT = np.dtype(np.float32)
ELEMENTS = {
    "Reals": FLOAT,
    "Operands": FLOAT,
    "Doubles": np.dtype(np.float64),
    "Ints": np.dtype(np.int32),
    "Unsigneds": np.dtype(np.uint32),
}
FLAT_BLOCK = 1 << 14  # as in cpu.h

Step = bytes | Callable[[], Any]
"""Operations for the library, or a call of NumPy."""

tape: ContextVar[list[Step] | None] = ContextVar("tape", default=None)


def address(array: Array) -> int:
    return array.__array_interface__["data"][0]


def view(array: Array, axes: int = 0) -> bytes:
    """The bytes of a View. Axes of length 1 are put in front, until it has at least `axes`."""
    shape, size = array.shape, array.itemsize
    front = max(0, axes - len(shape))
    unused = (0,) * (4 - front - len(shape))
    strides = [stride // size for stride in array.strides]
    return VIEW.pack(
        address(array), *(0,) * front, *strides, *unused, *(1,) * front, *shape, *unused
    )


def has_whole_rows(array: Array) -> bool:
    """Whether the last axis is contiguous, as the kernels' loops assume."""
    return array.ndim > 0 and (array.shape[-1] < 2 or array.strides[-1] == array.itemsize)


def broadcast(array: Array, shape: tuple[int, ...]) -> bytes:
    """A View of four axes that repeats the array to fill `shape`."""
    strides = [0 if n == 1 else stride // 4 for n, stride in zip(array.shape, array.strides)]
    ones = (1,) * (4 - len(shape))
    return VIEW.pack(address(array), *(0,) * (4 - array.ndim), *strides, *ones, *shape)


class Library:
    """The compiled code, and the number of threads that it is to use."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self.threads = 1
        self.panel: int = library.panel_width()
        self.run_operations = library.run_operations
        self.run_operations.argtypes = ctypes.c_char_p, ctypes.c_longlong, ctypes.c_int
        self.run_operations.restype = ctypes.c_bool
        self.entry = cache(lambda name: ctypes.cast(library[f"run_{name}"], ctypes.c_void_p).value)

    def run(self, step: Step) -> None:
        if not isinstance(step, bytes):
            step()
        elif not self.run_operations(step, len(step), self.threads):
            raise MemoryError

    def submit(
        self, name: str, rows: int, elements: int, *arguments: bytes, live: Array | None = None
    ) -> None:
        body = b"".join(arguments)
        wanted = (0, 1) if live is None else (address(live), rows // len(live))
        operation = HEADER.pack(self.entry(name), HEADER.size + len(body), rows, elements, *wanted)
        if rows:
            self.run(operation + body)
            if (steps := tape.get()) is not None:
                steps.append(operation + body)

    def launch(
        self, name: str, kernel: Declaration, given: dict[str, Any], live: Array | None
    ) -> bool:
        """Run a kernel, unless the arrays' types or strides are not those it was compiled for."""
        arguments, largest = [], 0
        for label, kind in kernel.parameters.items():
            value = given[label]
            if kind in SCALARS:
                arguments.append(SCALARS[kind].pack(value))
            elif value is None:
                arguments.append(NO_VIEW)
            elif value.dtype == ELEMENTS[kind] and has_whole_rows(value):
                arguments.append(view(value))
                largest = max(largest, value.size)
            else:
                return False
        shape = given[kernel.covered].shape
        rows = -(-shape[0] // FLAT_BLOCK) if kernel.arrangement == "flat" else math.prod(shape[:-1])
        live = live if live is not None and shape[:-1][:1] == live.shape else None
        self.submit(name, rows, largest, *arguments, live=live)
        return True

    def packed_size(self, b: Array) -> int:
        return math.prod(b.shape[:-1]) * -(-b.shape[-1] // self.panel) * self.panel

    def pack(self, b: Array, packed: Array) -> None:
        self.submit("pack", 1, b.size, view(b, 3), struct.pack("Q", address(packed)))

    def multiply(
        self, a: Array, packed: Array, out: Array, accumulate: bool, live: Array | None
    ) -> None:
        b, add = struct.pack("Q", address(packed)), SCALARS["int"].pack(accumulate)
        self.submit("multiply", 1, out.size, view(a, 3), b, view(out, 3), add, live=live)

    def elementwise(self, name: str, out: Array, inputs: Sequence[Array]) -> None:
        """For arrays of four-byte elements with whole rows, which broadcast to `out`."""
        views = [broadcast(array, out.shape) for array in (out, inputs[0], inputs[-1])]
        self.submit(name, math.prod(out.shape[:-1]) if out.size else 0, out.size, *views)

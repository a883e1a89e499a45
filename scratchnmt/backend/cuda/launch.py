"""Calling a kernel as if it were a Python function."""

import struct
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from scratchnmt.backend.cuda.copies import Copies, address
from scratchnmt.backend.cuda.grids import ARRANGEMENTS, flat
from scratchnmt.backend.device import Array
from scratchnmt.backend.sources import OPTIONS, declarations, source

VIEW = struct.Struct("2Q4q4i")  # the View of kernels/gpu.cuh: two addresses, strides, shape
VIEW_DTYPE = np.dtype((np.void, VIEW.size))
SCALARS = {"int": np.int32, "double": np.float64}
ELEMENTS = {"Doubles": np.float64, "Ints": np.int32, "Unsigneds": np.uint32, "Halves": np.uint16}
REAL_ARRAYS = "Reals", "Operands"


def pack(array: Array | None, copy: int = 0) -> Array:
    """The bytes of a View. CuPy passes a host array of one element by value."""
    if array is None:
        return np.zeros(1, VIEW_DTYPE)
    unused, size = (0,) * (4 - array.ndim), array.itemsize
    strides = [stride // size for stride in array.strides]
    packed = VIEW.pack(address(array), copy, *strides, *unused, *array.shape, *unused)
    return np.frombuffer(packed, VIEW_DTYPE)


class Kernels:
    """Compiles each file when it is first needed, and launches on the current stream."""

    def __init__(self, cupy: Any, copies: Copies, fp16: bool) -> None:
        self.cupy, self.copies = cupy, copies
        self.prelude = "#define FP16\n" if fp16 else ""
        self.modules: dict[tuple[str, np.dtype[Any]], Any] = {}
        self.compiled: dict[tuple[str, np.dtype[Any]], Any] = {}

    def replacement(self, function: Callable[..., None]) -> Callable[..., None]:
        """What runs for a `@fusable` function: its kernel or, if it has none, its array code."""
        name = function.__name__
        if name not in declarations():
            return partial(self.array_code, function)
        return self.gradient_norm if name == "gradient_norm" else partial(self.launch, name)

    def array_code(self, function: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
        for value in (*args, *kwargs.values()):
            if hasattr(value, "strides") and not isinstance(value, np.generic):
                self.copies.spoil(value)
        function(*args, **kwargs)

    def gradient_norm(self, grads: Array, norm: Array) -> None:
        shares = self.cupy.empty(flat(grads.shape).blocks, np.float64)
        self.launch("sum_squares", grads, shares)
        self.launch("gradient_norm", shares, norm)

    def launch(self, name: str, /, *args: Any, **kwargs: Any) -> None:
        """A kernel cannot check its arguments, so they are checked here against its declaration."""
        _, parameters, arrangement, covered = declarations()[name]
        given = dict(zip(parameters, args), **kwargs)
        if given.keys() != parameters.keys() or len(args) + len(kwargs) != len(parameters):
            raise TypeError(f"The kernel {name} takes {', '.join(parameters)}.")
        reals = (given[label] for label, kind in parameters.items() if kind in REAL_ARRAYS)
        real = next((array.dtype for array in reals if array is not None), np.dtype(np.float32))
        packed: list[Any] = []
        for label, kind in parameters.items():
            value = given[label]
            if kind in SCALARS:
                packed.append(SCALARS[kind](value))
                continue
            wanted = ELEMENTS.get(kind, real)
            if value is not None and (isinstance(value, np.ndarray) or value.dtype != wanted):
                raise TypeError(f"{name}: {label} must be a device array of {np.dtype(wanted)}.")
            copy = self.copies.to_fill(value) if kind == "Operands" and value is not None else 0
            packed.append(pack(value, copy))
        blocks, threads = ARRANGEMENTS[arrangement](given[covered].shape)
        if all(blocks):
            self.kernel(name, real)(blocks, (threads,), tuple(packed))

    def kernel(self, name: str, real: np.dtype[Any]) -> Any:
        if (name, real) not in self.compiled:
            file = declarations()[name].file
            if (file, real) not in self.modules:
                code = self.prelude + source(file, real.name)
                self.modules[file, real] = self.cupy.RawModule(code=code, options=OPTIONS)
            self.compiled[name, real] = self.modules[file, real].get_function(name)
        return self.compiled[name, real]

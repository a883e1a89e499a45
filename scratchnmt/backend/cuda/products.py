"""Matrix products through cuBLAS.

CuPy's own `matmul` refuses to run while a graph is being recorded, so we call the library directly.
"""

import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np

from scratchnmt.backend.cuda.copies import address
from scratchnmt.backend.cuda.launch import Kernels
from scratchnmt.backend.cuda.layout import Matrix, column_major, describe
from scratchnmt.backend.device import Array

# From cudaDataType, cublasComputeType_t and cublasGemmAlgo_t.
FLOAT32, FLOAT64 = 0, 1
HALVES = {"fp16": 2, "bf16": 14}
COMPUTE_32F, COMPUTE_64F, COMPUTE_TF32 = 68, 70, 77
DEFAULT_ALGORITHM = -1

WORKSPACE_BYTES = 32 << 20
FACTORS: dict[int, Array] = {FLOAT32: np.array([0, 1], np.float32), FLOAT64: np.array([0.0, 1.0])}
"""cuBLAS computes alpha A B + beta C, and takes the two factors by their addresses on the host."""


class Products:
    """One cuBLAS handle for each stream."""

    def __init__(
        self, cupy: Any, cublas: Any, kernels: Kernels, streams: Iterable[Any], precision: str
    ) -> None:
        self.cupy, self.cublas, self.kernels, self.precision = cupy, cublas, kernels, precision
        self.copies = kernels.copies
        self.handles: dict[int, int] = {}
        self.workspaces: list[Array] = []
        for stream in streams:
            handle = self.handles[stream.ptr] = cublas.create()
            weakref.finalize(self, cublas.destroy, handle).atexit = False
            self.workspaces.append(cupy.empty((WORKSPACE_BYTES,), np.uint8))
            cublas.set_stream(handle, stream.ptr)  # first, because this resets the workspace
            cublas.set_workspace(handle, address(self.workspaces[-1]), WORKSPACE_BYTES)

    def gemm(self, a: Array, b: Array, out: Array, accumulate: bool) -> None:
        """`out = a @ b` or `out += a @ b`. A view that cuBLAS cannot address is copied."""
        if not a.dtype == b.dtype == out.dtype or a.dtype not in (np.float32, np.float64):
            raise TypeError(f"Cannot multiply {a.dtype} by {b.dtype} into {out.dtype}.")
        self.copies.spoil(out)
        if a.size == 0 or b.size == 0:
            if not accumulate:
                out[...] = 0
            return
        a, b = (x if describe(x) else x.copy() for x in (a, b))
        result = describe(out)
        if result is None:
            contiguous = out.copy()
            self.multiply(a, b, contiguous, accumulate)
            out[...] = contiguous
        elif result.flipped:
            self.multiply(b.swapaxes(-1, -2), a.swapaxes(-1, -2), out.swapaxes(-1, -2), accumulate)
        else:
            self.multiply(a, b, out, accumulate)

    def multiply(self, a: Array, b: Array, out: Array, accumulate: bool) -> None:
        m, n, k, batch, b_layout, a_layout, out_layout = column_major(a, b, out)
        inputs = outputs = FLOAT64 if out.dtype == np.float64 else FLOAT32
        compute = COMPUTE_TF32 if self.precision == "tf32" else COMPUTE_32F
        a_start, b_start, alive = address(a), address(b), list[Array]()
        if out.dtype == np.float64:
            compute = COMPUTE_64F
        elif self.rounds(out):
            inputs = HALVES[self.precision]
            a_start, a_layout = self.rounded(a, a_layout, alive)
            b_start, b_layout = self.rounded(b, b_layout, alive)

        zero = FACTORS[outputs].ctypes.data
        one = zero + out.itemsize
        handle = self.handles[self.cupy.cuda.get_current_stream().ptr]
        start = handle, int(b_layout.flipped), int(a_layout.flipped), m, n, k, one
        first = b_start, inputs, b_layout.leading
        second = a_start, inputs, a_layout.leading
        result = one if accumulate else zero, address(out), outputs, out_layout.leading
        if batch == 1:
            self.cublas.gemm_ex(*start, *first, *second, *result, compute, DEFAULT_ALGORITHM)
        else:
            stacks = *first, b_layout.stride, *second, a_layout.stride, *result, out_layout.stride
            self.cublas.gemm_strided_batched_ex(*start, *stacks, batch, compute, DEFAULT_ALGORITHM)

    def rounds(self, array: Array) -> bool:
        return self.precision in HALVES and array.dtype == np.float32

    def rounded(self, x: Array, layout: Matrix, alive: list[Array]) -> tuple[int, Matrix]:
        """Where x lies in 16 bits, and how to read it. A copy that is made now goes to `alive`."""
        if (start := self.copies.to_read(x)) is not None:
            return start, layout
        stack = x if x.ndim == 3 else x[None]
        runs = (stack.swapaxes(1, 2) if layout.flipped else stack)[: None if layout.stride else 1]
        count, height, width = runs.shape
        leading = -(-width // 8) * 8  # tensor cores want each run to start on 16 bytes
        alive.append(copy := self.cupy.empty((count, height, leading), np.uint16))
        self.kernels.launch("round_matrices", runs, copy)
        return address(copy), Matrix(layout.flipped, leading, height * leading if count > 1 else 0)

    def mirror(self, weights: Array) -> None:
        """Round a flat buffer once, rather than its matrices at every step of every time loop."""
        if self.rounds(weights):
            copy = self.copies.by_start.get(address(weights)) or self.copies.add(weights, False)
            self.kernels.launch("round_weights", weights, copy.halves)

    def operand(self, array: Array) -> Array:
        if self.rounds(array) and self.copies.of_operands and array.size:
            self.copies.add(array, piecewise=True)
        return array

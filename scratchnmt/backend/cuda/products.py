"""Matrix products through cuBLAS.

CuPy's own `matmul` refuses to run while a graph is being recorded, so we call the library directly.
"""

import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from scratchnmt.backend.cuda.kernels import Job
from scratchnmt.backend.cuda.layout import describe
from scratchnmt.backend.device import Array
from scratchnmt.backend.fusion.program import Launch
from scratchnmt.backend.fusion.trace import Operator
from scratchnmt.backend.fusion.traced import Traced, fill, new

# From cudaDataType, cublasComputeType_t and cublasGemmAlgo_t.
FLOAT32, FLOAT64 = 0, 1
HALVES = {"fp16": 2, "bf16": 14}
COMPUTE_32F, COMPUTE_64F, COMPUTE_TF32 = 68, 70, 77
DEFAULT_ALGORITHM = -1

WORKSPACE_BYTES = 32 << 20
FACTORS: dict[int, Array] = {FLOAT32: np.array([0, 1], np.float32), FLOAT64: np.array([0.0, 1.0])}
"""cuBLAS computes alpha A B + beta C, and takes the two factors by their addresses on the host."""


def rounded(x: Traced) -> Traced:
    """A matrix in 16 bits, with room after each row: tensor cores want it to start on 16 bytes."""
    height, width = x.shape
    halves = new((height, -(-width // 8) * 8), np.uint16)
    fill(halves[:, :width], x, Operator("rounded({0})"))  # (22.2)
    return halves


class Products:
    """One cuBLAS handle for each stream."""

    def __init__(self, cupy: Any, cublas: Any, streams: Iterable[Any]) -> None:
        self.cupy, self.cublas = cupy, cublas
        self.handles: dict[int, int] = {}
        self.workspaces: list[Array] = []
        for stream in streams:
            handle = self.handles[stream.ptr] = cublas.create()
            weakref.finalize(self, cublas.destroy, handle).atexit = False
            self.workspaces.append(workspace := cupy.empty((WORKSPACE_BYTES,), np.uint8))
            cublas.set_stream(handle, stream.ptr)  # first, because this resets the workspace
            cublas.set_workspace(handle, workspace.data.ptr, WORKSPACE_BYTES)

    def job(self, launch: Launch, precision: str) -> Job:
        """The call that computes `out = a @ b`, or adds that to `out`."""
        *views, accumulate = launch.instruction.arguments
        a, b, out = (describe(x.layout) for x in views)
        assert a and b and out and not out.flipped
        (n, k), (_, m), dtype = views[0].layout.shape, views[1].layout.shape, views[2].layout.dtype
        inputs = outputs = FLOAT64 if dtype == np.float64 else FLOAT32
        compute = COMPUTE_TF32 if precision == "tf32" else COMPUTE_32F
        if dtype == np.float64:
            compute = COMPUTE_64F
        elif views[0].layout.dtype == np.uint16:
            inputs = HALVES[precision]
        zero, start = FACTORS[outputs].ctypes.data, launch.start
        one = zero + dtype.itemsize

        def job(words: Array) -> Callable[[], None]:
            a_start, b_start, out_start = words[start : start + 21 : 7].tolist()
            arguments = (
                *(int(b.flipped), int(a.flipped), m, n, k, one),
                *(b_start, inputs, b.leading, a_start, inputs, a.leading),
                *(one if accumulate else zero, out_start, outputs, out.leading),
                *(compute, DEFAULT_ALGORITHM),
            )
            stream = self.cupy.cuda.get_current_stream
            return lambda: self.cublas.gemm_ex(self.handles[stream().ptr], *arguments)

        return job

"""The cuBLAS calls that the backend makes, from their definitions: column-major, by address."""

import itertools

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tests.backend.emulator import memory, streams

STORAGE = {0: np.float32, 1: np.float64, 2: np.float16, 14: np.uint16}
SUPPORTED = {(0, 0, 0, 68), (0, 0, 0, 77), (2, 2, 0, 68), (14, 14, 0, 68), (1, 1, 1, 70)}
"""The types of A, B and C, and the compute type."""

handles = {}
numbers = itertools.count(1)


def create():
    handle = next(numbers)
    handles[handle] = {"stream": 0, "workspace": None}
    return handle


def destroy(handle):
    streams.synchronize_device()
    del handles[handle]


def set_stream(handle, stream):
    handles[handle] = {"stream": stream, "workspace": None}


def set_workspace(handle, workspace, size):
    handles[handle]["workspace"] = workspace


def stack(address, kind, leading, stride, count, rows, columns, transposed=0):
    """op(X) of shape (rows, columns), for each of `count` matrices."""
    if transposed:
        return stack(address, kind, leading, stride, count, columns, rows).swapaxes(1, 2)
    assert leading >= max(1, rows), "CUBLAS_STATUS_INVALID_VALUE"
    size = np.dtype(STORAGE[kind]).itemsize
    first = memory.at(address, size).view(STORAGE[kind])
    return as_strided(first, (count, rows, columns), (stride * size, size, leading * size))


def widened(x, compute):
    """The numbers that the card multiplies."""
    if x.dtype == np.float16:
        return x.astype(np.float32)
    if x.dtype == np.uint16:
        return (x.astype(np.uint32) << 16).view(np.float32)
    return ((x.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32) if compute == 77 else x


def gemm_strided_batched_ex(
    handle, transa, transb, m, n, k, alpha, a, atype, lda, stride_a, b, btype, ldb, stride_b,
    beta, c, ctype, ldc, stride_c, batch_count, compute_type, algo,
):  # fmt: skip
    assert (atype, btype, ctype, compute_type) in SUPPORTED and algo == -1
    assert handles[handle]["stream"] == streams.current().ptr and handles[handle]["workspace"]
    left = stack(a, atype, lda, stride_a, batch_count, m, k, transa)
    right = stack(b, btype, ldb, stride_b, batch_count, k, n, transb)
    out = stack(c, ctype, ldc, stride_c, batch_count, m, n)
    alpha, beta = (stack(factor, ctype, 1, 0, 1, 1, 1).item() for factor in (alpha, beta))

    def work():
        with np.errstate(all="ignore"):
            product = alpha * (widened(left, compute_type) @ widened(right, compute_type))
            out[...] = product + beta * out if beta else product

    streams.submit(work)


def gemm_ex(
    handle, transa, transb, m, n, k, alpha, a, atype, lda, b, btype, ldb, beta, c, ctype, ldc,
    compute_type, algo,
):  # fmt: skip
    gemm_strided_batched_ex(
        handle, transa, transb, m, n, k, alpha, a, atype, lda, 0, b, btype, ldb, 0,
        beta, c, ctype, ldc, 0, 1, compute_type, algo,
    )  # fmt: skip

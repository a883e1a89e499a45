"""Matrix products through NumPy's BLAS."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scratchnmt.backend.cores import cores, side_by_side

FEW_ROWS = 32
"""Up to this many rows, OpenBLAS multiplies faster with the weights as the left operand."""

LARGE_MATRIX = 1 << 15
"""Elements. In a stack of smaller matrices, the order of the operands makes no difference."""

WORTH_A_CORE = 2_000_000
"""Multiplications. Fewer than this take less time than waking a thread does."""


def multiply(a: NDArray[Any], b: NDArray[Any], out: NDArray[Any], accumulate: bool) -> None:
    """Cut the larger operand into one part for each core, so that none is read twice."""
    count = min(cores(), a.size * b.shape[-1] // WORTH_A_CORE)
    if a.ndim == 3 and len(a) < count:  # the two directions of an encoder, on many cores
        side_by_side([partial(multiply, *matrices, accumulate) for matrices in zip(a, b, out)])
        return None
    if count < 2:
        return on_one_core(a, b, out, accumulate)
    if a.ndim == 3:
        parts = [(a[part], b[part], out[part]) for part in slices(len(a), count)]
    elif len(a) > b.shape[1]:
        parts = [(a[part], b, out[part]) for part in slices(len(a), count)]
    else:
        parts = [(a, b[:, part], out[:, part]) for part in slices(b.shape[1], count)]
    side_by_side([partial(on_one_core, *part, accumulate) for part in parts])


def multiply_rows(
    wanted: NDArray[Any], a: NDArray[Any], b: NDArray[Any], out: NDArray[Any], accumulate: bool
) -> None:
    """Compute only the wanted rows of a product, and take the others as zero."""
    part = np.empty((len(wanted), b.shape[1]), out.dtype)
    multiply(a[wanted], b, part, accumulate=False)
    if accumulate:
        out[wanted] += part
    else:
        out.fill(0)
        out[wanted] = part


def slices(size: int, count: int) -> list[slice]:
    return [slice(size * k // count, size * (k + 1) // count) for k in range(count)]


def on_one_core(a: NDArray[Any], b: NDArray[Any], out: NDArray[Any], accumulate: bool) -> None:
    few = a.shape[-2] <= FEW_ROWS and (a.ndim == 2 or b[0].size >= LARGE_MATRIX)
    if accumulate:
        out += (b.mT @ a.mT).mT if few else a @ b
    elif few:
        out[...] = (b.mT @ a.mT).mT
    else:
        np.matmul(a, b, out=out)

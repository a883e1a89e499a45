"""Matrix products through NumPy's BLAS."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scratchnmt.backend.cores import cores, side_by_side

FEW_ROWS = 32
"""Up to this many rows, OpenBLAS multiplies faster with the weights as the left operand."""

WORTH_A_CORE = 2_000_000
"""Multiplications. Fewer than this take less time than waking a thread does."""


def multiply(a: NDArray[Any], b: NDArray[Any], out: NDArray[Any]) -> None:
    """Cut the larger operand into one part for each core, so that none is read twice."""
    count = min(cores(), a.size * b.shape[1] // WORTH_A_CORE)
    if count < 2:
        return on_one_core(a, b, out)
    if len(a) > b.shape[1]:
        parts = [(a[part], b, out[part]) for part in slices(len(a), count)]
    else:
        parts = [(a, b[:, part], out[:, part]) for part in slices(b.shape[1], count)]
    side_by_side([partial(on_one_core, *part) for part in parts])
    return None


def slices(size: int, count: int) -> list[slice]:
    return [slice(size * k // count, size * (k + 1) // count) for k in range(count)]


def on_one_core(a: NDArray[Any], b: NDArray[Any], out: NDArray[Any]) -> None:
    if len(a) <= FEW_ROWS:
        out[...] = (b.T @ a.T).T
    else:
        np.matmul(a, b, out=out)

"""Matrices in eight bits. Derivation: derivations/22-number-formats.md."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scratchnmt.backend.memory import aligned

LARGEST = 127
PANEL = 64  # rows; cpu/int8.h has the same number


def quantised(x: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each row of x (N, K) as whole numbers from -127 to 127, and its scale (N, 1)."""
    largest = np.abs(x).max(axis=1, keepdims=True, initial=0)
    whole = np.rint(x * (LARGEST / np.maximum(largest, 1e-30)))  # (22.8)
    return whole, largest / LARGEST  # (22.7)


class Quantised:
    """A matrix (N, K) of bytes with a scale for each row, in the order in which a kernel reads it.

    `panels` (P, 2 + K / 4, PANEL) has words of four bytes, with one column for each of the matrix's
    rows: first the row's scale, then the sum of its bytes, and then the bytes themselves.
    """

    dtype = np.dtype(np.float32)  # of the numbers that it stands for

    def __init__(self, whole: NDArray[np.int8], scales: NDArray[Any]) -> None:
        (N, K), self.shape, self.size = whole.shape, whole.shape, whole.size
        self.scales = scales.astype(np.float32).reshape(N)
        scales = self.scales[:, None]
        if N % PANEL or K % 4:
            whole = np.pad(whole, ((0, -N % PANEL), (0, -K % 4)))
            scales = np.pad(scales, ((0, -N % PANEL), (0, 0)))
        shape = len(whole) // PANEL, 2 + whole.shape[1] // 4, PANEL
        self.panels = aligned(shape, np.int32)
        self.panels[:, 0] = scales.view(np.int32).reshape(-1, PANEL)
        self.panels[:, 1] = whole.sum(axis=1, dtype=np.int32).reshape(-1, PANEL)
        quads = np.ascontiguousarray(whole).view(np.int32)
        self.panels[:, 2:] = quads.reshape(shape[0], PANEL, -1).swapaxes(1, 2)
        self.bytes = self.panels.view(np.int8).reshape(*shape, 4)

    @classmethod
    def of(cls, matrix: NDArray[Any]) -> "Quantised":
        whole, scales = quantised(matrix)
        return cls(whole.astype(np.int8), scales)

    def rows(self, ids: Any, reach: Callable[[Any], Any] = np.asarray) -> Any:
        """`matrix[ids]`. A traced function has to `reach` the arrays through stand-ins."""
        scales, ids = reach(self.scales)[ids], ids % self.shape[0]
        quads = reach(self.bytes)[:, 2:].swapaxes(1, 2)[ids // PANEL, ids % PANEL]
        return quads.reshape(*ids.shape, -1)[..., : self.shape[1]] * scales[..., None]

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.ascontiguousarray(self.rows(np.arange(self.shape[0])), dtype)

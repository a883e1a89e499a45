"""Sinusoidal positions. Derivation: derivations/24-positions.md."""

import numpy as np

from scratchnmt.backend import Array, empty, fusable
from scratchnmt.layers.base import Layer, as_reals


@fusable
def sinusoids(first: Array | None, table: Array) -> None:
    """Fills table (T, d) with the codes of T positions. They start at first[0], or at 0."""
    steps, size = table.shape
    positions = np.arange(steps) + (0 if first is None else first[0])
    angles = positions[:, None] * 10000.0 ** (-np.arange(0, size, 2) / size)  # (24.1)
    table[:, 0::2] = np.sin(angles)  # (24.2)
    table[:, 1::2] = np.cos(angles[:, : size // 2])  # (24.2)


class Positions(Layer):
    """Adds to each vector a fixed code for its place in the sentence."""

    def forward(self, x: Array, first: Array | None = None) -> tuple[Array, None]:
        """(T, B, d) to the same. A search gives the position of x[0] as `first`, an array (1,)."""
        x = as_reals(x)
        table = empty(len(x), x.shape[2], like=x)
        sinusoids(first, table=table)
        return x + table[:, None], None  # (24.3)

    def backward(self, dy: Array, cache: None) -> Array:
        return dy  # (24.4)

    @staticmethod
    def examples(x: Array, lengths: Array) -> list[tuple[object, ...]]:
        return [("", (), (x,))]

"""Sinusoidal positions. Derivation: derivations/24-positions.md."""

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers.base import Layer


def sinusoids(positions: Array, size: int) -> Array:
    """The codes (T, size) of the positions (T,), in float64."""
    unit = np.arange(size, like=positions)
    angles = positions[:, None] * 10000.0 ** (-(unit - unit % 2) / size)  # (24.1)
    return np.where(unit % 2 == 0, np.sin(angles), np.cos(angles))  # (24.2)


class Positions(Layer):
    """Adds to each vector a fixed code for its place in the sentence."""

    def forward(self, x: Array, first: Array | int = 0) -> tuple[Array, None]:
        """(T, B, d) to the same. A search gives the position of x[0] as `first`, an array (1,)."""
        codes = sinusoids(first + np.arange(len(x), like=x), x.shape[2])
        return x + codes.astype(np.promote_types(x.dtype, np.float32))[:, None], None  # (24.3)

    def backward(self, dy: Array, cache: None) -> Array:
        return dy  # (24.4)

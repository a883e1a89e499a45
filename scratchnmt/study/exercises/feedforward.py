"""The feed-forward block. Derivation: derivations/30-feedforward.md."""

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import Layer, Linear


class FeedForward(Layer):
    def __init__(self, size: int, inner_size: int) -> None:
        self.first = Linear(size, inner_size)
        self.second = Linear(inner_size, size)

    def forward(self, x: Array) -> tuple[Array, tuple[Array, Array]]:
        """x (T, B, d) -> y (T, B, d)."""
        z, _ = self.first.forward(x)  # (30.1)
        h = np.maximum(z, 0)  # (30.2)
        y, _ = self.second.forward(h)  # (30.3)
        return y, (x, h)

    def backward(self, dy: Array, cache: tuple[Array, Array]) -> Array:
        """Add into each parameter's `grad`, and return dx. A linear layer's cache is its input.

        second: (30.4)
        first: (30.4) and (30.5), then (30.6)
        x: (30.4) and (30.5), then (30.6)
        """
        raise NotImplementedError

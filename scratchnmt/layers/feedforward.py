"""The Transformer's feed-forward block. Derivation: derivations/30-feedforward.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers.base import Layer
from scratchnmt.layers.linear import Linear


class FeedForwardCache(NamedTuple):
    x: Array  # (..., d)
    h: Array  # (..., f)


class FeedForward(Layer):
    """Two linear layers with a rectifier between them, for each vector on its own."""

    def __init__(self, size: int, inner_size: int) -> None:
        self.first = Linear(size, inner_size)
        self.second = Linear(inner_size, size)

    def forward(self, x: Array) -> tuple[Array, FeedForwardCache]:
        """(..., d) to the same."""
        z, _ = self.first.forward(x)  # (30.1)
        h = np.maximum(z, 0)  # (30.2)
        y, _ = self.second.forward(h)  # (30.3)
        return y, FeedForwardCache(x, h)

    def backward(self, dy: Array, cache: FeedForwardCache) -> Array:
        dh = self.second.backward(dy, cache.h)  # (30.4)
        dz = dh * (cache.h > 0)  # (30.5)
        return self.first.backward(dz, cache.x)  # (30.6)

    def step(self, x: Array) -> Array:
        """`forward` in a search. No position reads another, so there is nothing to keep."""
        return self.forward(x)[0]

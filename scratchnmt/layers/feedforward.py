"""The Transformer's feed-forward block. Derivation: derivations/30-feedforward.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array, fusable, gemm, operand, rows
from scratchnmt.layers.base import Layer, as_reals
from scratchnmt.layers.linear import Linear


@fusable
def bias_then_relu(product: Array, bias: Array, h: Array) -> None:
    """From the products W x (N, f), fills h (N, f)."""
    np.maximum(product + bias, 0, out=h)  # (30.1) and (30.2)


@fusable
def relu_backward(dh: Array, h: Array, dz: Array) -> None:
    """Fills dz (N, f)."""
    np.multiply(dh, h > 0, out=dz)  # (30.5)


class FeedForwardCache(NamedTuple):
    x: Array  # (..., d)
    h: Array  # (N, f)


class FeedForward(Layer):
    """Two linear layers with a rectifier between them, for each vector on its own."""

    def __init__(self, size: int, inner_size: int) -> None:
        self.first = Linear(size, inner_size)
        self.second = Linear(inner_size, size)

    def forward(self, x: Array) -> tuple[Array, FeedForwardCache]:
        """(..., d) to the same."""
        x = as_reals(x)
        assert self.first.bias is not None
        product = gemm(rows(x), self.first.weight.value.T)
        h = operand(*product.shape, like=x)
        bias_then_relu(product, self.first.bias.value, h=h)  # (30.1) and (30.2)
        return self.second.apply(h).reshape(x.shape), FeedForwardCache(x, h)  # (30.3)

    def backward(self, dy: Array, cache: FeedForwardCache) -> Array:
        dh = self.second.backward(dy, cache.h)  # (30.4)
        dz = operand(*dh.shape, like=dh)
        relu_backward(dh, cache.h, dz=dz)  # (30.5)
        return self.first.backward(dz, cache.x)  # (30.6)

    def step(self, x: Array) -> Array:
        """`forward` in a search. No position reads another, so there is nothing to keep."""
        return self.forward(x)[0]

    @staticmethod
    def examples(x: Array, lengths: Array) -> list[tuple[object, ...]]:
        return [("", (5, 7), (x,))]

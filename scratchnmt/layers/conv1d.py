"""Convolution along time. Derivation: derivations/03-conv1d.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array, gemm, rows
from scratchnmt.layers.base import Layer, Parameter


class ConvCache(NamedTuple):
    windows: Array  # (T, B, C K)
    inside: Array  # (T, B, 1) false on the padding


class Conv1d(Layer):
    """A linear layer over a window of `width` neighbours. The sequence keeps its length.

    An even window reaches further right than left: with width 2, output i sees inputs i and i + 1.
    """

    def __init__(self, inputs: int, outputs: int, width: int) -> None:
        self.weight = Parameter(outputs, inputs, width)
        self.bias = Parameter(outputs)
        self.width, self.left = width, (width - 1) // 2

    def forward(self, x: Array, lengths: Array) -> tuple[Array, ConvCache]:
        """(T, B, inputs) to (T, B, outputs)."""
        (T, B, C), K = x.shape, self.width
        inside = np.arange(T, like=x)[:, None, None] < lengths[:, None]
        padded = np.zeros((T + K - 1, B, C), x.dtype, like=x)
        padded[self.left : self.left + T] = x * inside  # (3.1)
        windows = np.stack([padded[k : k + T] for k in range(K)], axis=3).reshape(T, B, -1)  # (3.2)
        y = gemm(windows, self.weight.value.reshape(-1, C * K).T) + self.bias.value  # (3.3)
        return y, ConvCache(windows, inside)

    def backward(self, dy: Array, cache: ConvCache) -> Array:
        (T, B, _), (outputs, C, K) = dy.shape, self.weight.value.shape
        self.weight.grad += gemm(rows(dy).T, rows(cache.windows)).reshape(outputs, C, K)  # (3.4)
        self.bias.grad += rows(dy).sum(axis=0)  # (3.5)
        dwindows = gemm(dy, self.weight.value.reshape(outputs, -1)).reshape(T, B, C, K)  # (3.6)
        dpadded = np.zeros((T + K - 1, B, C), dwindows.dtype, like=dy)
        for k in range(K):
            dpadded[k : k + T] += dwindows[..., k]  # (3.7) from every window that saw the input
        return dpadded[self.left : self.left + T] * cache.inside  # (3.8)

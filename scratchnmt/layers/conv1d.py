"""Convolution along time. Derivation: derivations/03-conv1d.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array, empty, fusable, gemm, rows
from scratchnmt.layers.base import Layer, Parameter, as_reals


@fusable
def conv1d_unfold(x: Array, lengths: Array, windows: Array) -> None:
    """x (T, B, C) -> windows (T, B, C, K), with zeros outside each sentence."""
    steps, width = len(x), windows.shape[-1]
    left = (width - 1) // 2
    inside = np.arange(steps)[:, None, None] < lengths[:, None]
    padded = np.pad(x * inside, ((left, width - 1 - left), (0, 0), (0, 0)))  # (3.1)
    for k in range(width):
        windows[..., k] = padded[k : k + steps]  # (3.2)


@fusable
def conv1d_fold(dwindows: Array, lengths: Array, dx: Array) -> None:
    """dwindows (T, B, C, K) -> dx (T, B, C): an input collects from every window that saw it."""
    steps, width = len(dx), dwindows.shape[-1]
    left = (width - 1) // 2
    dpadded = np.zeros((steps + width - 1, *dx.shape[1:]), dx.dtype)
    for k in range(width):
        dpadded[k : k + steps] += dwindows[..., k]  # (3.7)
    inside = np.arange(steps)[:, None, None] < lengths[:, None]
    np.multiply(dpadded[left : left + steps], inside, out=dx)  # (3.8)


class ConvCache(NamedTuple):
    windows: Array  # (T, B, C, K)
    lengths: Array  # (B,)


class Conv1d(Layer):
    """A linear layer over a window of `width` neighbours. The sequence keeps its length.

    An even window reaches further right than left: with width 2, output i sees inputs i and i + 1.
    """

    def __init__(self, inputs: int, outputs: int, width: int) -> None:
        self.weight = Parameter(outputs, inputs, width)
        self.bias = Parameter(outputs)

    def forward(self, x: Array, lengths: Array) -> tuple[Array, ConvCache]:
        """(T, B, inputs) to (T, B, outputs)."""
        outputs, inputs, width = self.weight.value.shape
        windows = empty(*x.shape, width, like=as_reals(x))
        conv1d_unfold(x, lengths, windows=windows)
        weight = self.weight.value.reshape(outputs, -1)
        y = gemm(windows.reshape(-1, inputs * width), weight.T)  # (3.3)
        y += self.bias.value
        return y.reshape(*x.shape[:2], outputs), ConvCache(windows, lengths)

    def backward(self, dy: Array, cache: ConvCache) -> Array:
        windows, lengths = cache
        outputs, inputs, width = self.weight.value.shape
        dy = rows(as_reals(dy))
        dweight = self.weight.grad.reshape(outputs, -1)
        gemm(dy.T, windows.reshape(-1, inputs * width), dweight, accumulate=True)  # (3.4)
        self.bias.grad += dy.sum(axis=0)  # (3.5)
        dwindows = gemm(dy, self.weight.value.reshape(outputs, -1))  # (3.6)
        dx = empty(*windows.shape[:3], like=dy)
        conv1d_fold(dwindows.reshape(windows.shape), lengths, dx=dx)
        return dx

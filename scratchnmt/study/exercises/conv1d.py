"""Convolution along time. Derivation: derivations/03-conv1d.md."""

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import Layer, Parameter


class Conv1d(Layer):
    def __init__(self, inputs: int, outputs: int, width: int) -> None:
        self.weight = Parameter(outputs, inputs, width)
        self.bias = Parameter(outputs)
        self.left = (width - 1) // 2  # how far a window reaches to the left
        self.width = width

    def forward(self, x: Array, lengths: Array) -> tuple[Array, tuple[Array, Array]]:
        """x (T, B, inputs), lengths (B,) -> y (T, B, outputs)."""
        steps = len(x)
        inside = np.arange(steps)[:, None, None] < lengths[:, None]
        margins = (self.left, self.width - 1 - self.left), (0, 0), (0, 0)
        padded = np.pad(x * inside, margins)  # (3.1)
        windows = np.stack([padded[k : k + steps] for k in range(self.width)], axis=-1)  # (3.2)
        y = np.einsum("tbik,oik->tbo", windows, self.weight.value) + self.bias.value  # (3.3)
        return y, (windows, lengths)

    def backward(self, dy: Array, cache: tuple[Array, Array]) -> Array:
        """Add into each parameter's `grad`, and return dx.

        weight: (3.4)
        bias: (3.5)
        x: (3.6) to (3.8)
        """
        raise NotImplementedError

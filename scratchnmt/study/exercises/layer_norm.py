"""Layer normalisation. Derivation: derivations/19-layer_norm.md."""

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import Layer, Parameter

EPSILON = 1e-5


class LayerNorm(Layer):
    def __init__(self, size: int) -> None:
        self.gain = Parameter(size, mean=1.0)
        self.bias = Parameter(size)

    def forward(self, x: Array) -> tuple[Array, tuple[Array, Array]]:
        """x (T, B, H) -> y (T, B, H)."""
        centred = x - x.mean(axis=-1, keepdims=True)  # (19.1)
        r = 1 / np.sqrt((centred**2).mean(axis=-1, keepdims=True) + EPSILON)  # (19.2)
        x_hat = r * centred  # (19.3)
        return self.gain.value * x_hat + self.bias.value, (x_hat, r)  # (19.4)

    def backward(self, dy: Array, cache: tuple[Array, Array]) -> Array:
        """Add into each parameter's `grad`, and return dx.

        gain: (19.5)
        bias: (19.6)
        x: (19.7) and (19.8)
        """
        raise NotImplementedError

"""Normalisation by the root mean square. Derivation: derivations/35-rms_norm.md."""

import numpy as np

from scratchnmt.backend import Array, rows
from scratchnmt.layers.base import Layer, Parameter
from scratchnmt.layers.layer_norm import NormCache

EPSILON = 1e-6


class RMSNorm(Layer):
    """Gives each vector a mean square of 1, then a learnt gain. It has no mean and no bias."""

    def __init__(self, size: int) -> None:
        self.gain = Parameter(size, mean=1.0)
        self.gain.is_gain = True

    def forward(self, x: Array) -> tuple[Array, NormCache]:
        r = 1 / np.sqrt((x**2).mean(axis=-1, keepdims=True) + EPSILON)  # (35.1)
        x_hat = x * r
        return x_hat * self.gain.value, NormCache(x_hat, r)  # (35.2)

    def backward(self, dy: Array, cache: NormCache) -> Array:
        x_hat, r = cache
        self.gain.grad += rows(dy * x_hat).sum(axis=0)  # (35.3)
        dx_hat = dy * self.gain.value  # (35.3)
        return (dx_hat - x_hat * (dx_hat * x_hat).mean(axis=-1, keepdims=True)) * r  # (35.5)

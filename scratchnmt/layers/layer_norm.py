"""Layer normalisation. Derivation: derivations/19-layer_norm.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array, rows
from scratchnmt.layers.base import Layer, Parameter

EPSILON = 1e-5


class NormCache(NamedTuple):
    x_hat: Array  # (..., H)
    r: Array  # (..., 1) the reciprocal of the deviation


class LayerNorm(Layer):
    """Gives each vector mean 0 and variance 1, then a learnt gain and bias."""

    def __init__(self, size: int) -> None:
        self.gain = Parameter(size, mean=1.0)
        self.gain.is_gain = True
        self.bias = Parameter(size)

    def forward(self, x: Array) -> tuple[Array, NormCache]:
        centred = x - x.mean(axis=-1, keepdims=True)  # (19.1)
        r = 1 / np.sqrt((centred**2).mean(axis=-1, keepdims=True) + EPSILON)  # (19.2)
        x_hat = centred * r  # (19.3)
        return x_hat * self.gain.value + self.bias.value, NormCache(x_hat, r)  # (19.4)

    def backward(self, dy: Array, cache: NormCache) -> Array:
        x_hat, r = cache
        self.gain.grad += rows(dy * x_hat).sum(axis=0)  # (19.5)
        self.bias.grad += rows(dy).sum(axis=0)  # (19.6)
        dx_hat = dy * self.gain.value  # (19.7)
        through_mean = dx_hat.mean(axis=-1, keepdims=True)
        through_deviation = x_hat * (dx_hat * x_hat).mean(axis=-1, keepdims=True)
        return (dx_hat - through_mean - through_deviation) * r  # (19.8)

"""Layer normalisation. Derivation: derivations/19-layer_norm.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array, empty, fusable, rows
from scratchnmt.layers.base import Layer, Parameter, as_reals

EPSILON = 1e-5


@fusable
def layer_norm_forward(
    x: Array, gain: Array, bias: Array, x_hat: Array, r: Array, y: Array
) -> None:
    """x (N, H) -> y (N, H), keeping x_hat (N, H) and r (N,), the reciprocal of the deviation."""
    centred = x - x.mean(axis=1, keepdims=True)  # (19.1)
    r[...] = 1 / np.sqrt((centred**2).mean(axis=1) + EPSILON)  # (19.2)
    x_hat[...] = centred * r[:, None]  # (19.3)
    y[...] = x_hat * gain + bias  # (19.4)


@fusable
def layer_norm_backward(dy: Array, gain: Array, x_hat: Array, r: Array, dx: Array) -> None:
    dx_hat = dy * gain  # (19.7)
    through_mean = dx_hat.mean(axis=1, keepdims=True)
    through_deviation = x_hat * (dx_hat * x_hat).mean(axis=1, keepdims=True)
    dx[...] = (dx_hat - through_mean - through_deviation) * r[:, None]  # (19.8)


class NormCache(NamedTuple):
    x_hat: Array  # (N, H)
    r: Array  # (N,)


class LayerNorm(Layer):
    """Gives each vector mean 0 and variance 1, then a learnt gain and bias."""

    def __init__(self, size: int) -> None:
        self.gain = Parameter(size, mean=1.0)
        self.gain.is_gain = True
        self.bias = Parameter(size)

    def forward(self, x: Array) -> tuple[Array, NormCache]:
        flat = rows(as_reals(x))
        y, x_hat = empty(*flat.shape, like=flat), empty(*flat.shape, like=flat)
        r = empty(len(flat), like=flat)
        layer_norm_forward(flat, self.gain.value, self.bias.value, x_hat=x_hat, r=r, y=y)
        return y.reshape(x.shape), NormCache(x_hat, r)

    def backward(self, dy: Array, cache: NormCache) -> Array:
        self.gain.grad += (rows(dy) * cache.x_hat).sum(axis=0)  # (19.5)
        self.bias.grad += rows(dy).sum(axis=0)  # (19.6)
        dx = empty(*dy.shape, like=cache.x_hat)
        layer_norm_backward(rows(dy), self.gain.value, *cache, dx=rows(dx))
        return dx

"""Dropout. Derivation: derivations/06-dropout.md."""

import math

import numpy as np

from scratchnmt.backend import Array, empty, fusable, random_bits
from scratchnmt.layers.base import Layer, as_reals


@fusable
def dropout_mask(key: Array, site: int, rate: float, mask: Array) -> None:
    """Fills mask (T, B, H): 0 with probability `rate`, and 1 / (1 - rate) otherwise."""
    keep = random_bits(key, site, mask.shape) >= np.uint32(rate * 2**32)
    np.multiply(keep, mask.dtype.type(1 / (1 - rate)), out=mask)  # (6.1)


class Dropout(Layer):
    """Zeroes random units, or whole vectors, while training. With no key it does nothing.

    `site` tells a model's dropout layers apart, so that each draws its own masks from one key.
    Left out, it is the lowest number that is free in the model, and 0 for a layer on its own.
    """

    def __init__(self, rate: float, site: int | None = None, whole_vectors: bool = False) -> None:
        self.rate = rate
        self.site, self.site_was_given = site or 0, site is not None
        self.whole_vectors = whole_vectors

    def mask(self, like: Array, key: Array | None) -> Array | None:
        """The mask for an array (..., B, H), or None if nothing is dropped."""
        if key is None or self.rate == 0:
            return None
        *outer, units = like.shape
        mask = empty(*outer, 1 if self.whole_vectors else units, like=as_reals(like))
        positions = mask.reshape(math.prod(outer[:-1]), math.prod(outer[-1:]), mask.shape[-1])
        dropout_mask(key, self.site, self.rate, mask=positions)
        return mask

    def forward(self, x: Array, key: Array | None) -> tuple[Array, Array | None]:
        """(..., B, H) to the same. The cache is the mask."""
        mask = self.mask(x, key)
        return (x if mask is None else x * mask), mask  # (6.2)

    def backward(self, dy: Array, mask: Array | None) -> Array:
        return dy if mask is None else dy * mask  # (6.3)


@fusable
def tanh_then_dropout(v: Array, mask: Array | None, tanh_v: Array, out: Array) -> None:
    """Fills out = dropout(tanh(v)), and tanh_v for the backward pass. All are (B, H)."""
    tanh_v[...] = np.tanh(v)
    out[...] = tanh_v if mask is None else tanh_v * mask  # (6.4)


def tanh_dropout_forward(v: Array, mask: Array | None, out: Array) -> None:
    """`tanh_then_dropout`, which overwrites v with tanh(v)."""
    tanh_then_dropout(v, mask, tanh_v=v, out=out)


@fusable
def tanh_dropout_backward(dout: Array, tanh_v: Array, mask: Array | None, dv: Array) -> None:
    """Fills dv (B, H)."""
    dv[...] = (dout if mask is None else dout * mask) * (1 - tanh_v**2)  # (6.5)

"""Dropout. Derivation: derivations/06-dropout.md."""

import itertools
import math

import numpy as np

from scratchnmt.backend import Array, random_bits
from scratchnmt.layers.base import Layer


class Dropout(Layer):
    """Zeroes random units, or whole vectors, while training. With no key it does nothing.

    `site` tells a model's dropout layers apart, so that each draws its own masks from one key.
    Left out, it is 0 until `Weights` gives it the lowest number that is free in the model.
    """

    def __init__(self, rate: float, site: int | None = None, whole_vectors: bool = False) -> None:
        self.rate, self.site, self.whole_vectors = rate, site, whole_vectors

    def mask(self, like: Array, key: Array | None) -> Array | None:
        """For an array (..., B, H): 0 with probability `rate`, and otherwise 1 / (1 - rate)."""
        if key is None or self.rate == 0:
            return None
        outer, units = like.shape[:-1], 1 if self.whole_vectors else like.shape[-1]
        shape = math.prod(outer[:-1]), math.prod(outer[-1:]), units
        keep = random_bits(key, self.site or 0, shape) >= np.uint32(self.rate * 2**32)
        real = np.promote_types(like.dtype, np.float32).type
        return (keep * real(1 / (1 - self.rate))).reshape(*outer, units)  # (6.1)

    def forward(self, x: Array, key: Array | None) -> tuple[Array, Array | None]:
        """(..., B, H) to the same. The cache is the mask, or None if nothing is dropped."""
        mask = self.mask(x, key)
        return (x if mask is None else x * mask), mask  # (6.2)

    def backward(self, dy: Array, mask: Array | None) -> Array:
        return dy if mask is None else dy * mask  # (6.3)


def number_sites(model: Layer) -> None:
    """Give each dropout layer that has no site a number of its own."""
    dropouts = [layer for _, layer in model.sublayers() if isinstance(layer, Dropout)]
    taken = {dropout.site for dropout in dropouts}
    free = (site for site in itertools.count() if site not in taken)
    for dropout in dropouts:
        if dropout.site is None:
            dropout.site = next(free)

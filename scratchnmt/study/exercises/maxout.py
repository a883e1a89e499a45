"""The maxout activation. Derivation: derivations/14-maxout.md."""

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import Layer


class Maxout(Layer):
    def forward(self, x: Array) -> tuple[Array, Array]:
        """x (T, B, 2H) -> y (T, B, H)."""
        return np.maximum(x[..., 0::2], x[..., 1::2]), x  # (14.1)

    def backward(self, dy: Array, x: Array) -> Array:
        """Return dx.

        x: (14.2) and (14.3)
        """
        raise NotImplementedError

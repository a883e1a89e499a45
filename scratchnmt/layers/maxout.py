"""The maxout activation. Derivation: derivations/14-maxout.md."""

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers.base import Layer


class Maxout(Layer):
    """Keeps the larger of each two neighbouring units."""

    def forward(self, x: Array) -> tuple[Array, Array]:
        """(..., 2H) to (..., H). The cache is x."""
        return np.maximum(x[..., 0::2], x[..., 1::2]), x  # (14.1)

    def backward(self, dy: Array, x: Array) -> Array:
        """The larger of each pair takes the whole gradient. The first wins a tie."""
        first_won = x[..., 0::2] >= x[..., 1::2]
        dfirst = dy * first_won  # (14.2)
        dsecond = dy * ~first_won  # (14.3)
        return np.stack([dfirst, dsecond], axis=-1).reshape(x.shape)

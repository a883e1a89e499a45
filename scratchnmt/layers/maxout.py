"""The maxout activation. Derivation: derivations/14-maxout.md."""

import numpy as np

from scratchnmt.backend import Array, empty, fusable, rows
from scratchnmt.layers.base import Layer


@fusable
def maxout_forward(x: Array, y: Array) -> None:
    """x (N, 2H) -> y (N, H)."""
    np.maximum(x[:, 0::2], x[:, 1::2], out=y)  # (14.1)


@fusable
def maxout_backward(dy: Array, x: Array, dx: Array) -> None:
    """The larger of each pair takes the whole gradient. The first wins a tie."""
    first_won = x[:, 0::2] >= x[:, 1::2]
    dx[:, 0::2] = dy * first_won  # (14.2)
    dx[:, 1::2] = dy * ~first_won  # (14.3)


class Maxout(Layer):
    """Keeps the larger of each two neighbouring units."""

    def forward(self, x: Array) -> tuple[Array, Array]:
        """(..., 2H) to (..., H). The cache is x."""
        y = empty(*x.shape[:-1], x.shape[-1] // 2, like=x)
        maxout_forward(rows(x), y=rows(y))
        return y, x

    def backward(self, dy: Array, x: Array) -> Array:
        dx = empty(*x.shape, like=dy)
        maxout_backward(rows(dy), rows(x), dx=rows(dx))  # (14.2) and (14.3)
        return dx

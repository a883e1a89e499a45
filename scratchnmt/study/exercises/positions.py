"""Sinusoidal positions. Derivation: derivations/24-positions.md."""

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import Layer


class Positions(Layer):
    def forward(self, x: Array) -> tuple[Array, None]:
        """x (T, B, d) -> y (T, B, d). The width d may be odd."""
        t, j = np.indices((len(x), x.shape[2]))
        omega = 10000.0 ** (-2 * (j // 2) / x.shape[2])  # (24.1)
        p = np.where(j % 2 == 0, np.sin(omega * t), np.cos(omega * t))  # (24.2)
        return x + p[:, None], None  # (24.3)

    def backward(self, dy: Array, cache: None) -> Array:
        """Return dx.

        x: (24.4)
        """
        raise NotImplementedError

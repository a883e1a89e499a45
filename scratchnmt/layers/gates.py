"""Feed-forward blocks with a smooth gate for a rectifier. Derivation: derivations/37-gates.md."""

import math
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers.feedforward import FeedForward
from scratchnmt.layers.linear import Linear
from scratchnmt.layers.recurrent import sigmoid

C1, C3 = math.sqrt(8 / math.pi), 0.044715 * math.sqrt(8 / math.pi)
"""sigmoid(C1 z + C3 z^3) is close to the chance that a standard normal number is below z."""


class GateCache(NamedTuple):
    x: Array  # (..., d)
    z: Array  # (..., f), or (..., 2 f) with u beside it
    h: Array  # (..., f)


class SwishFeedForward(FeedForward):
    """h = z sigmoid(z), as in the OPUS-MT models."""

    def forward(self, x: Array) -> tuple[Array, Any]:
        """(..., d) to the same."""
        z, _ = self.first.forward(x)  # (30.1)
        h = z * sigmoid(z)  # (37.1)
        y, _ = self.second.forward(h)  # (30.3)
        return y, GateCache(x, z, h)

    def backward(self, dy: Array, cache: Any) -> Array:
        x, z, h = cache
        dh = self.second.backward(dy, h)  # (30.4)
        gate = sigmoid(z)
        dz = dh * gate * (1 + z * (1 - gate))  # (37.2)
        return self.first.backward(dz, x)  # (30.6)


class GatedFeedForward(FeedForward):
    """h = gelu(z) u, as in Flan-T5 and mT5. One product makes both z and u."""

    def __init__(self, size: int, inner_size: int) -> None:
        self.first = Linear(size, 2 * inner_size, bias=False)  # W_1 above W_u
        self.second = Linear(inner_size, size, bias=False)

    def forward(self, x: Array) -> tuple[Array, Any]:
        """(..., d) to the same."""
        both, _ = self.first.forward(x)  # (37.4)
        z, u = np.split(both, 2, axis=-1)
        gate = sigmoid(z * (C1 + C3 * z**2))  # (37.3)
        h = z * gate * u  # (37.4)
        y, _ = self.second.forward(h)  # (30.3)
        return y, GateCache(x, both, h)

    def backward(self, dy: Array, cache: Any) -> Array:
        x, both, h = cache
        dh = self.second.backward(dy, h)  # (30.4)
        z, u = np.split(both, 2, axis=-1)
        gate = sigmoid(z * (C1 + C3 * z**2))
        du = dh * z * gate  # (37.5)
        dz = dh * u * gate * (1 + z * (1 - gate) * (C1 + 3 * C3 * z**2))  # (37.6)
        return self.first.backward(np.concatenate([dz, du], axis=-1), x)  # (30.6)

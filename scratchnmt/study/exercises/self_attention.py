"""Multi-head self-attention. Derivation: derivations/26-self_attention.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import Layer, Linear, ScaledAttention
from scratchnmt.layers.scaled_attention import ScaledCache


class Cache(NamedTuple):
    x: Array  # (T, B, d), which is also the cache of `self.qkv`
    attention: ScaledCache
    c: Array  # (T, B, d), which is also the cache of `self.output`


def split(x: Array, heads: int) -> Array:
    """(T, B, d) to (B, A, T, n), as note 27 explains."""
    return x.reshape(*x.shape[:2], heads, -1).transpose(1, 2, 0, 3)


def join(x: Array) -> Array:
    """(B, A, T, n) to (T, B, d)."""
    return x.transpose(2, 0, 1, 3).reshape(x.shape[2], x.shape[0], -1)


class SelfAttention(Layer):
    def __init__(self, size: int, heads: int = 1, causal: bool = False) -> None:
        self.heads = heads
        self.qkv = Linear(size, 3 * size, bias=False)  # W_Q, W_K and W_V, one above the other
        self.attention = ScaledAttention(causal)
        self.output = Linear(size, size, bias=False)

    def forward(self, x: Array, lengths: Array | None = None) -> tuple[Array, Cache]:
        """x (T, B, d), lengths (B,) or None -> y (T, B, d)."""
        qkv, _ = self.qkv.forward(x)  # (26.1)
        q, k, v = (split(part, self.heads) for part in np.split(qkv, 3, axis=-1))
        contexts, attention = self.attention.forward(q, k, v, lengths)  # (26.2)
        c = join(contexts)
        return self.output.forward(c)[0], Cache(x, attention, c)  # (26.3)

    def backward(self, dy: Array, cache: Cache) -> Array:
        """Add into each parameter's `grad`, and return dx. The inner layers have a `backward`.

        output.weight: (26.4)
        qkv.weight: (26.4), then (25.5) to (25.9), then (26.6)
        x: (26.4), then (25.5) to (25.9), then (26.5)
        """
        raise NotImplementedError

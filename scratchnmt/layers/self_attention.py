"""Multi-head self-attention. Derivation: derivations/26-self_attention.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers.base import Layer
from scratchnmt.layers.cache import Past
from scratchnmt.layers.heads import join_heads, split_heads
from scratchnmt.layers.linear import Linear
from scratchnmt.layers.scaled_attention import ScaledAttention, ScaledCache


class SelfCache(NamedTuple):
    x: Array  # (T, B, d)
    attention: ScaledCache
    c: Array  # (T, B, d) the heads' contexts, side by side


class SelfAttention(Layer):
    """Each position of a sentence attends to all of them or, if `causal`, to those up to itself."""

    def __init__(self, size: int, heads: int = 1, causal: bool = False) -> None:
        self.heads = heads
        self.qkv = Linear(size, 3 * size, bias=False)  # W_Q, W_K and W_V, one above the other
        self.attention = ScaledAttention(causal)
        self.output = Linear(size, size, bias=False)  # W_O

    def project(self, x: Array) -> list[Array]:
        """The queries, the keys and the values of x (T, B, d), each (B, A, T, n)."""
        qkv, _ = self.qkv.forward(x)  # (26.1)
        return np.split(split_heads(qkv, 3 * self.heads), 3, axis=1)

    def forward(self, x: Array, lengths: Array | None = None) -> tuple[Array, SelfCache]:
        """(T, B, d) to the same. A causal layer needs no lengths, since padding comes last."""
        q, k, v = self.project(x)
        heads, attention = self.attention.forward(q, k, v, lengths)  # (26.2)
        y, c = self.output.forward(join_heads(heads))  # (26.3)
        return y, SelfCache(x, attention, c)

    def backward(self, dy: Array, cache: SelfCache) -> Array:
        dc = self.output.backward(dy, cache.c)  # (26.4)
        dq, dk, dv = self.attention.backward(split_heads(dc, self.heads), cache.attention)
        dqkv = np.concatenate([join_heads(dq), join_heads(dk), join_heads(dv)], axis=2)  # (27.5)
        return self.qkv.backward(dqkv, cache.x)  # (26.5) and (26.6): all three terms in one product

    def step(self, x: Array, past: Past) -> Array:
        """The causal `forward` for one more position (1, R, d), which is added to `past`."""
        q, k, v = self.project(x)
        heads, _ = self.attention.forward(q, *past.extended(k, v))  # (32.2)
        return self.output.forward(join_heads(heads))[0]  # (26.3)

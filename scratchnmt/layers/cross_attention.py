"""Multi-head attention to the source. Derivation: derivations/29-cross_attention.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers.base import Layer
from scratchnmt.layers.heads import join_heads, split_heads
from scratchnmt.layers.linear import Linear
from scratchnmt.layers.scaled_attention import ScaledAttention, ScaledCache


class CrossCache(NamedTuple):
    x: Array  # (T, B, d)
    states: Array  # (S, B, d)
    attention: ScaledCache
    c: Array  # (T, B, d) the heads' contexts, side by side


class CrossAttention(Layer):
    """The queries come from the target, and the keys and values from the encoder's states."""

    def __init__(self, size: int, heads: int = 1) -> None:
        self.heads = heads
        self.q = Linear(size, size, bias=False)  # W_Q
        self.kv = Linear(size, 2 * size, bias=False)  # W_K above W_V
        self.attention = ScaledAttention()
        self.output = Linear(size, size, bias=False)  # W_O

    def remember(self, states: Array) -> list[Array]:
        """The keys and the values (B, A, S, n) of states (S, B, d). A search makes them once."""
        kv, _ = self.kv.forward(states)  # (29.2)
        return np.split(split_heads(kv, 2 * self.heads), 2, axis=1)

    def forward(self, x: Array, states: Array, lengths: Array) -> tuple[Array, CrossCache]:
        """x (T, B, d), states (S, B, d) -> (T, B, d)."""
        q = split_heads(self.q.forward(x)[0], self.heads)  # (29.1)
        k, v = self.remember(states)
        heads, attention = self.attention.forward(q, k, v, lengths)  # (26.2)
        y, c = self.output.forward(join_heads(heads))  # (26.3)
        return y, CrossCache(x, states, attention, c)

    def backward(self, dy: Array, cache: CrossCache) -> tuple[Array, Array]:
        """The gradients of x and of the states."""
        dc = self.output.backward(dy, cache.c)  # (26.4)
        dq, dk, dv = self.attention.backward(split_heads(dc, self.heads), cache.attention)
        dkv = np.concatenate([join_heads(dk), join_heads(dv)], axis=2)
        dx = self.q.backward(join_heads(dq), cache.x)  # (29.3)
        return dx, self.kv.backward(dkv, cache.states)  # (29.4)

    def step(self, x: Array, kv: list[Array], lengths: Array) -> Array:
        """`forward` for one position (1, R, d) of K hypotheses for each sentence: R = B K.

        The K queries take the place of one sentence's T queries.
        """
        q, _ = self.q.forward(x)  # (29.1)
        q = q.reshape(len(lengths), -1, q.shape[2]).swapaxes(0, 1)
        heads, _ = self.attention.forward(split_heads(q, self.heads), kv[0], kv[1], lengths)
        return self.output.forward(heads.swapaxes(1, 2).reshape(*x.shape[:2], -1))[0]  # (26.3)

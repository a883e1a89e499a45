"""Self-attention with rotary positions. Derivation: derivations/41-rotary.md."""

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers.cache import Past
from scratchnmt.layers.heads import join_heads, split_heads
from scratchnmt.layers.self_attention import SelfAttention, SelfCache


def rotated(x: Array, positions: Array) -> Array:
    """x (B, A, T, n), with its elements i and i + n / 2 turned by the angles of positions (T,)."""
    n = x.shape[3]
    angles = positions[:, None] * 10000.0 ** (-np.arange(0, n, 2, like=positions) / n)  # (41.1)
    cos, sin = np.cos(angles).astype(x.dtype), np.sin(angles).astype(x.dtype)
    a, b = np.split(x, 2, axis=3)
    return np.concatenate([a * cos - b * sin, a * sin + b * cos], axis=3)  # (41.2)


class RotaryAttention(SelfAttention):
    """Queries and keys are turned by their positions, so a score sees only their distance."""

    def project(self, x: Array, first: Array | int = 0) -> list[Array]:
        """A search gives the position of x[0] as `first`, an array (1,)."""
        (q, k, v), t = super().project(x), first + np.arange(len(x), like=x)
        return [rotated(q, t), rotated(k, t), v]  # (41.3)

    def backward(self, dy: Array, cache: SelfCache) -> Array:
        dc, t = self.output.backward(dy, cache.c), np.arange(len(dy), like=dy)  # (26.4)
        dq, dk, dv = self.attention.backward(split_heads(dc, self.heads), cache.attention)
        dq, dk = rotated(dq, -t), rotated(dk, -t)  # (41.6)
        dqkv = np.concatenate([join_heads(dq), join_heads(dk), join_heads(dv)], axis=2)  # (27.5)
        return self.qkv.backward(dqkv, cache.x)  # (26.5) and (26.6)

    def step(self, x: Array, past: Past) -> Array:
        q, k, v = self.project(x, past.position)
        heads, _ = self.attention.forward(q, *past.extended(k, v))  # (32.2)
        return self.output.forward(join_heads(heads))[0]  # (26.3)

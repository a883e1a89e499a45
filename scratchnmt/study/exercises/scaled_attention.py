"""Scaled dot-product attention. Derivation: derivations/25-scaled_attention.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import Layer


class Cache(NamedTuple):
    q: Array  # (B, A, T, n); `@` multiplies the last two axes, and `.mT` transposes them
    k: Array  # (B, A, S, n)
    v: Array  # (B, A, S, n)
    alpha: Array  # (B, A, T, S), the note's P


class ScaledAttention(Layer):
    def __init__(self, causal: bool = False) -> None:
        self.causal = causal

    def forward(
        self, q: Array, k: Array, v: Array, lengths: Array | None = None
    ) -> tuple[Array, Cache]:
        """q (B, A, T, n), k and v (B, A, S, n), lengths (B,) or None -> contexts (B, A, T, n).

        Keys from lengths[b] on are masked. If `self.causal`, so are those after the query.
        """
        scores = q @ k.mT / np.sqrt(q.shape[3])  # (25.1)
        t, s = np.indices(scores.shape[2:])
        if lengths is not None:
            scores = np.where(s < lengths[:, None, None, None], scores, -np.inf)
        if self.causal:
            scores = np.where(s <= t, scores, -np.inf)
        alpha = np.exp(scores - scores.max(axis=-1, keepdims=True))
        alpha /= alpha.sum(axis=-1, keepdims=True)  # (25.2)
        return alpha @ v, Cache(q, k, v, alpha)  # (25.3)

    def backward(self, dc: Array, cache: Cache) -> tuple[Array, Array, Array]:
        """Return dq, dk and dv.

        q: (25.5) and (25.7), then (25.8)
        k: (25.5) and (25.7), then (25.9)
        v: (25.6)
        """
        raise NotImplementedError

"""Scaled dot-product attention. Derivation: derivations/25-scaled_attention.md.

The last two axes of each array are a matrix of the note, with one vector of n elements in each row.
The first two count B sentences and A heads, which never mix.
"""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array, gemm
from scratchnmt.layers.base import Layer
from scratchnmt.layers.cross_entropy import softmax


class ScaledCache(NamedTuple):
    q: Array  # (B, A, T, n)
    k: Array  # (B, A, S, n)
    v: Array  # (B, A, S, n)
    alpha: Array  # (B, A, T, S) the attention weights


class ScaledAttention(Layer):
    """softmax(Q K^T / sqrt(n)) V. If it is `causal`, a query sees no key that comes after it."""

    def __init__(self, causal: bool = False) -> None:
        self.causal = causal

    def forward(
        self, q: Array, k: Array, v: Array, lengths: Array | None = None
    ) -> tuple[Array, ScaledCache]:
        """The contexts (B, A, T, n). Sentence b has lengths[b] keys, and then padding."""
        (T, n), S = q.shape[2:], k.shape[2]
        t, s = np.arange(T, like=q)[:, None], np.arange(S, like=q)
        scores = gemm(q, k.swapaxes(2, 3)) / n**0.5  # (25.1)
        if lengths is not None:
            scores = np.where(s < lengths[:, None, None, None], scores, -np.inf)
        if self.causal and T > 1:
            scores = np.where(s <= t, scores, -np.inf)  # (28.1); a lone query is a search's newest
        alpha = softmax(scores)  # (25.2)
        return gemm(alpha, v), ScaledCache(q, k, v, alpha)  # (25.3)

    def backward(self, dc: Array, cache: ScaledCache) -> tuple[Array, Array, Array]:
        """The gradients of q, k and v."""
        (q, k, v, alpha), n = cache, dc.shape[3]
        dalpha = gemm(dc, v.swapaxes(2, 3))  # (25.5)
        dscores = alpha * (dalpha - (alpha * dalpha).sum(axis=3, keepdims=True))  # (25.7)
        dq = gemm(dscores, k) / n**0.5  # (25.8)
        dk = gemm(dscores.swapaxes(2, 3), q) / n**0.5  # (25.9)
        dv = gemm(alpha.swapaxes(2, 3), dc)  # (25.6)
        return dq, dk, dv

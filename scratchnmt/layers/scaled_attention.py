"""Scaled dot-product attention. Derivation: derivations/25-scaled_attention.md.

The last two axes of each array are a matrix of the note, with one vector of n elements in each row.
The first two count B sentences and A heads, which never mix.
"""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array, empty, fusable, gemm
from scratchnmt.layers.base import Layer, as_reals


def product(a: Array, b: Array) -> Array:
    """`a @ b` for each sentence and head."""
    stacked = gemm(a.reshape(-1, *a.shape[2:]), b.reshape(-1, *b.shape[2:]))
    return stacked.reshape(*a.shape[:3], b.shape[3])


def softmax(scores: Array) -> Array:
    """Of each row."""
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    weights[weights < 1e-20] = 0  # such weights would breed subnormal numbers, which are very slow
    return weights


@fusable
def scaled_attention_forward(
    q: Array, k: Array, v: Array, lengths: Array | None, causal: int, alpha: Array, c: Array
) -> None:
    """From q (B, A, T, n), and k and v (B, A, S, n), fills alpha (B, A, T, S) and c, like q."""
    t, s = np.arange(q.shape[2])[:, None], np.arange(k.shape[2])
    scores = product(q, k.swapaxes(2, 3)) / q.shape[3] ** 0.5  # (25.1)
    if lengths is not None:
        scores = np.where(s < lengths[:, None, None, None], scores, -np.inf)
    if causal:
        scores = np.where(s <= t, scores, -np.inf)  # (28.1)
    alpha[...] = softmax(scores)  # (25.2)
    c[...] = product(alpha, v)  # (25.3)


@fusable
def queries_backward(
    dc: Array, k: Array, v: Array, alpha: Array, dscores: Array, dq: Array
) -> None:
    """Fills dscores (B, A, T, S) and dq. A row of either depends on one query alone."""
    dalpha = product(dc, v.swapaxes(2, 3))  # (25.5)
    dscores[...] = alpha * (dalpha - (alpha * dalpha).sum(axis=3, keepdims=True))  # (25.7)
    dq[...] = product(dscores, k) / k.shape[3] ** 0.5  # (25.8)


@fusable
def keys_values_backward(
    dc: Array, q: Array, alpha: Array, dscores: Array, dk: Array, dv: Array
) -> None:
    """Fills dk and dv. A row of either is a sum over all the queries."""
    dv[...] = product(alpha.swapaxes(2, 3), dc)  # (25.6)
    dk[...] = product(dscores.swapaxes(2, 3), q) / q.shape[3] ** 0.5  # (25.9)


class ScaledCache(NamedTuple):
    q: Array  # (B, A, T, n)
    k: Array  # (B, A, S, n)
    v: Array  # (B, A, S, n)
    alpha: Array  # (B, A, T, S) the attention weights


class ScaledAttention(Layer):
    """softmax(Q K^T / sqrt(n)) V. If it is `causal`, a query sees no key that comes after it.

    `apply` and `apply_backward` write into arrays that they are given, which may be views.
    """

    def __init__(self, causal: bool = False) -> None:
        self.causal = causal

    def apply(self, q: Array, k: Array, v: Array, lengths: Array | None, c: Array) -> ScaledCache:
        alpha = empty(*q.shape[:3], k.shape[2], like=q)
        scaled_attention_forward(q, k, v, lengths, self.causal, alpha=alpha, c=c)
        return ScaledCache(q, k, v, alpha)

    def apply_backward(
        self, dc: Array, cache: ScaledCache, dq: Array, dk: Array, dv: Array
    ) -> None:
        q, k, v, alpha = cache
        dscores = empty(*alpha.shape, like=alpha)
        queries_backward(dc, k, v, alpha, dscores=dscores, dq=dq)  # (25.5), (25.7) and (25.8)
        keys_values_backward(dc, q, alpha, dscores, dk=dk, dv=dv)  # (25.6) and (25.9)

    def forward(
        self, q: Array, k: Array, v: Array, lengths: Array | None = None
    ) -> tuple[Array, ScaledCache]:
        """The contexts (B, A, T, n). Sentence b has lengths[b] keys, and then padding."""
        q, k, v = as_reals(q), as_reals(k), as_reals(v)
        c = empty(*q.shape, like=q)
        return c, self.apply(q, k, v, lengths, c=c)

    def backward(self, dc: Array, cache: ScaledCache) -> tuple[Array, Array, Array]:
        """The gradients of q, k and v, by (25.8), (25.9) and (25.6)."""
        dq, dk, dv = (empty(*x.shape, like=x) for x in (cache.q, cache.k, cache.v))
        self.apply_backward(as_reals(dc), cache, dq=dq, dk=dk, dv=dv)
        return dq, dk, dv

    @staticmethod
    def examples(x: Array, lengths: Array) -> list[tuple[object, ...]]:
        q, k, v = np.random.default_rng(0).standard_normal((3, len(lengths), 2, len(x), 3))
        return [("", (), (q[:, :, :2].copy(), k, v, lengths)), ("causal", (True,), (q, k, v))]

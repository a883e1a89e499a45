"""T5's attention. Derivation: derivations/36-relative_attention.md.

The arrays are those of scaled_attention.py: B sentences, A heads, T queries and S keys.
"""

import math

import numpy as np

from scratchnmt.backend import Array, gemm
from scratchnmt.layers.base import Layer, Parameter
from scratchnmt.layers.cross_entropy import softmax
from scratchnmt.layers.scaled_attention import ScaledAttention, ScaledCache


def bucket_of(distance: Array, buckets: int, far: int) -> Array:
    """Half of the buckets hold one distance each. The others widen, up to the distance `far`."""
    near = buckets // 2
    share = np.log(np.maximum(distance, near) / near) / math.log(far / near)
    wide = np.floor(near + share * (buckets - near) + 1e-9)  # rounding must not make 2 into 1.999
    return np.where(distance < near, distance, np.minimum(wide, buckets - 1))  # (36.1)


class RelativePositions(Layer):
    """A learnt bias for each head, by how far a key lies before or after its query."""

    def __init__(self, heads: int, buckets: int, far: int, causal: bool = False) -> None:
        self.table = Parameter(buckets, heads)
        self.buckets, self.far, self.causal = buckets, far, causal

    def ids(self, offsets: Array) -> Array:
        """The row of the table for each offset s - t. A causal layer needs none for s > t."""
        if self.causal:
            return bucket_of(np.maximum(-offsets, 0), self.buckets, self.far).astype(np.int32)
        half = self.buckets // 2
        ids = bucket_of(np.abs(offsets), half, self.far) + half * (offsets > 0)  # (36.2)
        return ids.astype(np.int32)

    def forward(self, offsets: Array) -> tuple[Array, Array]:
        """Offsets (T, S) to biases (A, T, S). The cache is the ids."""
        ids = self.ids(offsets)
        return self.table.value[ids].transpose(2, 0, 1), ids

    def backward(self, dbias: Array, ids: Array) -> None:
        np.add.at(self.table.grad, ids, dbias.transpose(1, 2, 0))  # (36.5)


class RelativeAttention(ScaledAttention):
    """softmax(Q K^T + bias) V, with no division by sqrt(n). Without `positions` the bias is 0."""

    def __init__(self, positions: RelativePositions | None = None) -> None:
        super().__init__(causal=positions is not None and positions.causal)
        self.positions = positions

    def forward(
        self, q: Array, k: Array, v: Array, lengths: Array | None = None
    ) -> tuple[Array, ScaledCache]:
        """The contexts (B, A, T, n). A causal layer gets a length, (1,), only in a search."""
        t, s = np.arange(q.shape[2], like=q)[:, None], np.arange(k.shape[2], like=q)
        if self.causal and lengths is not None:
            t = t + lengths - 1  # the one query belongs to the newest key
        scores = gemm(q, k.swapaxes(2, 3))  # (36.3)
        if self.positions is not None:
            scores = scores + self.positions.forward(s - t)[0]  # (36.3)
        if self.causal:
            scores = np.where(s <= t, scores, -np.inf)  # (28.1)
        elif lengths is not None:
            scores = np.where(s < lengths[:, None, None, None], scores, -np.inf)
        alpha = softmax(scores)  # (25.2)
        return gemm(alpha, v), ScaledCache(q, k, v, alpha)  # (25.3)

    def backward(self, dc: Array, cache: ScaledCache) -> tuple[Array, Array, Array]:
        """The gradients of q, k and v."""
        q, k, v, alpha = cache
        dalpha = gemm(dc, v.swapaxes(2, 3))  # (25.5)
        dscores = alpha * (dalpha - (alpha * dalpha).sum(axis=3, keepdims=True))  # (25.7)
        if self.positions is not None:
            t, s = np.arange(q.shape[2], like=q)[:, None], np.arange(k.shape[2], like=q)
            self.positions.backward(dscores.sum(axis=0), self.positions.ids(s - t))  # (36.5)
        dq, dk = gemm(dscores, k), gemm(dscores.swapaxes(2, 3), q)  # (36.4)
        return dq, dk, gemm(alpha.swapaxes(2, 3), dc)  # (25.6)

"""Bahdanau's attention. Derivation: derivations/13-additive_attention.md.

The backward pass computes g again wherever it needs it: keeping it would take T B S H numbers.
"""

import numpy as np

from scratchnmt.backend import Array, gemm, rows
from scratchnmt.layers.attention import Attention, Memory
from scratchnmt.layers.base import Parameter
from scratchnmt.layers.linear import Linear


class AdditiveAttention(Attention):
    """A score is v . tanh(query + key). The caller projects its state to make the query."""

    def __init__(self, value_size: int, key_size: int) -> None:
        self.key_projection = Linear(value_size, key_size, bias=False)
        self.v = Parameter(key_size, std=key_size**-0.5)

    def scores(self, queries: Array, memory: Memory) -> Array:
        g = np.tanh(queries[:, :, None] + memory.keys[:, None])  # (13.1), (B, K, S, H)
        return g @ self.v.value  # (13.2)

    def query_backward(self, dscores: Array, query: Array, memory: Memory) -> Array:
        g = np.tanh(query[:, None] + memory.keys)  # (B, S, H)
        da = (1 - g**2) * self.v.value * dscores[:, :, None]  # (13.4)
        return da.sum(axis=1)  # (13.5)

    def scores_backward(self, dscores: Array, queries: Array, memory: Memory) -> Array:
        g = np.tanh(queries.swapaxes(0, 1)[:, None] + memory.keys[:, :, None])  # (B, S, T, H)
        dscores = dscores.transpose(1, 2, 0)  # (B, S, T)
        self.v.grad += rows(gemm(dscores[:, :, None], g)).sum(axis=0)  # (13.3)
        da = (1 - g**2) * self.v.value * dscores[..., None]  # (13.4)
        return da.sum(axis=2)  # (13.6)


class ProjectingAdditiveAttention(AdditiveAttention):
    """A score is v . tanh(W query + key), for a decoder that hands over its state as it is."""

    def __init__(self, value_size: int, key_size: int) -> None:
        super().__init__(value_size, key_size)
        self.query_projection = Linear(key_size, key_size, bias=False)

    def scores(self, queries: Array, memory: Memory) -> Array:
        return super().scores(self.query_projection.forward(queries)[0], memory)

    def query_backward(self, dscores: Array, query: Array, memory: Memory) -> Array:
        projected, _ = self.query_projection.forward(query)
        dprojected = super().query_backward(dscores, projected, memory)  # (13.5)
        return self.query_projection.backward(dprojected, query)  # (1.2) and (1.3)

    def scores_backward(self, dscores: Array, queries: Array, memory: Memory) -> Array:
        projected, _ = self.query_projection.forward(queries)
        return super().scores_backward(dscores, projected, memory)  # (13.3) and (13.6)

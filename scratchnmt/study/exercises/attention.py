"""Multiplicative attention. Derivation: derivations/05-attention.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import Layer, Linear


class Cache(NamedTuple):
    queries: Array  # (T, B, H)
    states: Array  # (S, B, D), the note's values
    keys: Array  # (S, B, H)
    alpha: Array  # (T, B, S)


class Attention(Layer):
    def __init__(self, value_size: int, key_size: int) -> None:
        self.key_projection = Linear(value_size, key_size, bias=False)

    def forward(self, queries: Array, states: Array, lengths: Array) -> tuple[Array, Cache]:
        """queries (T, B, H), states (S, B, D), lengths (B,) -> contexts (T, B, D)."""
        keys = states @ self.key_projection.weight.value.T  # (5.1)
        scores = np.einsum("tbh,sbh->tbs", queries, keys)  # (5.2)
        scores = np.where(np.arange(len(states)) < lengths[:, None], scores, -np.inf)
        alpha = np.exp(scores - scores.max(axis=-1, keepdims=True))
        alpha /= alpha.sum(axis=-1, keepdims=True)  # (5.3)
        contexts = np.einsum("tbs,sbd->tbd", alpha, states)  # (5.4)
        return contexts, Cache(queries, states, keys, alpha)

    def backward(self, dcontexts: Array, cache: Cache) -> tuple[Array, Array]:
        """Add into the parameter's `grad`, and return dqueries and dstates.

        queries: (5.5) and (5.6), then (5.7)
        key_projection.weight: (5.5) and (5.6), then (5.8) and (5.10)
        states: (5.5) and (5.6), then (5.8) and (5.10), with (5.9)
        """
        raise NotImplementedError

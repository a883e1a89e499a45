"""Bahdanau's additive attention. Derivation: derivations/13-additive_attention.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import Layer, Linear, Parameter


class Cache(NamedTuple):
    states: Array  # (S, B, D), the note's values
    g: Array  # (T, B, S, H)
    alpha: Array  # (T, B, S)


class AdditiveAttention(Layer):
    def __init__(self, value_size: int, key_size: int) -> None:
        self.key_projection = Linear(value_size, key_size, bias=False)
        self.v = Parameter(key_size, std=key_size**-0.5)

    def forward(self, queries: Array, states: Array, lengths: Array) -> tuple[Array, Cache]:
        """queries (T, B, H), states (S, B, D), lengths (B,) -> contexts (T, B, D)."""
        keys = states @ self.key_projection.weight.value.T  # (5.1)
        g = np.tanh(queries[:, :, None] + keys.swapaxes(0, 1))  # (13.1)
        scores = g @ self.v.value  # (13.2)
        scores = np.where(np.arange(len(states)) < lengths[:, None], scores, -np.inf)
        alpha = np.exp(scores - scores.max(axis=-1, keepdims=True))
        alpha /= alpha.sum(axis=-1, keepdims=True)  # (5.3)
        contexts = np.einsum("tbs,sbd->tbd", alpha, states)  # (5.4)
        return contexts, Cache(states, g, alpha)

    def backward(self, dcontexts: Array, cache: Cache) -> tuple[Array, Array]:
        """Add into each parameter's `grad`, and return dqueries and dstates.

        v: (5.5) and (5.6), then (13.3)
        queries: (5.5) and (5.6), then (13.4) and (13.5)
        key_projection.weight: (5.5) and (5.6), then (13.4), (13.6) and (5.10)
        states: (5.5) and (5.6), then (13.4), (13.6) and (5.10), with (5.9)
        """
        raise NotImplementedError

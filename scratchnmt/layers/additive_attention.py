"""Bahdanau's attention. Derivation: derivations/13-additive_attention.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array, empty, fusable, gemm, independent_rows, operand, zeros
from scratchnmt.layers.attention import (
    AttentionTrace,
    BaseAttention,
    weigh_and_sum,
    weigh_and_sum_backward,
)
from scratchnmt.layers.base import Parameter
from scratchnmt.layers.linear import Linear


@fusable
def additive_attention_forward(
    query: Array, keys: Array, v: Array, values: Array, lengths: Array, alpha: Array, context: Array
) -> None:
    """From query (R, H), keys (B, S, H) and v (H,), fills alpha (R, S) and context (R, D)."""
    g = np.tanh(query.reshape(len(keys), -1, 1, len(v)) + keys[:, None])  # (13.1), (B, K, S, H)
    scores = g @ v  # (13.2)
    weigh_and_sum(scores, values, lengths, alpha=alpha, context=context)


@fusable
@independent_rows(
    *("keys", "dcontext", "query", "values", "alpha", "dscores"),
    *("add_to_dquery", "add_to_dkeys", "add_to_dv"),
)
def additive_attention_backward(
    dcontext: Array,
    query: Array,
    keys: Array,
    v: Array,
    values: Array,
    alpha: Array,
    dscores: Array,
    add_to_dquery: Array,
    add_to_dkeys: Array,
    add_to_dv: Array,
) -> None:
    """Fills dscores (B, S). The gradient of v is (B, H) here: each sentence's share of it."""
    weigh_and_sum_backward(dcontext, values, alpha, dscores=dscores)
    g = np.tanh(query[:, None] + keys)  # computed again: keeping it would take T B S H numbers
    add_to_dv += gemm(dscores[:, None], g)[:, 0]  # (13.3)
    da = (1 - g**2) * v * dscores[:, :, None]  # (13.4)
    add_to_dquery += da.sum(axis=1)  # (13.5)
    add_to_dkeys += da  # (13.6)


class AdditiveSums(NamedTuple):
    dkeys: Array  # (B, S, H)
    dv: Array  # (B, H)
    dprojected: Array | None = None  # (T, B, H) for a layer that projects its own queries


class AdditiveAttention(BaseAttention[AdditiveSums]):
    """A score is v . tanh(query + key). The caller projects its state to make the query."""

    def __init__(self, value_size: int, key_size: int) -> None:
        self.key_projection = Linear(value_size, key_size, bias=False)
        self.v = Parameter(key_size, std=key_size**-0.5)

    def step(self, t: int, trace: AttentionTrace, query: Array, context: Array) -> None:
        values, keys, lengths = trace.memory
        additive_attention_forward(
            query, keys, self.v.value, values, lengths, alpha=trace.alpha[t], context=context
        )

    def begin_backward(self, trace: AttentionTrace) -> AdditiveSums:
        """The running sums of (13.6) and (13.3)."""
        keys = trace.memory.keys
        return AdditiveSums(zeros(*keys.shape, like=keys), zeros(*keys.shape[::2], like=keys))

    def step_backward(
        self,
        t: int,
        trace: AttentionTrace,
        query: Array,
        dcontext: Array,
        add_to_dquery: Array,
        into: AdditiveSums,
    ) -> None:
        """(13.3) to (13.6) for one step."""
        (values, keys, _), alpha = trace.memory, trace.alpha[t]
        additive_attention_backward(
            *(dcontext, query, keys, self.v.value, values, alpha),
            dscores=empty(*alpha.shape, like=alpha),
            add_to_dquery=add_to_dquery,
            add_to_dkeys=into.dkeys,
            add_to_dv=into.dv,
        )

    def scores_backward(self, queries: Array, sums: AdditiveSums) -> Array:
        self.v.grad += sums.dv.sum(axis=0)  # (13.3)
        return sums.dkeys  # (13.6)


class ProjectingAdditiveAttention(AdditiveAttention):
    """A score is v . tanh(W query + key), for a decoder that hands over its state as it is."""

    def __init__(self, value_size: int, key_size: int) -> None:
        super().__init__(value_size, key_size)
        self.query_projection = Linear(key_size, key_size, bias=False)

    def step(self, t: int, trace: AttentionTrace, query: Array, context: Array) -> None:
        super().step(t, trace, self.query_projection.apply(query), context)

    def begin_backward(self, trace: AttentionTrace) -> AdditiveSums:
        """Also room for (13.5) at every step."""
        dprojected = operand(*trace.alpha.shape[:2], len(self.v.value), like=trace.alpha)
        dprojected[...] = 0
        return super().begin_backward(trace)._replace(dprojected=dprojected)

    def step_backward(
        self,
        t: int,
        trace: AttentionTrace,
        query: Array,
        dcontext: Array,
        add_to_dquery: Array,
        into: AdditiveSums,
    ) -> None:
        assert into.dprojected is not None
        projected, dprojected = self.query_projection.apply(query), into.dprojected[t]
        super().step_backward(t, trace, projected, dcontext, add_to_dquery=dprojected, into=into)
        self.query_projection.input_backward(dprojected, out=add_to_dquery, add=True)  # (1.2)

    def scores_backward(self, queries: Array, sums: AdditiveSums) -> Array:
        assert sums.dprojected is not None
        self.query_projection.weight_backward(sums.dprojected, queries)  # (1.3)
        return super().scores_backward(queries, sums)

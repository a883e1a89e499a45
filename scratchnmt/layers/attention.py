"""Multiplicative attention, and what all attention shares. Derivation: derivations/05-attention.md.

B sentences of S source positions are queried by R = B K rows: K is 1 in training, and in beam
search the K hypotheses of a sentence share its memory. The backward pass is for K = 1.
"""

from abc import abstractmethod
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from scratchnmt.backend import Array, empty, fusable, gemm, zeros
from scratchnmt.layers.base import Layer, as_reals
from scratchnmt.layers.hooks import show
from scratchnmt.layers.linear import Linear
from scratchnmt.layers.recurrent import chunks

Sums = TypeVar("Sums")
"""What one kind of attention collects during the backward loop."""


class Memory(NamedTuple):
    """The source as attention sees it. It is batch-major, since each query reads one sentence."""

    values: Array  # (B, S, D) the encoder's states
    keys: Array  # (B, S, H) what queries are compared with
    lengths: Array  # (B,)


class AttentionTrace(NamedTuple):
    memory: Memory
    alpha: Array  # (T, R, S) the attention weights


class AttentionCache(NamedTuple):
    queries: Array  # (T, B, H)
    trace: AttentionTrace


def weigh_and_sum(
    scores: Array, values: Array, lengths: Array, alpha: Array, context: Array
) -> None:
    """From scores (B, K, S), fills alpha (R, S) and context (R, D)."""
    show("source", scores=scores.swapaxes(0, 1))
    inside = np.arange(scores.shape[-1]) < lengths[:, None, None]
    scores = np.where(inside, scores, -np.inf)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))  # (5.3)
    weights /= weights.sum(axis=-1, keepdims=True)  # (5.3)
    weights[weights < 1e-20] = 0  # such weights would breed subnormal numbers, which are very slow
    alpha[...] = weights.reshape(alpha.shape)
    context[...] = gemm(weights, values).reshape(context.shape)  # (5.4)


def weigh_and_sum_backward(dcontext: Array, values: Array, alpha: Array, dscores: Array) -> None:
    """From dcontext (B, D), fills dscores (B, S), which is zero on the padding."""
    dalpha = gemm(values, dcontext[:, :, None])[:, :, 0]  # (5.5)
    dscores[...] = alpha * (dalpha - (alpha * dalpha).sum(axis=1, keepdims=True))  # (5.6)


@fusable
def attention_forward(
    query: Array, keys: Array, values: Array, lengths: Array, alpha: Array, context: Array
) -> None:
    """From query (R, H), fills alpha (R, S) and context (R, D)."""
    scores = gemm(query.reshape(len(keys), -1, query.shape[1]), keys.swapaxes(1, 2))  # (5.2)
    weigh_and_sum(scores, values, lengths, alpha=alpha, context=context)


@fusable
def attention_backward(
    dcontext: Array, keys: Array, values: Array, alpha: Array, dscores: Array, add_to_dquery: Array
) -> None:
    """Fills dscores (B, S), and adds to the gradient of the query (B, H)."""
    weigh_and_sum_backward(dcontext, values, alpha, dscores=dscores)
    add_to_dquery += gemm(dscores[:, None], keys)[:, 0]  # (5.7)


class BaseAttention(Layer, Generic[Sums]):
    """Averages the source's states, weighting each by how well its key matches a query.

    `forward` and `backward` take all queries at once. A decoder, whose next query depends on this
    step's result, calls the parts from its own loop.
    """

    key_projection: Linear

    @abstractmethod
    def step(self, t: int, trace: AttentionTrace, query: Array, context: Array) -> None:
        """Fill context (R, D) and `trace.alpha[t]` for one query (R, H) in each row."""

    @abstractmethod
    def begin_backward(self, trace: AttentionTrace) -> Sums:
        """Make room for what `step_backward` hands on to `scores_backward`."""

    @abstractmethod
    def step_backward(
        self,
        t: int,
        trace: AttentionTrace,
        query: Array,
        dcontext: Array,
        add_to_dquery: Array,
        into: Sums,
    ) -> None:
        """From the gradient of step t's context, add to that of its query."""

    @abstractmethod
    def scores_backward(self, queries: Array, sums: Sums) -> Array:
        """The gradient of the keys (B, S, H), summed over all steps."""

    def keys(self, values: Array) -> Array:
        """(B, S, D) to (B, S, H)."""
        return self.key_projection.forward(values)[0]  # (5.1)

    def keys_backward(self, dkeys: Array, values: Array) -> Array:
        return self.key_projection.backward(dkeys, values)  # (5.10)

    def remember(self, states: Array, lengths: Array) -> Memory:
        """Compute the keys of states (S, B, D), once for the whole sentence."""
        values = states.swapaxes(0, 1).copy()
        return Memory(values, self.keys(values), lengths)

    def begin(self, memory: Memory, steps: int, queries: int) -> AttentionTrace:
        return AttentionTrace(memory, empty(steps, queries, memory.keys.shape[1], like=memory.keys))

    def end_backward(
        self, trace: AttentionTrace, queries: Array, dcontexts: Array, sums: Sums
    ) -> Array:
        """The gradient of the states (S, B, D), which served as values and made the keys."""
        dkeys = self.scores_backward(queries, sums)
        dstates = self.keys_backward(dkeys, trace.memory.values)  # (5.10) through the keys
        alpha = trace.alpha.transpose(1, 2, 0)  # (B, S, T)
        gemm(alpha, dcontexts.swapaxes(0, 1), dstates, accumulate=True)  # (5.9) as the values
        return dstates.swapaxes(0, 1).copy()

    def forward(
        self, queries: Array, states: Array, lengths: Array
    ) -> tuple[Array, AttentionCache]:
        """queries (T, B, H), states (S, B, D) -> contexts (T, B, D)."""
        queries, states, (steps, batch, _) = as_reals(queries), as_reals(states), queries.shape
        trace = self.begin(self.remember(states, lengths), steps, batch)
        contexts = empty(steps, batch, states.shape[-1], like=states)
        for t in range(steps):
            self.step(t, trace, queries[t], context=contexts[t])
        return contexts, AttentionCache(queries, trace)

    def backward(self, dcontexts: Array, cache: AttentionCache) -> tuple[Array, Array]:
        """The gradients of the queries, by (5.7), and of the states, by (5.9) and (5.10)."""
        queries, trace = cache
        sums, dqueries = self.begin_backward(trace), zeros(*queries.shape, like=queries)
        for t in range(len(queries)):
            self.step_backward(
                t, trace, queries[t], dcontexts[t], add_to_dquery=dqueries[t], into=sums
            )
        return dqueries, self.end_backward(trace, queries, dcontexts, sums)


class DotSums(NamedTuple):
    dscores: Array  # (T, B, S)


class BaseDotAttention(BaseAttention[DotSums]):
    """A score is the dot product of the query with a key."""

    def step(self, t: int, trace: AttentionTrace, query: Array, context: Array) -> None:
        values, keys, lengths = trace.memory
        attention_forward(query, keys, values, lengths, alpha=trace.alpha[t], context=context)

    def begin_backward(self, trace: AttentionTrace) -> DotSums:
        """Room for the gradient of every step's scores, which (5.8) needs."""
        return DotSums(empty(*trace.alpha.shape, like=trace.alpha))

    def step_backward(
        self,
        t: int,
        trace: AttentionTrace,
        query: Array,
        dcontext: Array,
        add_to_dquery: Array,
        into: DotSums,
    ) -> None:
        (values, keys, _), alpha = trace.memory, trace.alpha[t]
        attention_backward(  # (5.5) to (5.7)
            dcontext, keys, values, alpha, dscores=into.dscores[t], add_to_dquery=add_to_dquery
        )

    def scores_backward(self, queries: Array, sums: DotSums) -> Array:
        return gemm(sums.dscores.transpose(1, 2, 0), queries.swapaxes(0, 1))  # (5.8)


class Attention(BaseDotAttention):
    """Multiplicative attention: a key is a learnt projection of the encoder's state."""

    def __init__(self, value_size: int, key_size: int) -> None:
        self.key_projection = Linear(value_size, key_size, bias=False)
        self.key_projection.weight.std /= 2  # the scores are not scaled, so start them gently


class DotAttention(BaseDotAttention):
    """Nothing is learnt: a key is the sum of the encoder's two directions, times `scale`."""

    def __init__(self, scale: float = 1.0) -> None:
        self.scale = scale

    def keys(self, values: Array) -> Array:
        right, left = chunks(values, 2)
        return (right + left) * self.scale  # (5.11), which is (5.1) with W = scale [I I]

    def keys_backward(self, dkeys: Array, values: Array) -> Array:
        return np.concatenate([dkeys, dkeys], axis=-1) * self.scale  # (5.12), which is (5.10)

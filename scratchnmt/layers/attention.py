"""Multiplicative attention, and what all attention shares. Derivation: derivations/05-attention.md.

B sentences of S source positions are queried by R = B K rows: K is 1 in training, and in beam
search the K hypotheses of a sentence share its memory. The backward pass is for K = 1.
"""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array, gemm
from scratchnmt.layers.base import Layer
from scratchnmt.layers.cross_entropy import softmax
from scratchnmt.layers.linear import Linear


class Memory(NamedTuple):
    """The source as attention sees it. It is batch-major, since each query reads one sentence."""

    values: Array  # (B, S, D) the encoder's states
    keys: Array  # (B, S, H) what queries are compared with
    lengths: Array  # (B,)


class AttentionCache(NamedTuple):
    queries: Array  # (T, R, H)
    alpha: Array  # (T, R, S) the attention weights
    memory: Memory


class Attention(Layer):
    """Averages the source's states, weighting each by how well its key matches a query.

    `forward` and `backward` take all queries at once. A decoder, whose next query depends on this
    step's result, calls `step` and `step_backward` from its own loops.
    """

    def __init__(self, value_size: int, key_size: int) -> None:
        self.key_projection = Linear(value_size, key_size, bias=False)
        self.key_projection.weight.std /= 2  # the scores are not scaled, so start them gently

    # Another kind of attention overrides the next two methods, or the three after them.

    def keys(self, values: Array) -> Array:
        """(B, S, D) to (B, S, H)."""
        return self.key_projection.forward(values)[0]  # (5.1)

    def keys_backward(self, dkeys: Array, values: Array) -> Array:
        return self.key_projection.backward(dkeys, values)  # (5.10)

    def scores(self, queries: Array, memory: Memory) -> Array:
        """(B, K, H) to (B, K, S)."""
        return gemm(queries, memory.keys.swapaxes(1, 2))  # (5.2)

    def query_backward(self, dscores: Array, query: Array, memory: Memory) -> Array:
        """From one step's dscores (B, S), the gradient of its query (B, H)."""
        return gemm(dscores[:, None], memory.keys)[:, 0]  # (5.7)

    def scores_backward(self, dscores: Array, queries: Array, memory: Memory) -> Array:
        """From all steps' dscores (T, B, S), the gradient of the keys and of any parameters."""
        return gemm(dscores.transpose(1, 2, 0), queries.swapaxes(0, 1))  # (5.8)

    # Before the loop, one step each way, and after the loop.

    def remember(self, states: Array, lengths: Array) -> Memory:
        """Compute the keys of states (S, B, D), once for the whole sentence."""
        values = states.swapaxes(0, 1).copy()
        return Memory(values, self.keys(values), lengths)

    def step(self, query: Array, memory: Memory) -> tuple[Array, Array]:
        """query (R, H) -> the context (R, D) and the weights alpha (R, S)."""
        (B, S, D), (R, H) = memory.values.shape, query.shape
        scores = self.scores(query.reshape(B, -1, H), memory)
        inside = np.arange(S, like=query) < memory.lengths[:, None, None]
        alpha = softmax(np.where(inside, scores, -np.inf))  # (5.3)
        context = gemm(alpha, memory.values)  # (5.4)
        return context.reshape(R, D), alpha.reshape(R, S)

    def step_backward(
        self, dcontext: Array, query: Array, alpha: Array, memory: Memory
    ) -> tuple[Array, Array]:
        """The gradients of one step's query, and of its scores, which is zero on the padding."""
        dalpha = gemm(memory.values, dcontext[:, :, None])[:, :, 0]  # (5.5)
        dscores = alpha * (dalpha - (alpha * dalpha).sum(axis=1, keepdims=True))  # (5.6)
        return self.query_backward(dscores, query, memory), dscores

    def memory_backward(self, dcontexts: Array, dscores: Array, cache: AttentionCache) -> Array:
        """From all steps at once, the gradient of the states (S, B, D)."""
        queries, alpha, memory = cache
        dkeys = self.scores_backward(dscores, queries, memory)
        as_values = gemm(alpha.transpose(1, 2, 0), dcontexts.swapaxes(0, 1))  # (5.9)
        through_keys = self.keys_backward(dkeys, memory.values)
        return (as_values + through_keys).swapaxes(0, 1)  # (5.10), or (8.7): it is read both ways

    def forward(
        self, queries: Array, states: Array, lengths: Array
    ) -> tuple[Array, tuple[Memory, AttentionCache]]:
        """queries (T, B, H), states (S, B, D) -> contexts (T, B, D)."""
        memory = self.remember(states, lengths)
        contexts, alpha = zip(*(self.step(query, memory) for query in queries))
        return np.stack(contexts), (memory, AttentionCache(queries, np.stack(alpha), memory))

    def backward(
        self, dcontexts: Array, kept: tuple[Memory, AttentionCache]
    ) -> tuple[Array, Array]:
        """The gradients of the queries, by (5.7), and of the states, by (5.9) and (5.10)."""
        memory, cache = kept
        steps = zip(dcontexts, cache.queries, cache.alpha)
        dqueries, dscores = zip(*(self.step_backward(*step, memory) for step in steps))
        return np.stack(dqueries), self.memory_backward(dcontexts, np.stack(dscores), cache)


class DotAttention(Attention):
    """Nothing is learnt: a key is the sum of the encoder's two directions, times `scale`."""

    def __init__(self, scale: float = 1.0) -> None:
        self.scale = scale

    def keys(self, values: Array) -> Array:
        right, left = np.split(values, 2, axis=2)
        return (right + left) * self.scale  # (5.11), which is (5.1) with W = scale [I I]

    def keys_backward(self, dkeys: Array, values: Array) -> Array:
        return np.concatenate([dkeys, dkeys], axis=2) * self.scale  # (5.12), which is (5.10)

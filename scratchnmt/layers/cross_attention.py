"""Multi-head attention to the source. Derivation: derivations/29-cross_attention.md."""

from typing import NamedTuple

from scratchnmt.backend import Array, operand
from scratchnmt.layers.base import Layer, as_reals
from scratchnmt.layers.heads import split_heads
from scratchnmt.layers.linear import Linear
from scratchnmt.layers.recurrent import chunks
from scratchnmt.layers.scaled_attention import ScaledAttention, ScaledCache


class CrossCache(NamedTuple):
    x: Array  # (T, B, d)
    states: Array  # (S, B, d)
    attention: ScaledCache
    c: Array  # (T, B, d) the heads' contexts, side by side


class CrossAttention(Layer):
    """The queries come from the target, and the keys and values from the encoder's states."""

    def __init__(self, size: int, heads: int = 1) -> None:
        self.heads = heads
        self.q = Linear(size, size, bias=False)  # W_Q
        self.kv = Linear(size, 2 * size, bias=False)  # W_K above W_V
        self.attention = ScaledAttention()
        self.output = Linear(size, size, bias=False)  # W_O

    def split(self, kv: Array) -> list[Array]:
        """Views of (S, B, 2d) as the keys and the values, each (B, A, S, n)."""
        return [split_heads(part, self.heads) for part in chunks(kv, 2)]

    def forward(self, x: Array, states: Array, lengths: Array) -> tuple[Array, CrossCache]:
        """x (T, B, d), states (S, B, d) -> (T, B, d)."""
        x, states = as_reals(x), as_reals(states)
        q = split_heads(self.q.forward(x)[0], self.heads)  # (29.1)
        k, v = self.split(self.kv.forward(states)[0])  # (29.2)
        c = operand(*x.shape, like=x)
        attention = self.attention.apply(q, k, v, lengths, c=split_heads(c, self.heads))  # (26.2)
        return self.output.forward(c)[0], CrossCache(x, states, attention, c)  # (26.3)

    def backward(self, dy: Array, cache: CrossCache) -> tuple[Array, Array]:
        """The gradients of x and of the states."""
        x, states, attention, c = cache
        dc = split_heads(self.output.backward(dy, c), self.heads)  # (26.4)
        dq, dkv = operand(*x.shape, like=x), operand(*states.shape[:2], 2 * x.shape[2], like=x)
        dk, dv = self.split(dkv)
        self.attention.apply_backward(dc, attention, dq=split_heads(dq, self.heads), dk=dk, dv=dv)
        return self.q.backward(dq, x), self.kv.backward(dkv, states)  # (29.3) and (29.4)

    def remember(self, states: Array) -> Array:
        """The keys and values (B, S, 2d) of states (S, B, d), once for a whole search."""
        return self.kv.forward(states.swapaxes(0, 1).copy())[0]  # (29.2)

    def step(self, x: Array, kv: Array, lengths: Array) -> Array:
        """`forward` for one position (1, R, d) of K hypotheses for each sentence: R = B K."""

        def by_sentence(hypotheses: Array) -> Array:
            """(B, A, K, n): the K queries take the place of one sentence's T queries."""
            return split_heads(
                hypotheses.reshape(len(kv), -1, x.shape[2]).swapaxes(0, 1), self.heads
            )

        q, c = self.q.forward(x)[0], operand(*x.shape, like=x)  # (29.1)
        k, v = self.split(kv.swapaxes(0, 1))
        self.attention.apply(by_sentence(q), k, v, lengths, c=by_sentence(c))  # (26.2)
        return self.output.forward(c)[0]  # (26.3)

    @staticmethod
    def examples(x: Array, lengths: Array) -> list[tuple[object, ...]]:
        return [("", (4, 2), (x[:2, :, 1:].copy(), x[..., :4].copy(), lengths))]

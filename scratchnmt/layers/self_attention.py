"""Multi-head self-attention. Derivation: derivations/26-self_attention.md."""

from typing import NamedTuple

from scratchnmt.backend import Array, empty, operand
from scratchnmt.layers.base import Layer, as_reals
from scratchnmt.layers.cache import Past, cached_attention
from scratchnmt.layers.heads import split_heads
from scratchnmt.layers.linear import Linear
from scratchnmt.layers.recurrent import chunks
from scratchnmt.layers.scaled_attention import ScaledAttention, ScaledCache


class SelfCache(NamedTuple):
    x: Array  # (T, B, d)
    attention: ScaledCache
    c: Array  # (T, B, d) the heads' contexts, side by side


class SelfAttention(Layer):
    """Each position of a sentence attends to all of them or, if `causal`, to those up to itself."""

    def __init__(self, size: int, heads: int = 1, causal: bool = False) -> None:
        self.heads = heads
        self.qkv = Linear(size, 3 * size, bias=False)  # W_Q, W_K and W_V, one above the other
        self.attention = ScaledAttention(causal)
        self.output = Linear(size, size, bias=False)  # W_O

    def split(self, qkv: Array) -> list[Array]:
        """Views of (T, B, 3d) as the queries, the keys and the values, each (B, A, T, n)."""
        return [split_heads(part, self.heads) for part in chunks(qkv, 3)]

    def forward(self, x: Array, lengths: Array | None = None) -> tuple[Array, SelfCache]:
        """(T, B, d) to the same. A causal layer needs no lengths, since padding comes last."""
        x = as_reals(x)
        q, k, v = self.split(self.qkv.forward(x)[0])  # (26.1)
        c = operand(*x.shape, like=x)
        attention = self.attention.apply(q, k, v, lengths, c=split_heads(c, self.heads))  # (26.2)
        return self.output.forward(c)[0], SelfCache(x, attention, c)  # (26.3)

    def backward(self, dy: Array, cache: SelfCache) -> Array:
        dc = split_heads(self.output.backward(dy, cache.c), self.heads)  # (26.4)
        dqkv = operand(*dy.shape[:2], 3 * dy.shape[2], like=cache.x)
        dq, dk, dv = self.split(dqkv)  # (27.5)
        self.attention.apply_backward(dc, cache.attention, dq=dq, dk=dk, dv=dv)
        return self.qkv.backward(dqkv, cache.x)  # (26.5) and (26.6): all three terms in one product

    def step(self, x: Array, past: Past) -> Array:
        """The causal `forward` for one more position (1, R, d), which is added to `past`."""
        q, k, v = (part[:, :, 0] for part in self.split(self.qkv.forward(x)[0]))  # (26.1)
        c = operand(*x.shape, like=x)
        alpha = empty(*q.shape[:2], len(past.keys), like=x)
        cached_attention(q, k, v, *past, alpha=alpha, c=c.reshape(q.shape))  # (32.1) and (32.2)
        return self.output.forward(c)[0]  # (26.3)

    @staticmethod
    def examples(x: Array, lengths: Array) -> list[tuple[object, ...]]:
        four = x[..., :4].copy()
        return [
            ("", (5,), (x, lengths)),
            ("two heads", (4, 2), (four, lengths)),
            ("causal", (4, 2, True), (four,)),
        ]

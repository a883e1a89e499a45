"""The blocks that a Transformer stacks. Derivation: derivations/31-transformer.md."""

from typing import Any, NamedTuple

from scratchnmt.backend import Array
from scratchnmt.layers import CrossAttention, Dropout, FeedForward, Layer, LayerNorm, SelfAttention
from scratchnmt.layers.cache import Past
from scratchnmt.layers.layer_norm import NormCache


class SublayerCache(NamedTuple):
    norm: NormCache
    f: Any  # a SelfCache, a CrossCache or a FeedForwardCache
    mask: Array | None


class Sublayer(Layer):
    """y = x + dropout(f(norm(x), *others)), where f is attention or the feed-forward block."""

    def __init__(self, f: Layer, size: int, rate: float) -> None:
        self.norm: Any = LayerNorm(size)
        self.f: Any = f
        self.dropout = Dropout(rate)

    def forward(self, x: Array, *others: Array, key: Array | None) -> tuple[Array, SublayerCache]:
        """(T, B, d) to the same."""
        normal, norm_cache = self.norm.forward(x)
        change, f_cache = self.f.forward(normal, *others)
        change, mask = self.dropout.forward(change, key)
        return x + change, SublayerCache(norm_cache, f_cache, mask)  # (31.1)

    def backward(self, dy: Array, cache: SublayerCache) -> tuple[Array, ...]:
        """The gradient of x, and then that of the encoder's states if f read them."""
        found = self.f.backward(self.dropout.backward(dy, cache.mask), cache.f)
        dnormal, *dothers = found if isinstance(found, tuple) else [found]
        return dy + self.norm.backward(dnormal, cache.norm), *dothers  # (31.11)

    def step(self, x: Array, *others: Any) -> Array:
        """`forward` for one position of a search, which drops nothing out."""
        return x + self.f.step(self.norm.forward(x)[0], *others)  # (31.1)


class EncoderBlockCache(NamedTuple):
    attention: SublayerCache
    feed_forward: SublayerCache


class EncoderBlock(Layer):
    def __init__(self, size: int, heads: int, inner_size: int, rate: float) -> None:
        self.attention = Sublayer(SelfAttention(size, heads), size, rate)
        self.feed_forward = Sublayer(FeedForward(size, inner_size), size, rate)

    def forward(
        self, x: Array, lengths: Array, key: Array | None
    ) -> tuple[Array, EncoderBlockCache]:
        """(S, B, d) to the same."""
        x, attention = self.attention.forward(x, lengths, key=key)  # (31.3)
        x, feed_forward = self.feed_forward.forward(x, key=key)  # (31.4)
        return x, EncoderBlockCache(attention, feed_forward)

    def backward(self, dx: Array, cache: EncoderBlockCache) -> Array:
        (dx,) = self.feed_forward.backward(dx, cache.feed_forward)  # (31.11), for (31.4)
        (dx,) = self.attention.backward(dx, cache.attention)  # (31.11), for (31.3)
        return dx


class DecoderBlockCache(NamedTuple):
    attention: SublayerCache
    cross: SublayerCache
    feed_forward: SublayerCache


class DecoderBlock(Layer):
    def __init__(self, size: int, heads: int, inner_size: int, rate: float) -> None:
        self.attention = Sublayer(SelfAttention(size, heads, causal=True), size, rate)
        self.cross = Sublayer(CrossAttention(size, heads), size, rate)
        self.feed_forward = Sublayer(FeedForward(size, inner_size), size, rate)

    def forward(
        self, y: Array, states: Array, lengths: Array, key: Array | None
    ) -> tuple[Array, DecoderBlockCache]:
        """y (T, B, d), the encoder's states (S, B, d) -> (T, B, d)."""
        y, attention = self.attention.forward(y, key=key)  # (31.7)
        y, cross = self.cross.forward(y, states, lengths, key=key)  # (31.8)
        y, feed_forward = self.feed_forward.forward(y, key=key)  # (31.9)
        return y, DecoderBlockCache(attention, cross, feed_forward)

    def backward(self, dy: Array, cache: DecoderBlockCache) -> tuple[Array, Array]:
        """The gradient of y, and this block's term of that of the encoder's states."""
        (dy,) = self.feed_forward.backward(dy, cache.feed_forward)  # (31.11), for (31.9)
        dy, dstates = self.cross.backward(dy, cache.cross)  # (31.11), for (31.8)
        (dy,) = self.attention.backward(dy, cache.attention)  # (31.11), for (31.7)
        return dy, dstates

    def step(self, y: Array, past: Past, kv: list[Array], lengths: Array) -> Array:
        """`forward` for one more position (1, R, d). `kv` holds the source's keys and values."""
        y = self.attention.step(y, past)  # (31.7)
        y = self.cross.step(y, kv, lengths)  # (31.8)
        return self.feed_forward.step(y)  # (31.9)

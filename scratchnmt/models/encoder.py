"""The bidirectional encoder, optionally several layers deep."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import Bidirectional, Dropout, Layer, LayerNorm, Recurrent
from scratchnmt.layers.bidirectional import BidirectionalCache
from scratchnmt.layers.layer_norm import NormCache
from scratchnmt.models.config import ModelConfig


class ResidualCache(NamedTuple):
    norm: NormCache
    rnn: BidirectionalCache
    mask: Array | None
    final: Array  # nothing reads it, so its gradient is zero


class Residual(Layer):
    """y = x + dropout(bidirectional(norm(x))). Derivation: derivations/19-layer_norm.md."""

    def __init__(self, cell: type[Recurrent], hidden: int, dropout: Dropout) -> None:
        self.norm = LayerNorm(2 * hidden)
        self.rnn = Bidirectional(cell, 2 * hidden, hidden)
        self.dropout = dropout

    def forward(self, x: Array, lengths: Array, key: Array | None) -> tuple[Array, ResidualCache]:
        """(S, B, 2h) to (S, B, 2h)."""
        normal, norm_cache = self.norm.forward(x)
        (states, final), rnn_cache = self.rnn.forward(normal, lengths)
        states, mask = self.dropout.forward(states, key)
        return x + states, ResidualCache(norm_cache, rnn_cache, mask, final)  # (19.9)

    def backward(self, dy: Array, cache: ResidualCache) -> Array:
        dstates = self.dropout.backward(dy, cache.mask)
        dnormal = self.rnn.backward((dstates, np.zeros_like(cache.final)), cache.rnn)
        return dy + self.norm.backward(dnormal, cache.norm)  # (19.10)


class EncoderCache(NamedTuple):
    rnn: BidirectionalCache
    mask: Array | None
    stack: list[ResidualCache]


class Encoder(Layer):
    """One bidirectional layer, whose final states start the decoder, under any residual layers."""

    def __init__(self, cell: type[Recurrent], config: ModelConfig) -> None:
        hidden, rate = config.hidden_size, config.encoder_dropout
        self.rnn = Bidirectional(cell, config.embed_size, hidden)
        self.dropout = Dropout(rate)
        self.stack = [
            Residual(cell, hidden, Dropout(rate)) for _ in range(1, config.encoder_layers)
        ]

    def forward(
        self, x: Array, lengths: Array, key: Array | None
    ) -> tuple[tuple[Array, Array], EncoderCache]:
        """x (S, B, e) -> states (S, B, 2h), final states (P, B, 2h)."""
        (states, final), rnn_cache = self.rnn.forward(x, lengths)  # (1) and (2), by (4.20)
        states, mask = self.dropout.forward(states, key)
        cache = EncoderCache(rnn_cache, mask, stack=[])
        for layer in self.stack:
            states, layer_cache = layer.forward(states, lengths, key)
            cache.stack.append(layer_cache)
        return (states, final), cache

    def backward(self, dy: tuple[Array, Array], cache: EncoderCache) -> Array:
        dstates, dfinal = dy
        for layer, layer_cache in zip(reversed(self.stack), reversed(cache.stack)):
            dstates = layer.backward(dstates, layer_cache)  # (19.10)
        dstates = self.dropout.backward(dstates, cache.mask)  # (6.3)
        return self.rnn.backward((dstates, dfinal), cache.rnn)  # (8.10), by (4.21)

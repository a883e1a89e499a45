"""The GRU encoder-decoder without attention. Derivation: derivations/15-plain.md."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.errors import UserError
from scratchnmt.layers import GRU, Dropout
from scratchnmt.layers.recurrent import RecurrentCache
from scratchnmt.models.base import Context, EncoderDecoder
from scratchnmt.models.config import ModelConfig


class EncodeCache(NamedTuple):
    encoder: RecurrentCache
    mask: Array | None
    states: Array  # (S, B, h)


class DecodeCache(NamedTuple):
    gru: RecurrentCache
    mask: Array | None


class Plain(EncoderDecoder):
    """The decoder's state is (s, C). The context C is all that it learns of the source."""

    CHECKS: ClassVar[list[dict[str, Any]]] = [
        {"decoder_input": "both"},
        {"decoder_input": "context"},
    ]
    EXPLAIN: ClassVar[dict[str, str]] = {
        "encoder": "source 15.1 15.2 15.3",
        "decoder": "target 15.4 15.5 12.3 15.6 bridge 19.4 15.7",
        "backward": "7.5 15.8 15.9 15.10 2.2",
    }

    def __init__(self, config: ModelConfig) -> None:
        e, h = config.embed_size, config.hidden_size
        super().__init__(config, output_size=h)
        self.dropout = Dropout(config.dropout)
        self.sees_output = config.decoder_input == "both"
        self.encoder = GRU(e, h)
        self.context_dropout = Dropout(config.encoder_dropout)
        self.decoder = GRU(e + h if self.sees_output else h, h)

    @classmethod
    def check(cls, config: ModelConfig) -> None:
        if config.encoder_layers > 1:
            raise UserError("--arch plain has one encoder layer. Leave out --encoder-layers.")

    def encode(self, x: Array, lengths: Array, key: Array | None) -> tuple[Context, EncodeCache]:
        (states, final), encoder_cache = self.encoder.forward(x, lengths)  # (15.1)
        c, mask = self.context_dropout.forward(final, key)  # (15.2)
        s = c if self.sees_output else np.zeros_like(c)  # (15.3)
        return Context(None, np.concatenate([s, c])), EncodeCache(encoder_cache, mask, states)

    def decode(
        self, y: Array, context: Context, key: Array | None
    ) -> tuple[Array, Array, DecodeCache]:
        first, c = context.state[:1], context.state[1:]
        x = np.repeat(c, len(y), axis=0)  # (15.4)
        if self.sees_output:
            x = np.concatenate([y, x], axis=2)  # (15.4)
        (s, last), gru_cache = self.decoder.forward(x, None, first)  # (15.5)
        outputs, mask = self.dropout.forward(s, key)  # (15.6)
        return outputs, np.concatenate([last, c]), DecodeCache(gru_cache, mask)

    def decode_backward(self, doutputs: Array, cache: DecodeCache) -> tuple[Array, Array]:
        e, h = self.config.embed_size, self.config.hidden_size
        ds = self.dropout.backward(doutputs, cache.mask)  # (15.8)
        dx, dfirst = self.decoder.backward((ds, None), cache.gru)
        dc = dx[:, :, -h:].sum(axis=0, keepdims=True)  # (15.9) every step reads C
        if not self.sees_output:
            return np.zeros((*dx.shape[:2], e), dx.dtype, like=dx), dc
        return dx[:, :, :e], dc + dfirst  # (15.9) and it was the first state

    def encode_backward(self, dcontext: Array, cache: EncodeCache) -> Array:
        dfinal = self.context_dropout.backward(dcontext, cache.mask)
        dstates = np.zeros_like(cache.states)  # (15.10) only the last state was read
        return self.encoder.backward((dstates, dfinal), cache.encoder)[0]

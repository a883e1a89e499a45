"""The GRU encoder-decoder without attention. Derivation: derivations/15-plain.md."""

from typing import Any, ClassVar, NamedTuple

from scratchnmt.backend import Array, empty, stack, zeros
from scratchnmt.errors import UserError
from scratchnmt.layers import GRU, Dropout
from scratchnmt.layers.hooks import show
from scratchnmt.layers.recurrent import RecurrentCache, Trace
from scratchnmt.models.base import Context, EncoderDecoder
from scratchnmt.models.config import ModelConfig
from scratchnmt.models.encoder import FIRST_SITE


class EncodeCache(NamedTuple):
    encoder: RecurrentCache
    mask: Array | None
    states_shape: tuple[int, ...]


class DecodeCache(NamedTuple):
    gru: Trace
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
        self.sees_output = config.decoder_input == "both"
        self.encoder = GRU(e, h)
        self.context_dropout = Dropout(config.encoder_dropout, FIRST_SITE)
        self.decoder = GRU(e + h if self.sees_output else h, h)
        self.dropout = Dropout(config.dropout)

    @classmethod
    def check(cls, config: ModelConfig) -> None:
        if config.encoder_layers > 1:
            raise UserError("--arch plain has one encoder layer. Leave out --encoder-layers.")

    def encode(self, x: Array, lengths: Array, key: Array | None) -> tuple[Context, EncodeCache]:
        (states, final), encoder_cache = self.encoder.forward(x, lengths)  # (15.1)
        c, mask = self.context_dropout.forward(final, key)  # (15.2)
        s = c if self.sees_output else zeros(*c.shape, like=c)  # (15.3)
        show("pieces", h_enc=states)
        show("once", context=c[0])
        return Context(None, stack([s[0], c[0]])), EncodeCache(encoder_cache, mask, states.shape)

    def decode(
        self, y: Array, context: Context, key: Array | None
    ) -> tuple[Array, Array, DecodeCache]:
        (steps, batch, e), h = y.shape, self.config.hidden_size
        c, x = context.state[1], empty(steps, batch, self.decoder.inputs, like=y)
        x[:, :, -h:] = c  # (15.4)
        if self.sees_output:
            x[:, :, :e] = y
        gru = self.decoder.begin(x, context.state[:1])
        for t in range(steps):
            self.decoder.step(t, gru)  # (15.5)
        s = gru.values.h
        outputs, mask = self.dropout.forward(s[1:], key)  # (15.6)
        show("steps", fed=x)
        return outputs, stack([s[-1], c]), DecodeCache(gru, mask)

    def decode_backward(self, doutputs: Array, cache: DecodeCache) -> tuple[Array, Array]:
        (gru, mask), e, h = cache, self.config.embed_size, self.config.hidden_size
        dgru = self.decoder.begin_backward(gru)
        ds = dgru.h
        ds[1:] = self.dropout.backward(doutputs, mask)  # (15.8)
        for t in reversed(range(len(doutputs))):
            self.decoder.step_backward(t, gru, into=dgru)
        dx = self.decoder.end_backward(gru, dgru)
        dc = dx[:, :, -h:].sum(axis=0)[None]  # (15.9) every step reads C
        show("steps", dstate=ds[1:], dstate_before=ds[:-1])
        if not self.sees_output:
            return zeros(*dx.shape[:2], e, like=dx), dc
        return dx[:, :, :e].copy(), dc + ds[:1]  # (15.9) and it was the first state

    def encode_backward(self, dcontext: Array, cache: EncodeCache) -> Array:
        dfinal = self.context_dropout.backward(dcontext, cache.mask)
        dstates = zeros(*cache.states_shape, like=dfinal)  # (15.10) only the last state was read
        show("once", dcontext=dcontext[0], dh_last=dfinal[0])
        return self.encoder.backward((dstates, dfinal), cache.encoder)[0]

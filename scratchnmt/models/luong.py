"""The course's model: multiplicative attention with input feeding.

Equations (1) to (13) and their backward pass, (8.1) onwards: derivations/08-luong.md. With the
default options, `conv_norm` and `lower` pass their input through, and can be read past.
"""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from scratchnmt.backend import Array, empty, operand, stack, zeros
from scratchnmt.layers import (
    GRU,
    LSTM,
    Attention,
    Conv1d,
    DotAttention,
    Dropout,
    Identity,
    LayerNorm,
    Linear,
    Recurrent,
)
from scratchnmt.layers.additive_attention import ProjectingAdditiveAttention
from scratchnmt.layers.attention import AttentionTrace, BaseAttention
from scratchnmt.layers.conv1d import ConvCache
from scratchnmt.layers.dropout import tanh_dropout_backward, tanh_then_dropout
from scratchnmt.layers.hooks import show
from scratchnmt.layers.layer_norm import NormCache
from scratchnmt.layers.recurrent import Trace
from scratchnmt.models.base import Context, EncoderDecoder
from scratchnmt.models.config import ModelConfig
from scratchnmt.models.encoder import Encoder, EncoderCache
from scratchnmt.models.lower import LowerLayers
from scratchnmt.options import Option

CELLS: dict[str, type[Recurrent]] = {"lstm": LSTM, "gru": GRU}
ATTENTIONS: dict[str, Callable[[int], BaseAttention[Any]]] = {
    "multiplicative": lambda h: Attention(2 * h, h),
    "dot": lambda h: DotAttention(),
    "scaled-dot": lambda h: DotAttention(scale=h**-0.5),
    "additive": lambda h: ProjectingAdditiveAttention(2 * h, h),
}


class EncodeCache(NamedTuple):
    conv: ConvCache | None
    conv_norm: NormCache | None
    encoder: EncoderCache
    final: Array  # (P, B, 2h) the encoder's last h and c


class DecodeCache(NamedTuple):
    lower: list[Trace]
    decoder: Trace
    attention: AttentionTrace
    u: Array  # (T, B, 3h)
    tanh_v: Array  # (T, B, h)
    masks: Array | list[None]  # (T, B, h), or T times None


class ContextGradient(NamedTuple):
    dh_enc: Array  # (S, B, 2h)
    dstate: Array  # (P, B, h) of the decoder's first h and c


class Columns(NamedTuple):
    """Views of one array (T + 1, B, 4h), whose row t is [a_t; h_dec_t; o_t].

    Both concatenations are then there without a copy. So is the sum of their gradients.
    """

    a: Array
    h_dec: Array
    o: Array
    u: Array  # [a; h_dec], which is (9)
    looped: Array  # [h_dec; o], which the next (5) reads

    @classmethod
    def of(cls, x: Array) -> "Columns":
        h = x.shape[2] // 4
        a, h_dec, o = x[..., : 2 * h], x[..., 2 * h : 3 * h], x[..., 3 * h :]
        return cls(a, h_dec, o, u=x[..., : 3 * h], looped=x[..., 2 * h :])


class Luong(EncoderDecoder):
    """The decoder's state is (h_dec, c_dec, o), and then the states of any lower layers."""

    OPTIONS = EncoderDecoder.OPTIONS | {
        "attention": Option("multiplicative", "How attention scores a word.", (*ATTENTIONS,)),
        "conv_width": Option(2, "Words that the convolution sees; 0 leaves it out.", (0, 15)),
        "cell": Option("lstm", "The recurrent cell.", (*CELLS,)),
        "decoder_layers": Option(1, "Depth of the decoder.", (1, 16)),
    }
    CHECKS: ClassVar[list[dict[str, Any]]] = [
        {},
        {"attention": "scaled-dot", "conv_width": 0, "decoder_layers": 2},
        {"attention": "additive", "cell": "gru", "share_embeddings": True},
    ]
    EXPLAIN: ClassVar[dict[str, str]] = {
        "encoder": "source 3.3 conv_norm 1 2 19.9 3 4",
        "decoder": "target 8.13 5 4.2 4.4 12.3 6 7 8 9 10 11 bridge 19.4 12 13",
        "backward": "7.5 8.1 8.2 8.3 8.4 8.5 8.6 8.7 8.8 8.14 8.9 8.10 2.2",
    }

    def __init__(self, config: ModelConfig) -> None:
        e, h = config.embed_size, config.hidden_size
        super().__init__(config, output_size=h)
        cell, width = self.choose_cell(), self.options["conv_width"]
        self.conv: Any = Conv1d(e, e, width) if width else Identity()
        self.conv_norm: Any = LayerNorm(e) if width and config.layer_norm else Identity()
        self.encoder = Encoder(cell, config)
        self.h_projection = Linear(2 * h, h, bias=False)
        self.c_projection = Linear(2 * h, h, bias=False) if cell.STATES > 1 else None
        self.lower = LowerLayers(cell, self.options["decoder_layers"] - 1, e, h)
        self.decoder = cell(self.lower.outputs, h, fed=h)
        self.attention = ATTENTIONS[self.options["attention"]](h)
        self.combine = Linear(3 * h, h, bias=False)
        self.dropout = Dropout(config.dropout)

    def choose_cell(self) -> type[Recurrent]:
        """The class of every recurrent layer. It has the states h and c, or h alone."""
        return CELLS[self.options["cell"]]

    def encode(self, x: Array, lengths: Array, key: Array | None) -> tuple[Context, EncodeCache]:
        convolved, conv_cache = self.conv.forward(x, lengths)
        levelled, norm_cache = self.conv_norm.forward(convolved)
        (h_enc, final), encoder_cache = self.encoder.forward(levelled, lengths, key)  # (1) and (2)
        count = self.decoder.STATES + 1 + self.lower.states
        state = zeros(count, len(lengths), self.config.hidden_size, like=x)
        self.h_projection.apply(final[0], out=state[0])  # (3)
        if self.c_projection:
            self.c_projection.apply(final[1], out=state[1])  # (4)
        memory = self.attention.remember(h_enc, lengths)  # the W_attProj h_enc of (6)
        show("pieces", convolved=convolved, levelled=levelled, keys=memory.keys.swapaxes(0, 1))
        return Context(memory, state), EncodeCache(conv_cache, norm_cache, encoder_cache, final)

    def decode(
        self, y: Array, context: Context, key: Array | None
    ) -> tuple[Array, Array, DecodeCache]:
        (steps, batch, _), h, P = y.shape, self.config.hidden_size, self.decoder.STATES
        (y, lower_state), lower = self.lower.forward(y, context.state[P + 1 :])  # (8.13)
        a, h_dec, o, u, looped = Columns.of(operand(steps + 1, batch, 4 * h, like=y))
        decoder = self.decoder.begin(y, context.state[:P], looped)
        attention = self.attention.begin(context.memory, steps, batch)
        o[0] = context.state[P]
        v, tanh_v = empty(steps, batch, h, like=y), empty(steps, batch, h, like=y)
        mask = self.dropout.mask(v, key)
        masks = [None] * steps if mask is None else mask

        for t in range(steps):  # index 0 holds the initial state, so step t fills index t + 1
            self.decoder.step(t, decoder)  # (5) reads o[t], and fills h_dec[t + 1]
            self.attention.step(t, attention, h_dec[t + 1], context=a[t + 1])  # (6), (7) and (8)
            self.combine.apply(u[t + 1], out=v[t])  # (10) reads the u of (9)
            tanh_then_dropout(v[t], masks[t], tanh_v=tanh_v[t], out=o[t + 1])  # (11)

        show("steps", lowered=y, o_before=o[:-1], a=a[1:], u=u[1:], v=v)
        state = stack([*decoder.values.state(-1), o[-1], *lower_state])
        return o[1:], state, DecodeCache(lower, decoder, attention, u[1:], tanh_v, masks)

    def decode_backward(self, doutputs: Array, cache: DecodeCache) -> tuple[Array, ContextGradient]:
        """On return, `doutputs` holds the whole gradient of o: (8.1) with (8.2) added."""
        lower, decoder, attention, u, tanh_v, masks = cache
        (steps, batch, h), h_dec = tanh_v.shape, decoder.values.h
        da, dh_dec, do, du, dlooped = Columns.of(zeros(steps + 1, batch, 4 * h, like=u))
        ddecoder = self.decoder.begin_backward(decoder, dlooped)
        dattention = self.attention.begin_backward(attention)
        dv = operand(steps, batch, h, like=u)
        do[1:] = doutputs  # from (8.1)

        # Pass t is the note's step t + 1: the views of `Columns` begin with the initial state.
        for t in reversed(range(steps)):
            tanh_dropout_backward(do[t + 1], tanh_v[t], masks[t], dv=dv[t])  # (8.3)
            # du is [da; dh_dec]. This adds the first term of (8.5) to the third, which is there.
            self.combine.input_backward(dv[t], out=du[t + 1], add=True)  # (8.4)
            self.attention.step_backward(  # (8.12), the second term of (8.5)
                t, attention, h_dec[t + 1], da[t + 1], add_to_dquery=dh_dec[t + 1], into=dattention
            )
            # One product adds to dlooped[t], which is [dh_dec; do] of the step before.
            self.decoder.step_backward(t, decoder, into=ddecoder)  # (8.2), and (8.5)'s third term

        self.combine.weight_backward(dv, u)  # (8.6)
        dh_enc = self.attention.end_backward(attention, h_dec[1:], da[1:], dattention)  # (8.7)
        dy = self.decoder.end_backward(decoder, ddecoder)  # (8.8)
        doutputs[...] = do[1:]
        show("steps", dlowered=dy, do=do[1:], dv=dv, dstate=dh_dec[1:], dstate_before=dh_dec[:-1])
        dembeddings = self.lower.backward(dy, lower)  # (8.14)
        return dembeddings, ContextGradient(dh_enc, stack(ddecoder.state(0)))

    def encode_backward(self, dcontext: ContextGradient, cache: EncodeCache) -> Array:
        (dh_enc, dstate), final = dcontext, cache.final
        dfinal = empty(*final.shape, like=final)
        dfinal[0] = self.h_projection.backward(dstate[0], final[0])  # (8.9)
        if self.c_projection:
            dfinal[1] = self.c_projection.backward(dstate[1], final[1])  # (8.9)
        dlevelled = self.encoder.backward((dh_enc, dfinal), cache.encoder)  # (8.10)
        show("pieces", dh_enc=dh_enc, dencoder_input=dlevelled)
        show("once", **dict(zip(["dh_last", "dc_last"], dfinal)))
        dconvolved = self.conv_norm.backward(dlevelled, cache.conv_norm)
        return self.conv.backward(dconvolved, cache.conv)  # (3.4) to (3.8)

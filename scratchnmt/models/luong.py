"""The course's model: multiplicative attention with input feeding.

Equations (1) to (13) and their backward pass, (8.1) onwards: derivations/08-luong.md. With the
default options, `conv_norm` and `lower` pass their input through, and can be read past.
"""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from scratchnmt.backend import Array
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
from scratchnmt.layers.attention import AttentionCache
from scratchnmt.layers.conv1d import ConvCache
from scratchnmt.layers.layer_norm import NormCache
from scratchnmt.layers.recurrent import RecurrentCache
from scratchnmt.models.base import Context, EncoderDecoder
from scratchnmt.models.config import ModelConfig
from scratchnmt.models.encoder import Encoder, EncoderCache
from scratchnmt.models.lower import LowerLayers
from scratchnmt.options import Option

CELLS: dict[str, type[Recurrent]] = {"lstm": LSTM, "gru": GRU}
ATTENTIONS: dict[str, Callable[[int], Attention]] = {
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


class Step(NamedTuple):
    """What one step of the decoder has computed."""

    state: Any  # (h_dec, c_dec), each (B, h)
    cell: Any  # the cell's own cache
    alpha: Array  # (B, S)
    u: Array  # (B, 3h)
    tanh_v: Array  # (B, h)
    o: Array  # (B, h)


class DecodeCache(NamedTuple):
    lower: list[RecurrentCache]
    y: Array  # (T, B, e)
    h_dec: Array  # (T + 1, B, h) from the first state on
    o: Array  # (T + 1, B, h) likewise
    masks: Any  # (T, B, h), or T times 1 if nothing is dropped
    steps: list[Step]
    attention: AttentionCache


class ContextGradient(NamedTuple):
    dh_enc: Array  # (S, B, 2h)
    dstate: Array  # (P, B, h) of the decoder's first h and c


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
        self.dropout = Dropout(config.dropout)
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

    def choose_cell(self) -> type[Recurrent]:
        """The class of every recurrent layer. It has the states h and c, or h alone."""
        return CELLS[self.options["cell"]]

    def encode(self, x: Array, lengths: Array, key: Array | None) -> tuple[Context, EncodeCache]:
        convolved, conv_cache = self.conv.forward(x, lengths)
        levelled, norm_cache = self.conv_norm.forward(convolved)
        (h_enc, final), encoder_cache = self.encoder.forward(levelled, lengths, key)  # (1) and (2)
        first = [self.h_projection.forward(final[0])[0]]  # (3)
        if self.c_projection:
            first.append(self.c_projection.forward(final[1])[0])  # (4)
        zeros = [np.zeros_like(first[0])] * (1 + self.lower.states)  # o starts at zero
        memory = self.attention.remember(h_enc, lengths)  # the W_attProj h_enc of (6)
        cache = EncodeCache(conv_cache, norm_cache, encoder_cache, final)
        return Context(memory, np.stack([*first, *zeros])), cache

    def decode(
        self, y: Array, context: Context, key: Array | None
    ) -> tuple[Array, Array, DecodeCache]:
        (memory, first), P = context, self.decoder.STATES
        (y, lower_state), lower = self.lower.forward(y, first[P + 1 :])  # (8.13)
        wy = self.decoder.project(y)  # the embeddings' term of (5), for all steps
        mask = self.dropout.mask(np.broadcast_to(first[P], (len(y), *first[P].shape)), key)
        masks: Any = [1] * len(y) if mask is None else mask

        state, o, steps = first[:P], first[P], []
        for t in range(len(y)):
            state, cell = self.decoder.step(wy[t], state, fed=o)  # (5), or (8.11) for any cell
            a, alpha = self.attention.step(state[0], memory)  # (6), (7) and (8): (5.2) to (5.4)
            u = np.concatenate([a, state[0]], axis=1)  # (9)
            v, _ = self.combine.forward(u)  # (10)
            tanh_v = np.tanh(v)
            o = tanh_v * masks[t]  # (11), which is (6.4)
            steps.append(Step(state, cell, alpha, u, tanh_v, o))

        h_dec = np.stack([first[0], *(step.state[0] for step in steps)])
        outputs = np.stack([first[P], *(step.o for step in steps)])
        attention = AttentionCache(h_dec[1:], np.stack([step.alpha for step in steps]), memory)
        cache = DecodeCache(lower, y, h_dec, outputs, masks, steps, attention)
        return outputs[1:], np.stack([*state, o, *lower_state]), cache

    def decode_backward(self, doutputs: Array, cache: DecodeCache) -> tuple[Array, ContextGradient]:
        lower, y, h_dec, o, masks, steps, attention = cache
        h, memory = self.config.hidden_size, attention.memory

        do_fed: Any = 0  # nothing follows the last step
        dnext: Any = [0] * self.decoder.STATES
        found = []
        for t, step in reversed(list(enumerate(steps))):
            do = doutputs[t] + do_fed  # (8.2) o is read by the loss, and by the next step
            dv = do * masks[t] * (1 - step.tanh_v**2)  # (8.3), which is (6.5)
            da, dh_combined = np.split(self.combine.input_backward(dv), [2 * h], axis=1)  # (8.4)
            query = step.state[0]
            dh_query, de = self.attention.step_backward(da, query, step.alpha, memory)
            dh = dh_combined + dh_query + dnext[0]  # (8.5), or (8.12): h_dec has three readers
            dgates, dnext = self.decoder.step_backward([dh, *dnext[1:]], step.cell)
            do_fed = self.decoder.fed_backward(dgates)  # the second term of the step before's (8.2)
            found.append((dv, da, de, dgates))

        # No step waits for these, so each is one product over all steps.
        dv, da, de, dgates = (np.stack(each) for each in zip(*reversed(found)))
        self.combine.weight_backward(dv, np.stack([step.u for step in steps]))  # (8.6)
        dh_enc = self.attention.memory_backward(da, de, attention)  # (8.7)
        dy = self.decoder.weights_backward(dgates, y, h_dec[:-1], fed=o[:-1])  # (8.8)
        return self.lower.backward(dy, lower), ContextGradient(dh_enc, np.stack(dnext))  # (8.14)

    def encode_backward(self, dcontext: ContextGradient, cache: EncodeCache) -> Array:
        (dh_enc, dstate), final = dcontext, cache.final
        dfinal = [self.h_projection.backward(dstate[0], final[0])]  # (8.9)
        if self.c_projection:
            dfinal.append(self.c_projection.backward(dstate[1], final[1]))  # (8.9)
        dlevelled = self.encoder.backward((dh_enc, np.stack(dfinal)), cache.encoder)  # (8.10)
        dconvolved = self.conv_norm.backward(dlevelled, cache.conv_norm)
        return self.conv.backward(dconvolved, cache.conv)  # (3.4) to (3.8)

"""RNNsearch, of Bahdanau, Cho and Bengio (2015). Derivation: derivations/16-bahdanau.md."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from scratchnmt.backend import Array, empty, operand, stack, zeros
from scratchnmt.layers import GRU, AdditiveAttention, Dropout, Linear, Maxout
from scratchnmt.layers.attention import AttentionTrace
from scratchnmt.layers.hooks import show
from scratchnmt.layers.recurrent import Trace
from scratchnmt.models.base import Context, EncoderDecoder
from scratchnmt.models.config import ModelConfig
from scratchnmt.models.encoder import Encoder, EncoderCache


class EncodeCache(NamedTuple):
    encoder: EncoderCache
    final: Array  # (1, B, 2h) the encoder's last states
    s: Array  # (B, h) the decoder's first state


class DecodeCache(NamedTuple):
    gru: Trace
    attention: AttentionTrace
    queries: Array  # (T, B, h)
    c: Array  # (T, B, 2h)
    u: Array  # (T, B, h + e + 2h)
    pairs: Array  # (T, B, h) the input of the maxout
    mask: Array | None


class ContextGradient(NamedTuple):
    dannotations: Array  # (S, B, 2h)
    ds: Array  # (B, h) of the decoder's first state


class Bahdanau(EncoderDecoder):
    """The decoder's state is (s,). It attends before it updates that state, not after."""

    CHECKS: ClassVar[list[dict[str, Any]]] = [{"hidden_size": 4}]
    EXPLAIN: ClassVar[dict[str, str]] = {
        "encoder": "source 16.1 19.9 16.2",
        "decoder": "target 16.3 16.4 16.5 16.6 16.7 12.3 16.8 16.9 bridge 19.4 16.10",
        "backward": "7.5 16.11 16.12 16.13 16.14 16.15 16.16 16.17 2.2",
    }

    def __init__(self, config: ModelConfig) -> None:
        e, h = config.embed_size, config.hidden_size
        super().__init__(config, output_size=h // 2)
        self.encoder = Encoder(GRU, config)
        self.s_projection = Linear(h, h)
        self.query_projection = Linear(h, h, bias=False)
        self.attention = AdditiveAttention(2 * h, h)
        self.decoder = GRU(e, h, fed=2 * h)
        self.readout = Linear(3 * h + e, h // 2 * 2)
        self.maxout = Maxout()
        self.dropout = Dropout(config.dropout)

    def encode(self, x: Array, lengths: Array, key: Array | None) -> tuple[Context, EncodeCache]:
        (annotations, final), encoder_cache = self.encoder.forward(x, lengths, key)  # (16.1)
        leftward = final[0, :, self.config.hidden_size :]
        s = np.tanh(self.s_projection.apply(leftward))  # (16.2)
        memory = self.attention.remember(annotations, lengths)  # the U_a h of (16.4)
        return Context(memory, s[None]), EncodeCache(encoder_cache, final, s)

    def decode(
        self, y: Array, context: Context, key: Array | None
    ) -> tuple[Array, Array, DecodeCache]:
        (steps, batch, _), h = y.shape, self.config.hidden_size
        gru = self.decoder.begin(y, context.state)
        attention = self.attention.begin(context.memory, steps, batch)
        s, c, queries = gru.values.h, gru.values.fed[:-1], empty(steps, batch, h, like=y)

        for t in range(steps):
            self.query_projection.apply(s[t], out=queries[t])  # (16.3)
            self.attention.step(t, attention, queries[t], context=c[t])  # (16.4), (16.5) and (16.6)
            self.decoder.step(t, gru)  # (16.7) reads c[t], and fills s[t + 1]

        u = np.concatenate([s[1:], y, c], axis=-1)
        pairs, _ = self.readout.forward(u)  # (16.8)
        outputs, mask = self.dropout.forward(self.maxout.forward(pairs)[0], key)  # (16.9)
        show("steps", query=queries, a=c, u=u, pairs=pairs)
        return outputs, stack([s[-1]]), DecodeCache(gru, attention, queries, c, u, pairs, mask)

    def decode_backward(self, doutputs: Array, cache: DecodeCache) -> tuple[Array, ContextGradient]:
        gru, attention, queries, _, u, pairs, mask = cache
        e, h = self.config.embed_size, self.config.hidden_size
        dpairs = self.maxout.backward(self.dropout.backward(doutputs, mask), pairs)
        du = self.readout.backward(dpairs, u)  # (16.11)
        dgru = self.decoder.begin_backward(gru)
        dattention = self.attention.begin_backward(attention)
        ds, dc, dqueries = dgru.h, dgru.fed[:-1], operand(*queries.shape, like=queries)
        ds[1:], dc[...], dqueries[...] = du[:, :, :h], du[:, :, h + e :], 0

        for t in reversed(range(len(u))):
            self.decoder.step_backward(t, gru, into=dgru)  # (16.12) adds to dc[t] and ds[t]
            self.attention.step_backward(
                t, attention, queries[t], dc[t], add_to_dquery=dqueries[t], into=dattention
            )
            self.query_projection.input_backward(dqueries[t], out=ds[t], add=True)  # (16.13)

        self.query_projection.weight_backward(dqueries, gru.values.h[:-1])  # (16.14)
        dannotations = self.attention.end_backward(attention, queries, dc, dattention)  # (16.15)
        dy = self.decoder.end_backward(gru, dgru) + du[:, :, h : h + e]  # (16.16)
        show("steps", dpairs=dpairs, da=dc, dquery=dqueries, dstate=ds[1:], dstate_before=ds[:-1])
        return dy, ContextGradient(dannotations, ds[0])

    def encode_backward(self, dcontext: ContextGradient, cache: EncodeCache) -> Array:
        (dannotations, ds), (encoder_cache, final, s) = dcontext, cache
        dfinal, leftward = zeros(*final.shape, like=final), np.s_[0, :, self.config.hidden_size :]
        dfinal[leftward] = self.s_projection.backward(ds * (1 - s * s), final[leftward])  # (16.17)
        show("pieces", dh_enc=dannotations)
        show("once", dh_last=dfinal[leftward])
        return self.encoder.backward((dannotations, dfinal), encoder_cache)

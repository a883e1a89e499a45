"""RNNsearch, of Bahdanau, Cho and Bengio (2015). Derivation: derivations/16-bahdanau.md."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import GRU, AdditiveAttention, Dropout, Linear, Maxout
from scratchnmt.layers.attention import AttentionCache
from scratchnmt.layers.gru import GRUCache
from scratchnmt.models.base import Context, EncoderDecoder
from scratchnmt.models.config import ModelConfig
from scratchnmt.models.encoder import Encoder, EncoderCache


class EncodeCache(NamedTuple):
    encoder: EncoderCache
    final: Array  # (1, B, 2h) the encoder's last states
    s: Array  # (B, h) the decoder's first state


class DecodeCache(NamedTuple):
    y: Array  # (T, B, e)
    s: Array  # (T + 1, B, h) from the first state on
    cells: list[GRUCache]
    attention: AttentionCache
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
        self.dropout = Dropout(config.dropout)
        self.encoder = Encoder(GRU, config)
        self.s_projection = Linear(h, h)
        self.query_projection = Linear(h, h, bias=False)
        self.attention = AdditiveAttention(2 * h, h)
        self.decoder = GRU(e, h, fed=2 * h)
        self.readout = Linear(3 * h + e, h // 2 * 2)
        self.maxout = Maxout()

    def encode(self, x: Array, lengths: Array, key: Array | None) -> tuple[Context, EncodeCache]:
        (annotations, final), encoder_cache = self.encoder.forward(x, lengths, key)  # (16.1)
        leftward = final[0, :, self.config.hidden_size :]
        s = np.tanh(self.s_projection.forward(leftward)[0])  # (16.2)
        memory = self.attention.remember(annotations, lengths)  # the U_a h of (16.4)
        return Context(memory, s[None]), EncodeCache(encoder_cache, final, s)

    def decode(
        self, y: Array, context: Context, key: Array | None
    ) -> tuple[Array, Array, DecodeCache]:
        wy = self.decoder.project(y)  # the embeddings' term of (16.7), for all steps
        states, cells, steps = [context.state[0]], [], []
        for t in range(len(y)):
            query, _ = self.query_projection.forward(states[t])  # (16.3)
            c, alpha = self.attention.step(query, context.memory)  # (16.4), (16.5) and (16.6)
            (s,), cell = self.decoder.step(wy[t], [states[t]], fed=c)  # (16.7)
            states.append(s)
            cells.append(cell)
            steps.append((query, alpha, c))

        s, (queries, alpha, c) = np.stack(states), (np.stack(each) for each in zip(*steps))
        u = np.concatenate([s[1:], y, c], axis=2)
        pairs, _ = self.readout.forward(u)  # (16.8)
        outputs, mask = self.dropout.forward(self.maxout.forward(pairs)[0], key)  # (16.9)
        attention = AttentionCache(queries, alpha, context.memory)
        return outputs, s[-1:], DecodeCache(y, s, cells, attention, c, u, pairs, mask)

    def decode_backward(self, doutputs: Array, cache: DecodeCache) -> tuple[Array, ContextGradient]:
        y, s, cells, attention, c, u, pairs, mask = cache
        (queries, alpha, memory), e, h = attention, self.config.embed_size, self.config.hidden_size
        dpairs = self.maxout.backward(self.dropout.backward(doutputs, mask), pairs)
        du = self.readout.backward(dpairs, u)  # (16.11)
        ds_read, dy_read, dc_read = np.split(du, [h, h + e], axis=2)

        ds_next: Any = 0  # nothing follows the last step
        found = []
        for t in reversed(range(len(y))):
            ds = ds_read[t] + ds_next  # s is read by the readout, and by the next step
            dgates, (ds_gru,) = self.decoder.step_backward([ds], cells[t])
            dc = dc_read[t] + self.decoder.fed_backward(dgates)  # (16.12)
            dquery, de = self.attention.step_backward(dc, queries[t], alpha[t], memory)
            ds_next = ds_gru + self.query_projection.input_backward(dquery)  # (16.13)
            found.append((dgates, dc, dquery, de))

        dgates, dc, dqueries, de = (np.stack(each) for each in zip(*reversed(found)))
        self.query_projection.weight_backward(dqueries, s[:-1])  # (16.14)
        dannotations = self.attention.memory_backward(dc, de, attention)  # (16.15)
        dy = dy_read + self.decoder.weights_backward(dgates, y, s[:-1], fed=c)  # (16.16)
        return dy, ContextGradient(dannotations, ds_next)

    def encode_backward(self, dcontext: ContextGradient, cache: EncodeCache) -> Array:
        (dannotations, ds), (encoder_cache, final, s) = dcontext, cache
        leftward = final[0, :, self.config.hidden_size :]
        dleftward = self.s_projection.backward(ds * (1 - s**2), leftward)  # (16.17)
        dfinal = np.concatenate([np.zeros_like(dleftward), dleftward], axis=1)[None]
        return self.encoder.backward((dannotations, dfinal), encoder_cache)

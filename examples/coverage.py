"""Coverage, after See, Liu and Manning (2017), in a decoder that is written out whole.

A source piece's coverage is the attention that it has had so far. It is added to the piece's score,
times a learnt w, and attending to a covered piece costs WEIGHT min(alpha, coverage). The next step
needs the coverage, so it is part of the state: a search calls `decode` with one step at a time.
"""

import numpy as np

from scratchnmt import layers, models
from scratchnmt.layers.attention import AttentionCache
from scratchnmt.layers.cross_entropy import softmax

WEIGHT = 0.1


class Coverage(models.Luong):
    """The state is a pair: Luong's (h, c, o), and the coverage (R, S)."""

    def __init__(self, config):
        super().__init__(config)
        self.w = layers.Parameter(1)

    def encode(self, x, lengths, key):
        (memory, state), cache = super().encode(x, lengths, key)
        coverage = np.zeros(memory.keys.shape[:2], x.dtype, like=x)
        return models.Context(memory, (state, coverage)), cache

    def reorder(self, state, rows):
        return state[0].take(rows, axis=1), state[1].take(rows, axis=0)

    def decode(self, y, context, key):
        memory, ((h, c, o), coverage) = context
        (B, S, _), R = memory.values.shape, len(h)
        inside = np.arange(S, like=y) < memory.lengths[:, None, None]
        wy, cells, steps = self.decoder.project(y), [], []
        for t in range(len(y)):
            h_prev, o_prev = h, o
            (h, c), cell = self.decoder.step(wy[t], (h, c), fed=o)
            scores = self.attention.scores(h.reshape(B, R // B, -1), memory)
            scores = scores + self.w.value * coverage.reshape(scores.shape)
            alpha = softmax(np.where(inside, scores, -np.inf))
            u = np.concatenate([(alpha @ memory.values).reshape(R, -1), h], axis=1)
            o = np.tanh(self.combine.forward(u)[0])
            cells.append(cell)
            steps.append((h_prev, o_prev, h, u, o, alpha.reshape(R, S), coverage))
            coverage = coverage + alpha.reshape(R, S)

        h_prev, o_prev, queries, u, outputs, alpha, covered = map(np.stack, zip(*steps))
        dropped, mask = self.dropout.forward(outputs, key)
        attention = AttentionCache(queries, alpha, memory)
        cache = y, cells, h_prev, o_prev, u, outputs, mask, attention, covered
        return dropped, (np.stack([h, c, o]), coverage), cache

    def extra_loss(self, cache):
        *_, attention, covered = cache
        return WEIGHT * np.minimum(attention.alpha, covered).sum(axis=2)

    def decode_backward(self, doutputs, cache, dextra):
        y, cells, h_prev, o_prev, u, o, mask, attention, covered = cache
        (queries, alpha, memory), H = attention, self.config.hidden_size
        doutputs = self.dropout.backward(doutputs, mask)
        dh = dc = do_fed = dcoverage = 0
        found = []
        for t in reversed(range(len(y))):
            dv = (doutputs[t] + do_fed) * (1 - o[t] ** 2)
            da, dh_combined = np.split(self.combine.input_backward(dv), [2 * H], axis=1)
            dmin, alpha_is_less = WEIGHT * dextra[t][:, None], alpha[t] < covered[t]
            # alpha is read by the context, by the extra loss, and by every later coverage.
            dalpha = (memory.values @ da[:, :, None])[:, :, 0] + dmin * alpha_is_less + dcoverage
            de = alpha[t] * (dalpha - (alpha[t] * dalpha).sum(axis=1, keepdims=True))
            dcoverage = dcoverage + dmin * ~alpha_is_less + self.w.value * de
            dh = dh + dh_combined + self.attention.query_backward(de, queries[t], memory)
            dgates, (dh, dc) = self.decoder.step_backward((dh, dc), cells[t])
            do_fed = self.decoder.fed_backward(dgates)
            found.append((dv, da, de, dgates))

        dv, da, de, dgates = map(np.stack, zip(*reversed(found)))
        self.w.grad += (de * covered).sum()
        self.combine.weight_backward(dv, u)
        dh_enc = self.attention.memory_backward(da, de, attention)
        dy = self.decoder.weights_backward(dgates, y, h_prev, fed=o_prev)
        return dy, (dh_enc, np.stack([dh, dc]))

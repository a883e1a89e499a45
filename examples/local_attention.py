"""Local attention, after Luong, Pham and Manning (2015): a window around a predicted position.

The centre is p = L sigmoid(w . query) in a sentence of L pieces. Within the window a score loses
(s - p)^2 / (2 sigma^2), which multiplies its weight by a Gaussian before the softmax's division.
"""

import numpy as np

from scratchnmt import layers, models
from scratchnmt.layers.recurrent import sigmoid

RADIUS = 10
SIGMA = RADIUS / 2


class LocalAttention(layers.Attention):
    def __init__(self, value_size, key_size):
        super().__init__(value_size, key_size)
        self.w = layers.Parameter(key_size)

    def locate(self, queries, memory):
        """For queries (B, K, H): p / L, L, and each position's distance from p."""
        share = sigmoid((queries * self.w.value).sum(axis=2, keepdims=True))
        length = memory.lengths.astype(queries.dtype)[:, None, None]
        positions = np.arange(memory.keys.shape[1], dtype=queries.dtype, like=queries)
        return share, length, positions - length * share

    def scores(self, queries, memory):
        _, _, distance = self.locate(queries, memory)
        scores = super().scores(queries, memory) - distance**2 / (2 * SIGMA**2)
        return np.where(np.abs(distance) <= RADIUS, scores, -np.inf)

    def query_backward(self, dscores, query, memory):
        share, length, distance = (x[:, 0] for x in self.locate(query[:, None], memory))
        dcentre = (dscores * distance).sum(axis=1, keepdims=True) / SIGMA**2
        dz = dcentre * length * share * (1 - share)
        self.w.grad += (dz * query).sum(axis=0)
        return super().query_backward(dscores, query, memory) + dz * self.w.value


class Local(models.Luong):
    def __init__(self, config):
        super().__init__(config)
        self.attention = LocalAttention(2 * config.hidden_size, config.hidden_size)

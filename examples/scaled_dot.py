"""Scaled dot-product attention. Dividing the keys by sqrt(h) divides every score by it."""

from scratchnmt import layers, models


class ScaledAttention(layers.Attention):
    def keys(self, values):
        keys = super().keys(values)
        return keys / keys.shape[-1] ** 0.5

    def keys_backward(self, dkeys, values):
        return super().keys_backward(dkeys / dkeys.shape[-1] ** 0.5, values)


class ScaledDot(models.Luong):
    def __init__(self, config):
        super().__init__(config)
        self.attention = ScaledAttention(2 * config.hidden_size, config.hidden_size)

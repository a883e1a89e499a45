"""A Transformer with RMSNorm, SwiGLU and rotary positions, as in Llama (Touvron et al., 2023)."""

import numpy as np

from scratchnmt import layers, models
from scratchnmt.backend import rows
from scratchnmt.layers.heads import join_heads
from scratchnmt.layers.recurrent import sigmoid


class RMSNorm(layers.Layer):
    """Layer normalisation without the mean and the bias."""

    def __init__(self, size):
        self.gain = layers.Parameter(size, mean=1.0)
        self.gain.is_gain = True

    def forward(self, x):
        r = 1 / np.sqrt((x**2).mean(axis=-1, keepdims=True) + 1e-6)
        x_hat = x * r
        return x_hat * self.gain.value, (x_hat, r)

    def backward(self, dy, cache):
        x_hat, r = cache
        self.gain.grad += rows(dy * x_hat).sum(axis=0)
        dx_hat = dy * self.gain.value
        return (dx_hat - x_hat * (dx_hat * x_hat).mean(axis=-1, keepdims=True)) * r


class SwiGLU(layers.FeedForward):
    """h = z sigmoid(z) v, where one product makes both z and v."""

    def __init__(self, size, inner_size):
        self.first = layers.Linear(size, 2 * inner_size)
        self.second = layers.Linear(inner_size, size)

    def forward(self, x):
        z, v = np.split(self.first.forward(x)[0], 2, axis=-1)
        gate = sigmoid(z)
        y, h = self.second.forward(z * gate * v)
        return y, (x, z, v, gate, h)

    def backward(self, dy, cache):
        x, z, v, gate, h = cache
        dh = self.second.backward(dy, h)
        dz, dv = dh * v * gate * (1 + z * (1 - gate)), dh * z * gate
        return self.first.backward(np.concatenate([dz, dv], axis=-1), x)


def rotated(x, first=0, sign=1):
    """Turn each pair of x (B, A, T, n) by an angle that grows with the position, from `first`."""
    T, n = x.shape[2:]
    rates = 10000.0 ** (-np.arange(0, n, 2, like=x) / n)
    angles = sign * (first + np.arange(T, like=x))[:, None] * rates
    cos, sin = np.cos(angles).astype(x.dtype), np.sin(angles).astype(x.dtype)
    left, right = np.split(x, 2, axis=3)
    return np.concatenate([left * cos - right * sin, left * sin + right * cos], axis=3)


class TurningBack(layers.ScaledAttention):
    def backward(self, dc, cache):
        """A rotation's transpose is the rotation the other way."""
        dq, dk, dv = super().backward(dc, cache)
        return rotated(dq, sign=-1), rotated(dk, sign=-1), dv


class RotaryAttention(layers.SelfAttention):
    def __init__(self, size, heads, causal):
        super().__init__(size, heads, causal)
        self.attention = TurningBack(causal)

    def project(self, x, first=0):
        q, k, v = super().project(x)
        return rotated(q, first), rotated(k, first), v

    def step(self, x, past):
        """In a search x is one position, and only the cache knows which."""
        q, k, v = self.project(x, past.position)
        heads, _ = self.attention.forward(q, *past.extended(k, v))
        return self.output.forward(join_heads(heads))[0]


class Modern(models.Transformer):
    def __init__(self, config):
        super().__init__(config)
        size, heads = config.embed_size, self.options["heads"]
        self.positions = layers.Identity()
        self.encoder_norm, self.output.norm = RMSNorm(size), RMSNorm(size)
        for block in self.encoder + self.decoder:
            block.attention.f = RotaryAttention(size, heads, causal=block in self.decoder)
            block.feed_forward.f = SwiGLU(size, self.options["feedforward_size"])
            for sublayer in vars(block).values():
                sublayer.norm = RMSNorm(size)

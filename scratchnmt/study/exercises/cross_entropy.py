"""Softmax with cross-entropy. Derivation: derivations/07-cross_entropy.md."""

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import Layer


class CrossEntropy(Layer):
    def __init__(self, smoothing: float = 0.0) -> None:
        self.smoothing = smoothing

    def forward(self, logits: Array, targets: Array) -> tuple[Array, tuple[Array, Array]]:
        """logits (T, B, V), targets (T, B) -> losses (T, B). A target of 0 is padding: no loss."""
        vocabulary = logits.shape[-1]
        z = logits - logits.max(axis=-1, keepdims=True)  # (7.4)
        log_p = z - np.log(np.exp(z).sum(axis=-1, keepdims=True))  # (7.1)
        one_hot = (targets[..., None] == np.arange(vocabulary)).astype(z.dtype)
        q = (1 - self.smoothing) * one_hot + self.smoothing / vocabulary  # (7.2)
        losses = -(q * log_p).sum(axis=-1) * (targets != 0)  # (7.3)
        return losses, (np.exp(log_p), targets)

    def backward(self, dlosses: Array, cache: tuple[Array, Array]) -> Array:
        """Return dlogits.

        logits: (7.5) and (7.6)
        """
        raise NotImplementedError

"""The consistency loss of R-Drop. Derivation: derivations/20-consistency.md."""

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers.base import Layer
from scratchnmt.layers.cross_entropy import IGNORED, softmax


class Consistency(Layer):
    """The symmetric Kullback-Leibler divergence between two predictions of the same word.

    Rows 2b and 2b + 1 of the batch hold the same sentence under different dropout masks.
    """

    def forward(self, logits: Array, targets: Array) -> tuple[Array, Array]:
        """logits (T, 2B, V), targets (T, 2B) -> losses (T, B). The cache is their derivative."""
        z, other_z = logits[:, 0::2], logits[:, 1::2]
        p, q, gap = softmax(z), softmax(other_z), z - other_z
        gap_p, gap_q = (p * gap).sum(axis=2, keepdims=True), (q * gap).sum(axis=2, keepdims=True)
        half = (targets[:, 0::2, None] != IGNORED).astype(p.dtype) / 2
        losses = (gap_p - gap_q) * half  # (20.2)
        slope = (p * (gap - gap_p) + p - q) * half  # (20.3)
        other_slope = (q * (gap_q - gap) + q - p) * half  # (20.4)
        return losses[:, :, 0], np.stack([slope, other_slope], axis=2)

    def backward(self, dlosses: Array, slopes: Array) -> Array:
        """The gradient of the logits, from the slopes (T, B, 2, V)."""
        dlogits = slopes * dlosses[:, :, None, None]  # (20.5)
        return dlogits.reshape(len(dlosses), -1, slopes.shape[-1])

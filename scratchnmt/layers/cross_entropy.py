"""Softmax with cross-entropy. Derivation: derivations/07-cross_entropy.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers.base import Layer

IGNORED = 0
"""By default, a target with this id is padding: it has no loss and no gradient."""

FLOOR = -45.0
"""exp(-45) adds nothing to a sum that includes 1. Smaller numbers breed slow subnormal ones."""


def softmax(z: Array) -> Array:
    """Along the last axis. A score of minus infinity gets the probability 0."""
    z = z - z.max(axis=-1, keepdims=True)  # (7.4)
    exp_z = np.exp(np.maximum(z, FLOOR)) * (z > FLOOR)  # the numerator of (7.1)
    return exp_z / exp_z.sum(axis=-1, keepdims=True)  # (7.1)


class LossCache(NamedTuple):
    probabilities: Array  # (..., V)
    targets: Array  # (...)


class CrossEntropy(Layer):
    """Minus the log-probability of each target, with a share `smoothing` spread over all ids.

    A target equal to `ignore_index` is padding. With `ignore_index=None` every target counts.
    """

    def __init__(self, smoothing: float = 0.0, ignore_index: int | None = IGNORED) -> None:
        self.smoothing = smoothing
        self.ignored = -1 if ignore_index is None else ignore_index

    def forward(self, logits: Array, targets: Array) -> tuple[Array, LossCache]:
        """Logits (..., V) and targets (...) -> losses (...)."""
        counted = targets != self.ignored
        z = logits - logits.max(axis=-1, keepdims=True)  # (7.4)
        exp_z = np.exp(np.maximum(z, FLOOR))
        total = exp_z.sum(axis=-1)
        p = exp_z / total[..., None]  # (7.1)
        wanted = np.take_along_axis(z, (targets * counted)[..., None], axis=-1)[..., 0]
        if self.smoothing:
            wanted = (1 - self.smoothing) * wanted + self.smoothing * z.mean(axis=-1)  # (7.2)
        return (np.log(total) - wanted) * counted, LossCache(p, targets)  # (7.3)

    def backward(self, dlosses: Array, cache: LossCache) -> Array:
        """The gradient of the logits."""
        (p, targets), V = cache, cache.probabilities.shape[-1]
        is_target = targets[..., None] == np.arange(V, dtype=targets.dtype, like=targets)
        q = is_target.astype(p.dtype) * (1 - self.smoothing) + self.smoothing / V  # (7.2)
        return (p - q) * (dlosses * (targets != self.ignored))[..., None]  # (7.5) and (7.6)

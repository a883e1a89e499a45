"""Softmax with cross-entropy. Derivation: derivations/07-cross_entropy.md.

The logits are the largest array of a training step, so one buffer serves three times: the forward
pass turns logits into probabilities, and the backward pass turns those into the gradient.
"""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array, empty, fusable, independent_rows, rows
from scratchnmt.layers.base import Layer, as_reals

IGNORED = 0
"""By default, a target with this id is padding: it has no loss and no gradient."""

FLOOR = -60.0
"""exp(-60) adds nothing to a sum that includes 1, and keeps slow subnormal numbers away."""


@fusable
@independent_rows("logits", "targets", "p", "losses")
def cross_entropy_forward(
    logits: Array, targets: Array, smoothing: float, ignored: int, p: Array, losses: Array
) -> None:
    """Fills the probabilities p (N, V), which may take the logits' place, and losses (N,)."""
    z = logits - logits.max(axis=1, keepdims=True)  # (7.4)
    y = np.where(targets != ignored, targets, 0)
    wanted = (1 - smoothing) * z[np.arange(len(z)), y]
    if smoothing:
        wanted += smoothing * z.mean(axis=1)  # (7.2)
    exp_z = np.exp(z.clip(FLOOR, 0))
    total = exp_z.sum(axis=1)
    np.divide(exp_z, total[:, None], out=p)  # (7.1)
    losses[...] = (np.log(total) - wanted) * (targets != ignored)  # (7.3)


@fusable
@independent_rows("p", "dlosses", "targets", "dlogits")
def cross_entropy_backward(
    dlosses: Array, p: Array, targets: Array, smoothing: float, ignored: int, dlogits: Array
) -> None:
    """Fills dlogits (N, V), which may take the place of p."""
    y = np.where(targets != ignored, targets, 0)
    np.subtract(p, smoothing / p.shape[1], out=dlogits)  # (7.5) p - q, with q from (7.2)
    dlogits[np.arange(len(p)), y] -= 1 - smoothing  # (7.5)
    dlogits *= (dlosses * (targets != ignored))[:, None]  # (7.6)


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
        """Logits (..., V) and int32 targets -> losses (...). Contiguous logits are overwritten."""
        logits = as_reals(logits)
        p = logits if logits.flags.c_contiguous else empty(*logits.shape, like=logits)
        losses = empty(*targets.shape, like=logits)
        settings = targets.ravel(), self.smoothing, self.ignored
        cross_entropy_forward(rows(logits), *settings, p=rows(p), losses=losses.ravel())
        return losses, LossCache(p, targets)

    def backward(self, dlosses: Array, cache: LossCache) -> Array:
        """The gradient of the logits, by (7.6). It overwrites the cache, which serves only once."""
        p = dlogits = cache.probabilities
        settings = cache.targets.ravel(), self.smoothing, self.ignored
        cross_entropy_backward(dlosses.ravel(), rows(p), *settings, dlogits=rows(dlogits))
        return dlogits

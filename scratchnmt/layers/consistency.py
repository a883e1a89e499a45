"""The consistency loss of R-Drop. Derivation: derivations/20-consistency.md."""

import numpy as np

from scratchnmt.backend import Array, empty, fusable, independent_rows
from scratchnmt.layers.base import Layer, as_reals
from scratchnmt.layers.cross_entropy import FLOOR, IGNORED


def softmax(z: Array) -> Array:
    exp_z = np.exp(np.maximum(z - z.max(axis=1, keepdims=True), FLOOR))
    return exp_z / exp_z.sum(axis=1, keepdims=True)


@fusable
@independent_rows("z", "other_z", "targets", "losses", "slope", "other_slope")
def consistency_forward(
    z: Array, other_z: Array, targets: Array, losses: Array, slope: Array, other_slope: Array
) -> None:
    """From two sets of logits (N, V), fills losses (N,) and their derivatives by each (N, V)."""
    p, q, gap = softmax(z), softmax(other_z), z - other_z
    gap_p, gap_q = (p * gap).sum(axis=1), (q * gap).sum(axis=1)
    half = (targets != IGNORED).astype(z.dtype) / 2
    losses[...] = (gap_p - gap_q) * half  # (20.2)
    slope[...] = (p * (gap - gap_p[:, None]) + p - q) * half[:, None]  # (20.3)
    other_slope[...] = (q * (gap_q[:, None] - gap) + q - p) * half[:, None]  # (20.4)


class Consistency(Layer):
    """The symmetric Kullback-Leibler divergence between two predictions of the same word.

    Rows 2b and 2b + 1 of the batch hold the same sentence under different dropout masks.
    """

    def forward(self, logits: Array, targets: Array) -> tuple[Array, Array]:
        """logits (T, 2B, V), targets (T, 2B) -> losses (T, B). The cache is their derivative."""
        logits, (steps, doubled, vocabulary) = as_reals(logits), logits.shape
        losses = empty(steps, doubled // 2, like=logits)
        slopes = empty(losses.size, 2, vocabulary, like=logits)
        z, once = logits.reshape(slopes.shape), targets[:, ::2].copy().ravel()
        consistency_forward(
            z[:, 0], z[:, 1], once, losses.ravel(), slope=slopes[:, 0], other_slope=slopes[:, 1]
        )
        return losses, slopes

    def backward(self, dlosses: Array, slopes: Array) -> Array:
        """The gradient of the logits. It overwrites the cache, which serves only once."""
        slopes *= dlosses.reshape(-1, 1, 1)  # (20.5)
        return slopes.reshape(len(dlosses), -1, slopes.shape[-1])

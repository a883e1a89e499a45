"""Muon: steepest descent under the spectral norm. Derivation: derivations/40-muon.md."""

import numpy as np

from scratchnmt.backend import Array, gemm
from scratchnmt.training.optimizers import Adam, Moments


def orthogonalised(g: Array) -> Array:
    """The matrix g with each of its singular values moved near to 1."""
    if len(g) > g.shape[1]:
        return orthogonalised(g.T).T
    x = g / (np.linalg.norm(g) + 1e-20)  # (40.5)
    for _ in range(5):
        a = gemm(x, x.T)
        x = 3.4445 * x + gemm(-4.775 * a + 2.0315 * gemm(a, a), x)  # (40.6)
    return x


class Muon(Adam):
    """Embeddings, the vocabulary projection and vectors keep Adam's step."""

    MOMENTS = 3
    momentum = 0.95

    def rule(self, g: Array, moments: Moments, t: Array, rate: Array) -> tuple[Array, Moments]:
        delta, (m, v) = super().rule(g, moments[:2], t, rate)
        b = self.momentum * moments[2] + g  # (40.7)
        gradients, deltas = self.weights.split(g + self.momentum * b), self.weights.split(delta)
        for name, gradient in gradients.items():
            if gradient.ndim > 1 and not name.endswith(
                ("embedding.weight", "output.projection.weight")
            ):
                x = orthogonalised(gradient.reshape(len(gradient), -1))
                step = 0.2 * max(x.shape) ** 0.5 * rate * x  # (40.8)
                deltas[name][...] = step.reshape(gradient.shape)
        return delta, (m, v, b)

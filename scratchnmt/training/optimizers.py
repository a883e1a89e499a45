"""Adam and Adadelta, with clipping and weight averaging. Derivation: derivations/09-adam.md.

The weights, the gradient and each moment are one flat array, so a rule is written once for all
parameters. What changes from step to step arrives in an array, so that one traced program serves
every step.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from scratchnmt.backend import Array, Resident, Stateless
from scratchnmt.layers import Weights

log = logging.getLogger("scratchnmt")

Moments = Sequence[Array]


class Optimizer(Stateless, ABC):
    """Updates `weights` from their gradient. A gradient that is not finite changes nothing.

    With `averaging` above 0, `average` follows the weights, keeping that share of itself a step.
    A subclass gives its `rule`, and the number of moments that this keeps.
    """

    MOMENTS = 2
    moments, average, norm = Resident(), Resident(), Resident()

    def __init__(
        self, weights: Weights, clip_norm: float, weight_decay: float = 0.0, averaging: float = 0.0
    ) -> None:
        self.weights, self.clip_norm = weights, clip_norm
        self.weight_decay, self.averaging = weight_decay, averaging
        device, w = weights.device, weights.values
        self.moments = device.zeros((self.MOMENTS, len(w)), w.dtype)
        self.average = w + 0 if averaging else None
        self.norm = device.zeros((1,), w.dtype)

    @abstractmethod
    def rule(self, g: Array, moments: Moments, t: Array, rate: Array) -> tuple[Array, Moments]:
        """What to subtract from the weights at the t-th update, and the new moments."""

    def settings(self, step: int, rate: float) -> Array:
        """The host array that `update` needs for its `step`-th call, counting from 1."""
        if step == 1 and not self.weights.device.to_host(self.weights.values).any():
            log.warning(
                "Every weight is zero, so every unit will learn the same thing, or nothing. "
                "Call `weights.initialise(seed)` before training."
            )
        shrink = 1 - rate * self.weight_decay
        blend = max(1 - self.averaging, 9 / (step + 8))  # a short run averages its last tenth or so
        return np.array([step, rate, shrink, blend], self.norm.dtype)

    def update(self, settings: Array) -> None:
        """Clip the gradient, move the weights, and clear the gradient for the next step."""
        (t, rate, shrink, blend), w, g = settings, self.weights.values, self.weights.grads
        self.norm[...] = norm = np.linalg.norm(g)  # (9.1)
        finite = np.isfinite(norm)
        clipping = np.minimum(1, (self.clip_norm or np.inf) / (norm + 1e-6))  # (9.2)
        with np.errstate(all="ignore"):
            delta, moments = self.rule(g * clipping, list(self.moments), t, rate)
            w[...] = np.where(finite, shrink * w - delta, w)  # (9.7)
        for old, new in zip(self.moments, moments, strict=True):
            old[...] = np.where(finite, new, old)
        if self.average is not None:
            self.average += blend * finite * (w - self.average)  # (9.8)
        g[...] = 0

    def flush(self) -> None:
        """Zero the moments of long unused weights before they decay into slow subnormal numbers."""
        for moment in self.moments:
            moment *= np.abs(moment) > 1e-28


class Adam(Optimizer):
    beta1, beta2, epsilon = 0.9, 0.999, 1e-8

    def rule(self, g: Array, moments: Moments, t: Array, rate: Array) -> tuple[Array, Moments]:
        (m, v), beta1, beta2 = moments, self.beta1, self.beta2
        m = beta1 * m + (1 - beta1) * g  # (9.3)
        v = beta2 * v + (1 - beta2) * g**2  # (9.4)
        m_hat, v_hat = m / (1 - beta1**t), v / (1 - beta2**t)  # (9.5)
        return rate * m_hat / (np.sqrt(v_hat) + self.epsilon), (m, v)  # (9.6)


class Adadelta(Optimizer):
    rho, epsilon = 0.95, 1e-6

    def rule(self, g: Array, moments: Moments, t: Array, rate: Array) -> tuple[Array, Moments]:
        (v, u), rho = moments, self.rho
        v = rho * v + (1 - rho) * g**2  # (9.9)
        delta = g * np.sqrt((u + self.epsilon) / (v + self.epsilon))  # (9.10)
        u = rho * u + (1 - rho) * delta**2  # (9.11)
        return rate * delta, (v, u)

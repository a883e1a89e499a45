"""Adam and Adadelta, with clipping and weight averaging. Derivation: derivations/09-adam.md.

An update is one pass over the flat buffers, which also clears the gradient for the next step.
What changes from step to step arrives in arrays, so that a recorded step can be replayed.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from scratchnmt.backend import Array, blocks, fusable, independent_rows, zeros
from scratchnmt.layers import Weights

log = logging.getLogger("scratchnmt")


@fusable
def gradient_norm(grads: Array, norm: Array) -> None:
    """norm (1,) = the length of the whole gradient."""
    squares = sum(float(grads[block] @ grads[block]) for block in blocks(len(grads)))
    norm[0] = squares**0.5  # (9.1)


def clipping(norm: Array, limit: float) -> float:
    return min(1.0, limit / (float(norm[0]) + 1e-6))  # (9.2)


def move(w: Array, delta: Array, average: Array | None, shrink: float, blend: float) -> None:
    """Take the step -delta, and let the average follow."""
    np.subtract(shrink * w, delta, out=w)  # (9.7)
    if average is not None:
        average += blend * (w - average)  # (9.8)


@fusable
@independent_rows("w", "grads", "m", "v", "average")
def adam_update(
    w: Array, grads: Array, m: Array, v: Array, average: Array | None, norm: Array, settings: Array
) -> None:
    """Updates w, m, v and the average in place, and clears the gradient."""
    limit, shrink, blend, rate, beta1, beta2, epsilon, beta1_t, beta2_t = settings.tolist()
    if np.isfinite(norm[0]):
        g = clipping(norm, limit) * grads
        np.add(beta1 * m, (1 - beta1) * g, out=m)  # (9.3)
        np.add(beta2 * v, (1 - beta2) * g**2, out=v)  # (9.4)
        m_hat, v_hat = m / (1 - beta1_t), v / (1 - beta2_t)  # (9.5)
        delta = rate * m_hat / (np.sqrt(v_hat) + epsilon)  # (9.6)
        move(w, delta, average, shrink, blend)
    grads[...] = 0


@fusable
@independent_rows("w", "grads", "v", "u", "average")
def adadelta_update(
    w: Array, grads: Array, v: Array, u: Array, average: Array | None, norm: Array, settings: Array
) -> None:
    """Updates w, v, u and the average in place, and clears the gradient."""
    limit, shrink, blend, rate, rho, epsilon = settings.tolist()
    if np.isfinite(norm[0]):
        g = clipping(norm, limit) * grads
        v[...] = rho * v + (1 - rho) * g**2  # (9.9)
        delta = g * np.sqrt((u + epsilon) / (v + epsilon))  # (9.10)
        u[...] = rho * u + (1 - rho) * delta**2  # (9.11)
        move(w, rate * delta, average, shrink, blend)
    grads[...] = 0


@fusable
@independent_rows("x")
def flush_tiny(x: Array, threshold: float) -> None:
    """Zeroes the elements of x (N,) that are no larger than the threshold."""
    x *= np.abs(x) > threshold


class Optimizer(ABC):
    """Updates `weights` from their gradient. A gradient that is not finite changes nothing.

    With `averaging` above 0, `average` follows the weights, keeping that share of itself a step.
    """

    apply: Callable[..., None]  # this rule's fusable function

    def __init__(
        self, weights: Weights, clip_norm: float, weight_decay: float = 0.0, averaging: float = 0.0
    ) -> None:
        self.weights, self.clip_norm = weights, clip_norm
        self.weight_decay, self.averaging = weight_decay, averaging
        self.moments = zeros(2, len(weights.values), like=weights.values)
        self.average = weights.values.copy() if averaging else None
        self.norm = zeros(1, like=weights.values)

    @abstractmethod
    def constants(self, step: int, rate: float) -> list[float]:
        """The end of `settings`, which is this rule's own."""

    def settings(self, step: int, rate: float) -> Array:
        """The host array that `update` needs for its `step`-th call, counting from 1."""
        if step == 1 and not self.weights.device.to_host(self.weights.values).any():
            log.warning(
                "Every weight is zero, so every unit will learn the same thing, or nothing. "
                "Call `weights.initialise(seed)` before training."
            )
        shrink = 1 - rate * self.weight_decay
        blend = max(1 - self.averaging, 9 / (step + 8))  # a short run averages its last tenth or so
        return np.array([self.clip_norm or np.inf, shrink, blend, *self.constants(step, rate)])

    def update(self, settings: Array) -> None:
        w, grads = self.weights.values, self.weights.grads
        gradient_norm(grads, self.norm)
        self.apply(w, grads, self.moments[0], self.moments[1], self.average, self.norm, settings)
        self.weights.device.mirror(w)

    def flush(self) -> None:
        """Zero the moments of long unused weights before they decay into slow subnormal numbers."""
        flush_tiny(self.moments.ravel(), 1e-28)


class Adam(Optimizer):
    beta1, beta2, epsilon = 0.9, 0.999, 1e-8
    apply = staticmethod(adam_update)

    def constants(self, step: int, rate: float) -> list[float]:
        return [rate, self.beta1, self.beta2, self.epsilon, self.beta1**step, self.beta2**step]


class Adadelta(Optimizer):
    rho, epsilon = 0.95, 1e-6
    apply = staticmethod(adadelta_update)

    def constants(self, step: int, rate: float) -> list[float]:
        return [rate, self.rho, self.epsilon]


OPTIMIZERS: dict[str, type[Optimizer]] = {"adam": Adam, "adadelta": Adadelta}

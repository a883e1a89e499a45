"""The gated recurrent unit. Derivation: derivations/12-gru.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import Layer, Parameter


def sigmoid(x: Array) -> Array:
    return (1 + np.tanh(x / 2)) / 2  # equal to 1 / (1 + exp(-x)), and it cannot overflow


class Cache(NamedTuple):
    x: Array  # (T, B, I)
    lengths: Array  # (B,)
    gates: list[tuple[Array, ...]]  # gates[t] is r, z, n and q_n, each (B, H), for the input x[t]
    h: Array  # (T + 1, B, H): h[t] is the state before x[t], and h[t + 1] the state after it


class GRU(Layer):
    def __init__(self, inputs: int, hidden: int) -> None:
        self.hidden = hidden
        self.weight_ih = Parameter(3 * hidden, inputs)  # the rows for r, then z, then n
        self.weight_hh = Parameter(3 * hidden, hidden)
        self.bias_ih = Parameter(3 * hidden)
        self.bias_hh = Parameter(3 * hidden)

    def forward(
        self, x: Array, lengths: Array, initial: Array | None = None
    ) -> tuple[tuple[Array, Array], Cache]:
        """x (T, B, I), lengths (B,) -> the outputs (T, B, H) and the final state (1, B, H).

        The initial state, (1, B, H) too, is zero unless one is given.
        """
        steps, batch, _ = x.shape
        h = np.zeros((steps + 1, batch, self.hidden), x.dtype)
        if initial is not None:
            h[0] = initial[0]
        gates: list[tuple[Array, ...]] = []
        for t in range(steps):
            p = x[t] @ self.weight_ih.value.T + self.bias_ih.value  # (12.1)
            q = h[t] @ self.weight_hh.value.T + self.bias_hh.value  # (12.2)
            (p_r, p_z, p_n), (q_r, q_z, q_n) = np.split(p, 3, axis=1), np.split(q, 3, axis=1)
            r, z = sigmoid(p_r + q_r), sigmoid(p_z + q_z)  # (12.3)
            n = np.tanh(p_n + r * q_n)  # (12.4)
            h[t + 1] = (1 - z) * n + z * h[t]  # (12.5)
            gates.append((r, z, n, q_n))
        final = h[None, lengths, np.arange(batch)]  # (4.17)
        return (h[1:], final), Cache(x, lengths, gates, h)

    def backward(self, dy: tuple[Array, Array], cache: Cache) -> tuple[Array, Array]:
        """Add into each parameter's `grad`. Return dx and the gradient of the initial state.

        `dy` is a pair: the gradient of the outputs, and that of the final state.

        weight_ih: (4.18) and (12.6) to (12.11), then (12.12)
        weight_hh: (4.18) and (12.6) to (12.11), then (12.13)
        bias_ih: (4.18) and (12.6) to (12.11), then (12.12)
        bias_hh: (4.18) and (12.6) to (12.11), then (12.13)
        x: (4.18) and (12.6) to (12.11), then (12.12)
        initial: (4.18) and (12.6) to (12.11)
        """
        raise NotImplementedError

"""The long short-term memory layer. Derivation: derivations/04-lstm.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import Layer, Parameter


def sigmoid(x: Array) -> Array:
    return (1 + np.tanh(x / 2)) / 2  # equal to 1 / (1 + exp(-x)), and it cannot overflow


class Cache(NamedTuple):
    x: Array  # (T, B, I)
    lengths: Array  # (B,)
    gates: list[tuple[Array, ...]]  # gates[t] is i, f, g and o, each (B, H), for the input x[t]
    h: Array  # (T + 1, B, H): h[t] is the state before x[t], and h[t + 1] the state after it
    c: Array  # (T + 1, B, H)


class LSTM(Layer):
    def __init__(self, inputs: int, hidden: int) -> None:
        self.hidden = hidden
        self.weight_ih = Parameter(4 * hidden, inputs)  # the rows for i, then f, then g, then o
        self.weight_hh = Parameter(4 * hidden, hidden)
        self.bias_ih = Parameter(4 * hidden, mean=np.repeat([0, 1, 0, 0], hidden))
        self.bias_hh = Parameter(4 * hidden)

    def forward(
        self, x: Array, lengths: Array, initial: Array | None = None
    ) -> tuple[tuple[Array, Array], Cache]:
        """x (T, B, I), lengths (B,) -> the outputs (T, B, H) and the final state (2, B, H).

        A state is h stacked on c. The initial state is zero unless one is given.
        """
        steps, batch, _ = x.shape
        h, c = np.zeros((2, steps + 1, batch, self.hidden), x.dtype)
        if initial is not None:
            h[0], c[0] = initial
        gates: list[tuple[Array, ...]] = []
        for t in range(steps):
            a = x[t] @ self.weight_ih.value.T + self.bias_ih.value  # (4.1)
            a += h[t] @ self.weight_hh.value.T + self.bias_hh.value
            a_i, a_f, a_g, a_o = np.split(a, 4, axis=1)
            i, f, o = sigmoid(a_i), sigmoid(a_f), sigmoid(a_o)  # (4.2)
            g = np.tanh(a_g)  # (4.3)
            c[t + 1] = f * c[t] + i * g  # (4.4)
            h[t + 1] = o * np.tanh(c[t + 1])  # (4.5)
            gates.append((i, f, g, o))
        last = lengths, np.arange(batch)
        final = np.stack([h[last], c[last]])  # (4.17)
        return (h[1:], final), Cache(x, lengths, gates, h, c)

    def backward(self, dy: tuple[Array, Array], cache: Cache) -> tuple[Array, Array]:
        """Add into each parameter's `grad`. Return dx and the gradient of the initial state.

        `dy` is a pair: the gradient of the outputs, and that of the final state.

        weight_ih: (4.18) and (4.6) to (4.12), then (4.14)
        weight_hh: (4.18) and (4.6) to (4.12), then (4.15)
        bias_ih: (4.18) and (4.6) to (4.12), then (4.16)
        bias_hh: (4.18) and (4.6) to (4.12), then (4.16)
        x: (4.18) and (4.6) to (4.12), then (4.13)
        initial: (4.18) and (4.6) to (4.12)
        """
        raise NotImplementedError

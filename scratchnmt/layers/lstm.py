"""The long short-term memory cell. Derivation: derivations/04-lstm.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array, empty, fusable, independent_rows
from scratchnmt.layers.recurrent import Recurrent, State, chunks, sigmoid


@fusable
@independent_rows("a", "c_prev", "gates", "c", "tanh_c", "h")
def lstm_cell_forward(
    a: Array, c_prev: Array, gates: Array, c: Array, tanh_c: Array, h: Array
) -> None:
    """From a (B, 4H), fills gates (B, 4H) with i, f, g and o, and fills c, tanh_c and h (B, H)."""
    a_i, a_f, a_g, a_o = chunks(a, 4)
    i, f, o = sigmoid(a_i), sigmoid(a_f), sigmoid(a_o)  # (4.2)
    g = np.tanh(a_g)  # (4.3)
    c[...] = f * c_prev + i * g  # (4.4)
    tanh_c[...] = np.tanh(c)
    h[...] = o * tanh_c  # (4.5)
    np.concatenate([i, f, g, o], axis=1, out=gates)


@fusable
@independent_rows("gates", "dh", "dc", "c_prev", "tanh_c", "da", "add_to_dc_prev")
def lstm_cell_backward(
    dh: Array,
    dc: Array,
    gates: Array,
    c_prev: Array,
    tanh_c: Array,
    da: Array,
    add_to_dc_prev: Array,
) -> None:
    """Fills da (B, 4H), the gradient of the gates before their activations."""
    i, f, g, o = (gate.copy() for gate in chunks(gates, 4))  # contiguous, hence faster
    di, df, dg, do = chunks(da, 4)
    do[...] = dh * tanh_c * o * (1 - o)  # (4.6)
    dc = dc + dh * o * (1 - tanh_c**2)  # (4.7) c reaches the loss through h and through the next c
    di[...] = dc * g * i * (1 - i)  # (4.8)
    df[...] = dc * c_prev * f * (1 - f)  # (4.9)
    dg[...] = dc * i * (1 - g**2)  # (4.10)
    add_to_dc_prev += dc * f  # (4.11)


class LSTMCache(NamedTuple):
    gates: Array  # (B, 4H) i, f, g and o
    c_prev: Array  # (B, H)
    tanh_c: Array  # (B, H)


class LSTM(Recurrent):
    """The state is (h, c). The gates are stacked as input, forget, candidate, output."""

    GATES, STATES = 4, 2

    def __init__(self, inputs: int, hidden: int, fed: int = 0) -> None:
        super().__init__(inputs, hidden, fed)
        self.bias_ih.mean = np.repeat([0, 1, 0, 0], hidden)  # start out remembering

    def cell(self, a: Array, previous: State, out: State) -> LSTMCache:
        (_, c_prev), (h, c) = previous, out
        gates, tanh_c = empty(*a.shape, like=a), empty(*c.shape, like=c)
        lstm_cell_forward(a, c_prev, gates=gates, c=c, tanh_c=tanh_c, h=h)
        return LSTMCache(gates, c_prev, tanh_c)

    def cell_backward(
        self, dstate: State, cache: LSTMCache, da: Array, add_to_dprevious: State
    ) -> None:
        (dh, dc), (_, dc_prev) = dstate, add_to_dprevious
        lstm_cell_backward(dh, dc, *cache, da=da, add_to_dc_prev=dc_prev)  # (4.6) to (4.11)

"""The long short-term memory cell. Derivation: derivations/04-lstm.md.

This file has what happens within one step. recurrent.py has the products and the time loop.
"""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers.recurrent import Recurrent, State, sigmoid


class LSTMCache(NamedTuple):
    """Each is (B, H)."""

    i: Array
    f: Array
    g: Array
    o: Array
    c_prev: Array
    tanh_c: Array


class LSTM(Recurrent):
    """The state is (h, c). The gates are stacked as input, forget, candidate, output."""

    GATES, STATES = 4, 2

    def __init__(self, inputs: int, hidden: int, fed: int = 0) -> None:
        super().__init__(inputs, hidden, fed)
        self.bias_ih.mean = np.repeat([0, 1, 0, 0], hidden)  # start out remembering

    def cell(self, a: Array, previous: State) -> tuple[State, LSTMCache]:
        _, c_prev = previous
        a_i, a_f, a_g, a_o = np.split(a, 4, axis=1)
        i, f, o = sigmoid(a_i), sigmoid(a_f), sigmoid(a_o)  # (4.2)
        g = np.tanh(a_g)  # (4.3)
        c = f * c_prev + i * g  # (4.4)
        tanh_c = np.tanh(c)
        h = o * tanh_c  # (4.5)
        return (h, c), LSTMCache(i, f, g, o, c_prev, tanh_c)

    def cell_backward(self, dstate: State, cache: LSTMCache) -> tuple[Array, State]:
        (dh, dc_next), (i, f, g, o, c_prev, tanh_c) = dstate, cache
        da_o = dh * tanh_c * o * (1 - o)  # (4.6)
        dc = dc_next + dh * o * (1 - tanh_c**2)  # (4.7) c is read by the next c, and by h
        da_i = dc * g * i * (1 - i)  # (4.8)
        da_f = dc * c_prev * f * (1 - f)  # (4.9)
        da_g = dc * i * (1 - g**2)  # (4.10)
        dc_prev = dc * f  # (4.11) the step before adds it, in its own (4.7)
        da = np.concatenate([da_i, da_f, da_g, da_o], axis=1)
        return da, (0, dc_prev)  # the previous h is read through a alone

"""An LSTM whose gates also look at the cell, through peepholes (Gers and Schmidhuber, 2000)."""

import numpy as np

from scratchnmt import layers, models
from scratchnmt.layers.recurrent import sigmoid


class PeepholeLSTM(layers.LSTM):
    def __init__(self, inputs, hidden, fed=0):
        super().__init__(inputs, hidden, fed)
        self.peep_i, self.peep_f, self.peep_o = (layers.Parameter(hidden) for _ in range(3))

    def cell(self, a, previous):
        _, c_prev = previous
        a_i, a_f, a_g, a_o = np.split(a, 4, axis=1)
        i = sigmoid(a_i + self.peep_i.value * c_prev)
        f = sigmoid(a_f + self.peep_f.value * c_prev)
        g = np.tanh(a_g)
        c = f * c_prev + i * g
        o = sigmoid(a_o + self.peep_o.value * c)  # the output gate sees the new cell
        tanh_c = np.tanh(c)
        return (o * tanh_c, c), (i, f, g, o, c_prev, c, tanh_c)

    def cell_backward(self, dstate, cache):
        (dh, dc_next), (i, f, g, o, c_prev, c, tanh_c) = dstate, cache
        da_o = dh * tanh_c * o * (1 - o)
        dc = dc_next + dh * o * (1 - tanh_c**2) + da_o * self.peep_o.value  # c has three readers
        da_i = dc * g * i * (1 - i)
        da_f = dc * c_prev * f * (1 - f)
        da_g = dc * i * (1 - g**2)
        dc_prev = dc * f + da_i * self.peep_i.value + da_f * self.peep_f.value
        self.peep_i.grad += (da_i * c_prev).sum(axis=0)
        self.peep_f.grad += (da_f * c_prev).sum(axis=0)
        self.peep_o.grad += (da_o * c).sum(axis=0)
        return np.concatenate([da_i, da_f, da_g, da_o], axis=1), (0, dc_prev)


class Peephole(models.Luong):
    def choose_cell(self):
        return PeepholeLSTM

"""Elman's cell, h = tanh(a), with one state. `Recurrent` makes a = W x + U h_prev + b."""

import numpy as np

from scratchnmt import layers, models


class ElmanCell(layers.Recurrent):
    GATES, STATES = 1, 1

    def cell(self, a, previous):
        h = np.tanh(a)
        return (h,), h  # the new state, and all that the backward pass needs

    def cell_backward(self, dstate, h):
        return dstate[0] * (1 - h**2), (0,)  # the previous h is read through a alone


class Elman(models.Luong):
    def choose_cell(self):
        return ElmanCell

"""Reading a sentence in both directions. Derivation: derivations/04-lstm.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers.base import Layer
from scratchnmt.layers.recurrent import Recurrent, RecurrentCache


def flipped(x: Array, lengths: Array) -> Array:
    """Each sentence of x (T, B, H) reversed within its own length. The padding stays at the end."""
    t, b = np.arange(len(x), like=x)[:, None], np.arange(len(lengths), like=x)
    return x[np.where(t < lengths, lengths - 1 - t, t), b]  # (4.19)


class BidirectionalCache(NamedTuple):
    rightward: RecurrentCache
    leftward: RecurrentCache
    lengths: Array  # (B,)


class Bidirectional(Layer):
    """Two recurrent layers, one reading left to right and one right to left, side by side."""

    def __init__(self, cell: type[Recurrent], inputs: int, hidden: int) -> None:
        self.rightward = cell(inputs, hidden)
        self.leftward = cell(inputs, hidden)

    def forward(self, x: Array, lengths: Array) -> tuple[tuple[Array, Array], BidirectionalCache]:
        """x (T, B, I) -> outputs (T, B, 2H), final states (P, B, 2H); rightward comes first."""
        (right, right_final), right_cache = self.rightward.forward(x, lengths)
        (left, left_final), left_cache = self.leftward.forward(flipped(x, lengths), lengths)
        outputs = np.concatenate([right, flipped(left, lengths)], axis=2)  # (4.20)
        final = np.concatenate([right_final, left_final], axis=2)  # all of (2) that is ever read
        return (outputs, final), BidirectionalCache(right_cache, left_cache, lengths)

    def backward(self, dy: tuple[Array, Array], cache: BidirectionalCache) -> Array:
        (doutputs, dfinal), lengths = dy, cache.lengths
        dright, dleft = np.split(doutputs, 2, axis=2)
        dright_final, dleft_final = np.split(dfinal, 2, axis=2)
        dx_right, _ = self.rightward.backward((dright, dright_final), cache.rightward)
        dx_left, _ = self.leftward.backward((flipped(dleft, lengths), dleft_final), cache.leftward)
        return dx_right + flipped(dx_left, lengths)  # (4.21) reversing undoes itself

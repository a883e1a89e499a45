"""Reading a sentence in both directions. Derivation: derivations/04-lstm.md."""

from typing import Any

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import Layer


def flipped(x: Array, lengths: Array) -> Array:
    """x (T, B, H) with each sentence reversed within its own length, as in (4.19)."""
    y = x.copy()
    for row, length in enumerate(lengths):
        y[:length, row] = x[:length, row][::-1]
    return y


class Bidirectional(Layer):
    """Each direction is a finished LSTM or GRU, with these two methods:

    (outputs, final), cache = layer.forward(x, lengths)
    dx, dinitial = layer.backward((doutputs, dfinal), cache)
    """

    def __init__(self, cell: Any, inputs: int, hidden: int) -> None:
        self.rightward = cell(inputs, hidden)
        self.leftward = cell(inputs, hidden)

    def forward(self, x: Array, lengths: Array) -> tuple[tuple[Array, Array], Any]:
        """x (T, B, I), lengths (B,) -> the outputs (T, B, 2H) and the final state (P, B, 2H)."""
        (right, right_final), right_cache = self.rightward.forward(x, lengths)
        backwards = flipped(x, lengths)  # (4.19)
        (left, left_final), left_cache = self.leftward.forward(backwards, lengths)
        outputs = np.concatenate([right, flipped(left, lengths)], axis=-1)  # (4.20)
        final = np.concatenate([right_final, left_final], axis=-1)
        return (outputs, final), (right_cache, left_cache, lengths)

    def backward(self, dy: tuple[Array, Array], cache: Any) -> Array:
        """Run each direction's backward pass, and return dx.

        `dy` is a pair: the gradient of the outputs, and that of the final state.

        rightward: (4.19) to (4.21)
        leftward: (4.19) to (4.21)
        x: (4.19) to (4.21)
        """
        raise NotImplementedError

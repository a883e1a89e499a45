"""Reading a sentence in both directions. Derivation: derivations/04-lstm.md."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array, empty, fusable
from scratchnmt.layers.base import Layer, as_reals
from scratchnmt.layers.paired import PairCache, backward_pair, forward_pair
from scratchnmt.layers.recurrent import Recurrent, chunks


@fusable
def reverse_sentences(x: Array, lengths: Array, out: Array) -> None:
    """Reverses each sentence of x (T, B, H) within its own length. The padding stays at the end."""
    t = np.arange(len(x))[:, None]
    out[...] = x[np.where(t < lengths, lengths - 1 - t, t), np.arange(len(lengths))]  # (4.19)


def flipped(x: Array, lengths: Array) -> Array:
    out = empty(*x.shape, like=x)
    reverse_sentences(x, lengths, out=out)
    return out


class BidirectionalCache(NamedTuple):
    pair: PairCache
    lengths: Array  # (B,)


class Bidirectional(Layer):
    """Two recurrent layers, one reading left to right and one right to left, side by side."""

    def __init__(self, cell: type[Recurrent], inputs: int, hidden: int) -> None:
        self.rightward = cell(inputs, hidden)
        self.leftward = cell(inputs, hidden)

    def forward(self, x: Array, lengths: Array) -> tuple[tuple[Array, Array], BidirectionalCache]:
        """x (T, B, I) -> outputs (T, B, 2H), final states (P, B, 2H); rightward comes first."""
        x = as_reals(x)
        layers, inputs = (self.rightward, self.leftward), (x, flipped(x, lengths))
        ((right, right_final), (left, left_final)), cache = forward_pair(layers, inputs, lengths)
        outputs = np.concatenate([right, flipped(left, lengths)], axis=-1)  # (4.20)
        final = np.concatenate([right_final, left_final], axis=-1)
        return (outputs, final), BidirectionalCache(cache, lengths)

    def backward(self, dy: tuple[Array, Array], cache: BidirectionalCache) -> Array:
        (dright, dleft), (dright_final, dleft_final) = (chunks(d, 2) for d in dy)
        dresults = (dright, dright_final), (flipped(dleft, cache.lengths), dleft_final)
        dx_right, dx_left = backward_pair((self.rightward, self.leftward), dresults, cache.pair)
        dx: Array = dx_right + flipped(dx_left, cache.lengths)  # (4.21) reversing undoes itself
        return dx

"""The embedding table. Derivation: derivations/02-embedding.md."""

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers.base import Layer, Parameter


class Embedding(Layer):
    """Looks up one row for each id, and multiplies it by `scale`."""

    def __init__(self, vocabulary: int, size: int, scale: float = 1.0) -> None:
        self.weight = Parameter(vocabulary, size)
        self.scale = scale

    def forward(self, ids: Array) -> tuple[Array, Array]:
        """Ids (...) to vectors (..., E). The cache is the ids."""
        return self.weight.value[ids] * self.scale, ids  # (2.1)

    def backward(self, dy: Array, ids: Array) -> None:
        """Ids are not continuous, so only the table has a gradient."""
        # `grad[ids] += ...` would count a repeated id only once.
        np.add.at(self.weight.grad, ids, dy * self.scale)  # (2.2)

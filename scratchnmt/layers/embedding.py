"""The embedding table. Derivation: derivations/02-embedding.md."""

import numpy as np

from scratchnmt.backend import Array, empty, fusable, rows
from scratchnmt.layers.base import Layer, Parameter


@fusable
def embedding_forward(table: Array, ids: Array, scale: float, out: Array) -> None:
    """table (V, E), ids (N,) -> out (N, E)."""
    np.multiply(table[ids], scale, out=out)  # (2.1)


@fusable
def embedding_backward(dy: Array, ids: Array, scale: float, add_to_dtable: Array) -> None:
    """Adds dy (N, E) into the rows of the table's gradient (V, E) that were looked up."""
    # `dtable[ids] += dy` would count a repeated id only once.
    for token, gradient in zip(ids.tolist(), dy * scale, strict=True):
        add_to_dtable[token] += gradient  # (2.2)


class Embedding(Layer):
    """Looks up one row for each id, and multiplies it by `scale`."""

    def __init__(self, vocabulary: int, size: int, scale: float = 1.0) -> None:
        self.weight = Parameter(vocabulary, size)
        self.scale = scale

    def forward(self, ids: Array) -> tuple[Array, Array]:
        """int32 ids (...) to vectors (..., E). The cache is the ids."""
        table = self.weight.value
        y = empty(*ids.shape, table.shape[1], like=table)
        embedding_forward(table, ids.ravel(), self.scale, out=rows(y))
        return y, ids

    def backward(self, dy: Array, ids: Array) -> None:
        """Ids are not continuous, so only the table has a gradient, (2.2)."""
        embedding_backward(rows(dy), ids.ravel(), self.scale, add_to_dtable=self.weight.grad)

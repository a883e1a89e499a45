"""The embedding table. Derivation: derivations/02-embedding.md."""

from scratchnmt.backend import Array
from scratchnmt.layers import Layer, Parameter


class Embedding(Layer):
    def __init__(self, vocabulary: int, size: int, scale: float = 1.0) -> None:
        self.weight = Parameter(vocabulary, size)
        self.scale = scale

    def forward(self, ids: Array) -> tuple[Array, Array]:
        """ids (T, B) -> y (T, B, size)."""
        return self.scale * self.weight.value[ids], ids  # (2.1)

    def backward(self, dy: Array, ids: Array) -> None:
        """Add into the table's `grad`. Ids have no gradient, so return nothing.

        weight: (2.2)
        """
        raise NotImplementedError

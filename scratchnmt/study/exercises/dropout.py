"""Dropout. Derivation: derivations/06-dropout.md."""

from scratchnmt.backend import Array, random_bits
from scratchnmt.layers import Layer


class Dropout(Layer):
    def __init__(self, rate: float, site: int = 0, whole_vectors: bool = False) -> None:
        self.rate = rate
        self.site = site
        self.whole_vectors = whole_vectors

    def draws(self, x: Array, key: Array) -> Array:
        """The note's u: a number between 0 and 1 for each unit, or for each whole vector."""
        shape = (*x.shape[:2], 1) if self.whole_vectors else x.shape
        return random_bits(key, self.site, shape) / 2**32

    def forward(self, x: Array, key: Array | None) -> tuple[Array, Array | None]:
        """x (T, B, H) -> y (T, B, H). With no key, as at test time, nothing is dropped."""
        if key is None:
            return x, None
        mask = (self.draws(x, key) >= self.rate).astype(x.dtype) / (1 - self.rate)  # (6.1)
        return x * mask, mask  # (6.2)

    def backward(self, dy: Array, mask: Array | None) -> Array:
        """Return dx.

        x: (6.3)
        """
        raise NotImplementedError

"""The extra layers of a deeper decoder, which lie below the one that attends."""

from scratchnmt.backend import Array
from scratchnmt.layers import Layer, Recurrent
from scratchnmt.layers.recurrent import RecurrentCache


class LowerLayers(Layer):
    """Recurrent layers that read the target's embeddings, each through the one below.

    Nothing is fed back to them, so each runs through the whole sentence before the next begins.
    With none, y passes through unchanged.
    """

    def __init__(self, cell: type[Recurrent], count: int, inputs: int, hidden: int) -> None:
        self.layers = [cell(hidden if depth else inputs, hidden) for depth in range(count)]
        self.states = count * cell.STATES
        self.outputs = hidden if count else inputs

    def forward(
        self, y: Array, initial: Array
    ) -> tuple[tuple[Array, list[Array]], list[RecurrentCache]]:
        """y (T, B, e), every layer's states (count P, B, h) -> outputs, and the last states."""
        caches, last = [], list[Array]()
        for layer in self.layers:
            (y, final), cache = layer.forward(y, None, initial[len(last) :][: layer.STATES])
            caches.append(cache)
            last += list(final)
        return (y, last), caches

    def backward(self, dy: Array, caches: list[RecurrentCache]) -> Array:
        """The gradient of y. In training the states start at zero, and need no gradient."""
        for layer, cache in zip(reversed(self.layers), reversed(caches)):
            dy, _ = layer.backward((dy, None), cache)  # (4.6) to (4.16)
        return dy

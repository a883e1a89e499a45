"""The extra layers of a deeper decoder, which lie below the one that attends."""

from scratchnmt.backend import Array
from scratchnmt.layers import Layer, Recurrent
from scratchnmt.layers.recurrent import Trace


class LowerLayers(Layer):
    """Recurrent layers that read the target's embeddings, each through the one below.

    Nothing is fed back to them, so each runs through the whole sentence before the next begins.
    With none, y passes through unchanged.
    """

    def __init__(self, cell: type[Recurrent], count: int, inputs: int, hidden: int) -> None:
        self.layers = [cell(hidden if depth else inputs, hidden) for depth in range(count)]
        self.states = count * cell.STATES
        self.outputs = hidden if count else inputs

    def forward(self, y: Array, initial: Array) -> tuple[tuple[Array, list[Array]], list[Trace]]:
        """y (T, B, e), every layer's states (count P, B, h) -> outputs, and the last states."""
        traces: list[Trace] = []
        last: list[Array] = []
        for depth, layer in enumerate(self.layers):
            trace = layer.begin(y, initial[depth * layer.STATES :])
            for t in range(len(y)):
                layer.step(t, trace)
            y = trace.values.h[1:]
            traces.append(trace)
            last += trace.values.state(-1)
        return (y, last), traces

    def backward(self, dy: Array, traces: list[Trace]) -> Array:
        """The gradient of y. In training the states start at zero, and need no gradient."""
        for layer, trace in zip(reversed(self.layers), reversed(traces)):
            d = layer.begin_backward(trace)
            d.h[1:] = dy
            for t in reversed(range(len(dy))):
                layer.step_backward(t, trace, into=d)  # (4.6) to (4.12)
            dy = layer.end_backward(trace, d)  # (4.13) to (4.16)
        return dy

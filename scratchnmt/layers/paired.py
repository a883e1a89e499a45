"""Two recurrent layers in one time loop. Derivation: derivations/04-lstm.md.

This file adds no mathematics. The two functions give what calling each layer's own `forward` and
`backward` gives, in half as many operations: the first layer takes the even rows of one batch and
the second takes the odd rows, so that a step is one product and one call of the cell.
"""

from collections.abc import Sequence
from typing import NamedTuple

from scratchnmt.backend import Array, join_weights, once
from scratchnmt.layers.recurrent import Recurrent, RecurrentCache, Sequences, Trace

Results = tuple[Array, Array]
"""A layer's outputs and final states, or their gradients."""


class PairCache(NamedTuple):
    each: list[RecurrentCache]
    both: Trace | None  # None if the layers ran apart


def rows_of(which: int, both: Sequences) -> Sequences:
    """The views that belong to the layer 0 or 1."""
    a, looped, *states = (array[:, which::2] for array in (both.a, both.looped, *both.states))
    return Sequences(a, looped, states)


def forward_pair(
    layers: Sequence[Recurrent], inputs: Sequence[Array], lengths: Array
) -> tuple[list[Results], PairCache]:
    first, second = layers
    # A cell of your own may have more parameters, or its own loop.
    if type(first) is not type(second) or not first.is_built_in():
        results, caches = zip(*(layer.forward(x, lengths) for layer, x in zip(layers, inputs)))
        return list(results), PairCache(list(caches), None)

    steps, batch, _ = inputs[0].shape
    values = first.allocate(steps, 2 * batch, inputs[0], None)
    for states in values.states:
        states[0] = 0
    weights = first.weight_hh.value[None], second.weight_hh.value[None]
    weight = once((first, second), lambda: join_weights(*weights, axis=0))
    both = Trace(inputs[0], values, weight, cells=[])
    traces = [Trace(x, rows_of(k, values), both.weight[k], []) for k, x in enumerate(inputs)]
    for layer, trace in zip(layers, traces):
        layer.project(trace.x, a=trace.values.a)
    for t in range(steps):
        first.step(t, both)  # (4.1) to (4.5), for both layers
    cache = PairCache([RecurrentCache(trace, lengths) for trace in traces], both)
    return [layer.results(trace.values, lengths) for layer, trace in zip(layers, traces)], cache


def backward_pair(
    layers: Sequence[Recurrent], dresults: Sequence[Results], cache: PairCache
) -> list[Array]:
    """The gradient of each layer's input, by (4.6) to (4.18)."""
    if cache.both is None:
        return [layer.backward(dy, own)[0] for layer, dy, own in zip(layers, dresults, cache.each)]

    first = layers[0]
    d = first.begin_backward(cache.both)
    for k, layer in enumerate(layers):
        layer.results_backward(dresults[k], cache.each[k].lengths, into=rows_of(k, d))
    for t in reversed(range(len(d.a))):
        first.step_backward(t, cache.both, into=d)  # (4.6) to (4.12), for both layers
    return [
        layer.end_backward(cache.each[k].trace, rows_of(k, d)) for k, layer in enumerate(layers)
    ]

"""The values of a forward pass over one pair, under the names that the page's entries use."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers.bidirectional import BidirectionalCache
from scratchnmt.layers.gru import GRUCache
from scratchnmt.layers.hooks import Shown, watching
from scratchnmt.layers.lstm import LSTMCache
from scratchnmt.layers.recurrent import Trace, chunks
from scratchnmt.models import EncoderDecoder, Loss
from scratchnmt.models.base import ModelCache, records
from scratchnmt.models.loss import PassCache
from scratchnmt.text.batches import Batch

STAND_INS = {
    "convolved": "conv.weight",
    "levelled": "conv_norm.gain",
    "bridged": "output.bridge.weight",
    "normalised": "output.norm.gain",
}
"""Values that merely repeat another one unless the model has this parameter."""


@dataclass
class Values:
    """Arrays by name, sorted by what their axes mean. The batch, of one pair, has no axis."""

    once: dict[str, Array] = field(default_factory=dict)  # any shape
    pieces: dict[str, Array] = field(default_factory=dict)  # (S, units)
    steps: dict[str, Array] = field(default_factory=dict)  # (T, units), or (T,)
    source: dict[str, Array] = field(default_factory=dict)  # (T, S)
    vocabulary: dict[str, Array] = field(default_factory=dict)  # (T, V)
    heads: dict[str, Array] = field(default_factory=dict)  # (heads, T, S), by the layer's name

    def kinds(self) -> dict[str, str]:
        """The field that holds each name."""
        return {name: kind for kind, arrays in vars(self).items() for name in arrays}

    def add(self, seen: Iterable[Shown]) -> None:
        """Take in what a model has shown."""
        parts: dict[tuple[str, str], list[Array]] = {}
        for kind, name, value in seen:
            parts.setdefault((kind, name), []).append(value[0] if kind == "once" else value[:, 0])
        for (kind, name), arrays in parts.items():
            getattr(self, kind)[name] = np.concatenate(arrays)


def only(**arrays: Array) -> dict[str, Array]:
    """Each array (time, 1, ...) without its batch axis."""
    return {name: array[:, 0] for name, array in arrays.items()}


def forward_values(model: EncoderDecoder, batch: Batch) -> tuple[Values, PassCache]:
    """Run the model along the pair as `score` does. Returns its values and the loss's cache."""
    values, parameters = Values(), model.parameters()
    absent = {name for name, parameter in STAND_INS.items() if parameter not in parameters}
    with watching() as seen:
        losses, cache = Loss(model).forward(batch, None)
    values.add(shown for shown in seen if shown.name not in absent)
    values.steps |= only(loss=losses)
    p = cache.cross_entropy.probabilities.copy()  # the backward pass overwrites them
    values.vocabulary |= only(p=p)
    if (alpha := model.attention_weights(cache.model.decoder)) is not None:
        values.source |= only(alpha=alpha)
    read_recurrent_layers(values, cache.model)
    return values, cache


def read_recurrent_layers(values: Values, cache: ModelCache) -> None:
    """States and gates, which are in the caches of the layers themselves."""
    encoder = next(records(cache.encoder, BidirectionalCache), None)
    if encoder and len(traces := list(records(encoder.pair.each, Trace))) == 2:
        right, left = (trace.values.states for trace in traces)
        if len(right) > 1:
            values.pieces |= only(c_enc=np.concatenate([right[1][1:], left[1][:0:-1]], axis=-1))

    if not (traces := list(records(cache.decoder, Trace))):
        return
    (h, *c), cells = traces[-1].values.states, traces[-1].cells
    values.steps |= only(h_dec=h[1:], s=h[1:], s_before=h[:-1])
    values.once |= {"h_first": h[0, 0], "s_first": h[0, 0]}
    if c:
        values.steps |= only(c_dec=c[0][1:])
        values.once["c_first"] = c[0][0, 0]
    gate_names: dict[Any, list[str]] = {LSTMCache: ["i", "f", "g", "gate_o"], GRUCache: [*"rzn"]}
    if names := gate_names.get(type(cells[0])):
        gates = np.concatenate([cell.gates for cell in cells])
        values.steps |= dict(zip(names, chunks(gates, len(names))))

"""The values of a forward pass over one pair, under the names that the page's entries use."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.layers import CrossEntropy
from scratchnmt.layers.hooks import Shown
from scratchnmt.models import EncoderDecoder, Loss
from scratchnmt.models.loss import PassCache
from scratchnmt.study.explain.calls import collecting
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
    with collecting(model) as seen:
        _, cache = Loss(model).forward(batch, None)
    values.add(shown for shown in seen if shown.name not in absent)
    values.steps |= only(loss=CrossEntropy().forward(cache.logits, batch.target[1:])[0])
    values.vocabulary |= only(p=cache.cross_entropy.probabilities)
    if (alpha := model.attention_weights(cache.model.decoder)) is not None:
        values.source |= only(alpha=alpha)
    return values, cache

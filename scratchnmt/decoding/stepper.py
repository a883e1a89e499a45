"""The models' half of a search: run the decoders one step, and keep their states in order."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from scratchnmt.backend import Array, current, only_rows
from scratchnmt.decoding.choices import log_softmax
from scratchnmt.layers import Layer
from scratchnmt.models import Context, EncoderDecoder
from scratchnmt.text.batches import Ids, pad_sources


def each_array(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Nested tuples, lists and dicts like `tree`, with `function` applied to each array in them."""
    if isinstance(tree, dict):
        return {key: each_array(function, tree[key], *(o[key] for o in others)) for key in tree}
    if isinstance(tree, tuple | list):
        parts = [each_array(function, *parts) for parts in zip(tree, *others)]
        return getattr(tree, "_make", type(tree))(parts)
    return function(tree, *others) if hasattr(tree, "shape") else tree


def overwrite(old: Array, new: Array) -> None:
    if new is not old:
        old[...] = new


class Stepper:
    """The decoder states of K slots for each of A sentences, in one model or an ensemble.

    A sentence's slots share its memory. A model that has no `reorder` or `make_room` of its own
    gets those of `EncoderDecoder`.
    """

    def __init__(
        self, models: Sequence[EncoderDecoder], sources: Sequence[Ids], slots: int
    ) -> None:
        self.models, self.device, self.slots = models, current(), slots
        self.built_in = all(isinstance(model, Layer) and model.is_built_in() for model in models)
        self.recordable = self.built_in and self.device.graphs
        source, lengths = map(self.device.from_host, pad_sources(sources))
        contexts = [model.start(source, lengths) for model in models]
        self.memories, self.states = [c.memory for c in contexts], [c.state for c in contexts]
        self.states = self.reordered(self.ids(np.arange(len(sources)).repeat(slots)))

    def ids(self, values: Ids) -> Array:
        return self.device.from_host(np.array(values, np.int32).ravel())

    def ask(self, method: str, argument: Any) -> list[Any]:
        """The result of each model's method for its state."""
        return [
            getattr(type(model), method, getattr(EncoderDecoder, method))(model, state, argument)
            for model, state in zip(self.models, self.states)
        ]

    def reordered(self, rows: Array) -> list[Any]:
        return self.ask("reorder", rows)

    def make_room(self, steps: int) -> bool:
        """Get ready to have taken so many steps. Returns whether a recording has become useless."""
        before, self.states = self.states, self.ask("make_room", steps)
        return any(old is not new for old, new in zip(before, self.states))

    def logits(self, previous: Array, live: Array | None = None) -> Array:
        """Feed each slot its last piece (R,). Only the live rows of the logits (R, V) are set."""
        predictions = []
        with only_rows(live if self.built_in else None):
            for index, model in enumerate(self.models):
                context = Context(self.memories[index], self.states[index])
                outputs, self.states[index] = model.advance(previous, context)
                predictions.append(model.output.forward(outputs)[0])
        if len(predictions) == 1:
            return predictions[0]
        with np.errstate(all="ignore"):  # a row that is not live may hold anything
            for logits in predictions:
                log_softmax(logits)
            for other in predictions[1:]:
                np.logaddexp(predictions[0], other, out=predictions[0])
        return predictions[0] - math.log(len(predictions))  # (10.5) the mean probability

    def step(self, previous: Array, live: Array, choose: Callable[[Array], Array]) -> None:
        """One step, after which each slot has the state of the row that `choose(logits)` gives."""
        homes = list(self.states)
        try:
            self.states = self.reordered(choose(self.logits(previous, live)))
            if self.recordable:  # a replay reads the arrays that the recording read
                each_array(overwrite, homes, self.states)
        finally:  # after a recording that fails, the step is taken again without one
            self.states = homes if self.recordable else self.states

    def keep(self, sentences: Array) -> Array:
        """Drop all other sentences. Returns the rows that stay, on the device."""
        kept, rows = self.ids(sentences), sentences[:, None] * self.slots + np.arange(self.slots)
        self.memories = each_array(lambda array: array.take(kept, axis=0), self.memories)
        self.states = self.reordered(rows := self.ids(rows))
        return rows

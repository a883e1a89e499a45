"""The models' half of a search: run the decoders one step, and keep their states in order."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from scratchnmt.backend import Array, current
from scratchnmt.backend.trees import each_array, leaves, outline
from scratchnmt.decoding.choices import log_softmax
from scratchnmt.layers import Layer
from scratchnmt.layers.hooks import is_watched
from scratchnmt.models import Context, EncoderDecoder
from scratchnmt.text.batches import Ids, pad_sources

T = TypeVar("T")
Models = Sequence[EncoderDecoder]

FEW = 32
"""Sentences. So few take less time than tracing does, so they are padded to share programs."""


def start(models: Models, source: Array, lengths: Array) -> list[Context]:
    return [model.start(source, lengths) for model in models]


def predict(models: Models, memories: Any, states: Any, previous: Array) -> tuple[Array, list[Any]]:
    """Feed each slot its last piece (R,). Returns the logits (R, V) and the next states."""
    predictions, advanced = [], []
    for model, memory, state in zip(models, memories, states):
        outputs, state = model.advance(previous, Context(memory, state))
        predictions.append(model.output.forward(outputs)[0])
        advanced.append(state)
    if len(predictions) == 1:
        return predictions[0], advanced
    with np.errstate(invalid="ignore"):  # an empty slot's row may hold anything
        total = reduce(np.logaddexp, map(log_softmax, predictions))
    return total - math.log(len(predictions)), advanced  # (10.5) the mean probability


def predict_log_p(*arguments: Any) -> tuple[Array, list[Any]]:
    logits, states = predict(*arguments)
    return log_softmax(logits), states


def ask(method: str, models: Models, states: Any, argument: Any) -> list[Any]:
    """The result of each model's method for its state, or else of that of `EncoderDecoder`."""
    return [
        getattr(type(model), method, getattr(EncoderDecoder, method))(model, state, argument)
        for model, state in zip(models, states)
    ]


def reordered(models: Models, states: Any, rows: Array) -> list[Any]:
    return ask("reorder", models, states, rows)


def overwrite(old: Any, new: Any) -> None:
    """Put one state's values into the arrays of another."""
    if outline(old, strides=False) != outline(new, strides=False):
        raise ValueError("the decoder's state changes its shape, or a number that is no array")
    pairs = [(to, x.copy()) for to, x in zip(leaves(old), leaves(new)) if to is not x]
    for to, x in pairs:
        to[...] = x


class Stepper:
    """The decoder states of K slots for each of A sentences, in one model or an ensemble.

    A sentence's slots share its memory.
    """

    def __init__(self, models: Models, sources: Sequence[Ids], slots: int) -> None:
        self.models, self.device, self.slots = tuple(models), current(), slots
        is_few = self.device.kernels_in_use == "compiled" and len(sources) <= FEW
        multiple = 4 if is_few and self.is_traceable() else 1
        source, lengths = map(self.device.from_host, pad_sources(sources, multiple=multiple))
        contexts = self.run(start, self.models, source, lengths)
        self.memories, states = [c.memory for c in contexts], [c.state for c in contexts]
        self.states = reordered(models, states, self.ids(np.arange(len(sources)).repeat(slots)))

    def ids(self, values: Ids) -> Array:
        return self.device.from_host(np.array(values, np.int32).ravel())

    def is_traceable(self) -> bool:
        return not is_watched() and all(isinstance(model, Layer) for model in self.models)

    def bind(self, function: Callable[..., T], *args: Any) -> Callable[[], T] | None:
        """The device's program for a function, if it has one."""
        return self.device.bind(function, *args) if self.is_traceable() else None

    def run(self, function: Callable[..., T], *args: Any) -> T:
        program = self.bind(function, *args)
        return program() if program else function(*args)

    def make_room(self, steps: int) -> bool:
        """Get ready to have taken so many steps. Returns whether a state has new arrays."""
        before, self.states = self.states, ask("make_room", self.models, self.states, steps)
        return any(old is not new for old, new in zip(before, self.states))

    def advance(self, previous: Array) -> Array:
        """Feed each slot its last piece (R,). Returns the log-probabilities (R, V) of the next."""
        log_p, self.states = self.run(
            predict_log_p, self.models, self.memories, self.states, previous
        )
        return log_p

    def keep(self, sentences: Array) -> Array:
        """Drop all other sentences. Returns the rows that stay, on the device."""
        kept, rows = self.ids(sentences), sentences[:, None] * self.slots + np.arange(self.slots)
        self.memories = each_array(lambda array: array.take(kept, axis=0), self.memories)
        self.states = reordered(self.models, self.states, rows := self.ids(rows))
        return rows

"""Migrating the code that a model folder of format 1 or 2 keeps. CHANGELOG.md has the changes.

Its cells wrote into arrays that they were given. They are wrapped, when the folder is opened, so
that they return values as today's do.
"""

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np

from scratchnmt import layers
from scratchnmt.errors import UserError

ADVICE = (
    "This code was written for scratchnmt 0.2. Change it where it is, as CHANGELOG.md says under "
    '"Upgrading a model of your own", and its weights will load.'
)
NO_LONGER_CALLED: dict[type, str] = {
    layers.Linear: "apply",
    layers.ScaledAttention: "apply apply_backward",
    layers.SelfAttention: "split",
    layers.CrossAttention: "split",
    layers.Attention: "begin begin_backward end_backward",
    layers.Recurrent: "begin begin_backward end_backward inputs_backward results results_backward",
}


def descendants(kind: Any) -> Iterator[type]:
    """Parents come before their children."""
    for child in kind.__subclasses__():
        yield child
        yield from descendants(child)


class WritesInPlace:
    """Stands between an old cell and ours, for its calls of `super()`."""

    def cell(self, a: Any, previous: Any, out: Any) -> Any:
        state, cache = super().cell(a, previous)  # type: ignore[misc]
        for place, value in zip(out, state):
            place[...] = value
        return cache

    def cell_backward(self, dstate: Any, cache: Any, da: Any, add_to_dprevious: Any) -> None:
        da[...], dprevious = super().cell_backward(dstate, cache)  # type: ignore[misc]
        for place, value in zip(add_to_dprevious, dprevious):
            place += value


def wrap_cell(kind: Any) -> None:
    """Each method takes the old arguments too, for an old subclass of this class."""
    kind.__bases__ = tuple(
        type(base.__name__, (WritesInPlace, base), {})
        if base.__module__.startswith("scratchnmt.layers")
        else base
        for base in kind.__bases__
    )
    old_cell, old_backward = kind.cell, kind.cell_backward

    def cell(self: Any, a: Any, previous: Any, out: Any = None) -> Any:
        if out is not None:
            return old_cell(self, a, previous, out)
        state = [np.empty_like(x) for x in previous]
        return state, (old_cell(self, a, previous, state), a, previous)

    def cell_backward(self: Any, dstate: Any, cache: Any, *places: Any, **named: Any) -> Any:
        if places or named:
            return old_backward(self, dstate, cache, *places, **named)
        own, a, previous = cache
        da, dprevious = np.empty_like(a), [np.zeros_like(x) for x in previous]
        old_backward(self, [d + zero for d, zero in zip(dstate, dprevious)], own, da, dprevious)
        return da, dprevious

    kind.cell, kind.cell_backward = cell, cell_backward


def migrate(classes: list[type]) -> None:
    """Adapt the layers that an old folder's code has just defined."""
    for kind in classes:
        for base, names in NO_LONGER_CALLED.items():
            if issubclass(kind, base) and (dead := vars(kind).keys() & set(names.split())):
                raise UserError(f"{kind.__name__} overrides {min(dead)}, which nothing calls now.")
        methods = (vars(kind).get(name) for name in ("cell", "cell_backward"))
        counts = [len(inspect.signature(method).parameters) for method in methods if method]
        if issubclass(kind, layers.Recurrent) and max(counts, default=0) > 3:
            wrap_cell(kind)

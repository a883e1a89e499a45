"""Ways to look inside a model while it runs. They do nothing until someone is looking."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend.fixed import setting
from scratchnmt.layers.base import Layer


class Shown(NamedTuple):
    kind: str
    name: str
    value: Any


_seen: ContextVar[list[Shown] | None] = ContextVar("seen", default=None)


def show(kind: str, **values: Any) -> None:
    """Offer values to the page of `scratchnmt explain`, under the names that it knows them by.

    `kind` says what their axes are: "pieces" for (S, B, units), "steps" for (T, B, units), "source"
    for (T, B, S), "vocabulary" for (T, B, V), "heads" for (heads, B, T, S), and "once" for
    (B, units). A value that is shown again under one name continues the first along time.
    """
    if (seen := _seen.get()) is not None:
        for name, value in values.items():  # copied, since many arrays are overwritten later
            seen.append(Shown(kind, name, value.copy() if isinstance(value, np.ndarray) else value))


def is_watched() -> bool:
    return _seen.get() is not None


@contextmanager
def watching() -> Iterator[list[Shown]]:
    """Yields a list that collects whatever is shown within a `with` block."""
    seen: list[Shown] = []
    with setting(_seen, seen):
        yield seen


@contextmanager
def around_calls(root: Layer, hook: Callable[..., Any]) -> Iterator[None]:
    """Within a `with` block, `hook(path, method, *args, **kwargs)` makes each call of a layer."""

    def hooked(path: str, method: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args, **kwargs: hook(path, method, *args, **kwargs)

    methods = [
        (layer, name, hooked(path, method))
        for path, layer in root.sublayers()
        for name, method in inspect.getmembers(layer, inspect.ismethod)
        if not hasattr(Layer, name) and name not in vars(layer)
    ]
    for layer, name, method in methods:
        setattr(layer, name, method)
    try:
        yield
    finally:
        for layer, name, _ in methods:
            delattr(layer, name)

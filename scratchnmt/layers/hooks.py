"""Ways to look inside a model while it runs. They do nothing until someone is looking."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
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
    """Offer values to the page of `scratchnmt explain`, from a model of your own.

    `kind` says what their axes are: "pieces" for (S, B, units), "steps" for (T, B, units), "source"
    for (T, B, S), "vocabulary" for (T, B, V), "heads" for (heads, B, T, S), and "once" for
    (B, units). A value that is shown again under one name continues the first along time.
    """
    if (seen := _seen.get()) is not None:
        for name, value in values.items():  # copied, since the model may change it later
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
        return wraps(method)(lambda *args, **kwargs: hook(path, method, *args, **kwargs))

    before = [(path, layer, dict(vars(layer))) for path, layer in root.sublayers()]
    names = {
        path: [
            name
            for name, _ in inspect.getmembers(type(layer), inspect.isfunction)
            if not hasattr(Layer, name)
        ]
        for path, layer, _ in before
    }
    for path, layer, _ in before:
        vars(layer).update({name: hooked(path, getattr(layer, name)) for name in names[path]})
    try:
        yield
    finally:
        for path, layer, own in before:
            for name in names[path]:
                del vars(layer)[name]
            vars(layer).update({name: own[name] for name in names[path] if name in own})

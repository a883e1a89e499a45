"""Noticing a backward pass that takes finite differences, which agree with ours by definition.

However it is written, such a pass nudges a value and computes the layer again. A derivation never
does. So we watch the student's code for either of two signs:

- a function is called again, with an argument or a weight that has moved by a hair;
- one element of an array has moved by a hair while the rest stood still, at three places in turn.
"""

import os
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.checking.gradcheck import leaves
from scratchnmt.layers import Layer

HAIR = 0.011  # the largest nudge, in an array with an element of 1 or more
ROUNDING = 1e-12
MANY = 12  # elements; two smaller arrays may be close by chance
PLACES = 3
LINES = 5000  # that are watched in one backward pass; calls are watched to its end

LIBRARIES = (
    "<frozen",
    f"{Path(__file__).parents[2]}{os.sep}",
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
)


class Nudged(BaseException):
    """Stops the student's code, past any `except Exception` of its own."""


def arrays(variables: dict[str, Any]) -> Iterator[tuple[str, Array]]:
    for variable, value in variables.items():
        if isinstance(value, np.ndarray | tuple):
            for name, leaf in leaves(value, variable):
                if isinstance(leaf, np.ndarray) and leaf.dtype.kind in "fc" and leaf.size:
                    yield name, leaf


class Watch:
    def __init__(self, parameters: dict[str, Any]) -> None:
        self.parameters, self.lines = parameters, 0
        self.first: dict[Any, Array] = {}
        self.places: dict[Any, set[int]] = defaultdict(set)

    def change(self, key: Any, array: Array) -> tuple[Array, bool]:
        """Where an array differs from when it was first seen, and whether only by a hair."""
        first = self.first.get(key)
        if first is None:
            first = self.first[key] = array.copy()
        if first.shape != array.shape or not (moved := np.flatnonzero(first != array)).size:
            return np.empty(0, int), False
        with np.errstate(all="ignore"):
            share = np.abs(array - first).max() / min(1, 2 * np.abs(first).max())
        is_complex_step = array.dtype.kind == "c" and np.array_equal(array.real, first.real)
        is_no_chance = array.size >= MANY or len(moved) == 1 < array.size
        return moved, is_no_chance and (is_complex_step or bool(ROUNDING < share <= HAIR))

    def visible(self, variables: dict[str, Any]) -> Iterator[tuple[str, Array]]:
        return arrays(variables | {f"self.{name}": p.value for name, p in self.parameters.items()})

    def call(self, frame: FrameType, event: str, _: Any) -> Any:
        code = frame.f_code
        is_theirs, is_forward = (
            not code.co_filename.startswith(LIBRARIES),
            code.co_name == "forward",
        )
        if not (is_theirs or is_forward):
            return None
        names = code.co_varnames[: code.co_argcount]
        arguments = {name: value for name, value in frame.f_locals.items() if name in names}
        if is_forward and isinstance(layer := arguments.get("self"), Layer):  # it may be a copy
            arguments |= {name: p.value for name, p in layer.parameters().items()}
        for name, array in self.visible(arguments):
            moved, by_a_hair = self.change((event, code, name), array)
            # A linear layer's differences are exact at any step, so a large one counts too.
            if by_a_hair or (is_forward and len(moved) == 1 < array.size):
                raise Nudged(f"{code.co_name} is called again with {name} nudged")
            if is_forward and moved.size:  # another input, from which the next call may be nudged
                self.first[event, code, name] = array.copy()
        return self.line if is_theirs else None

    def line(self, frame: FrameType, event: str, _: Any) -> Any:
        self.lines += 1
        if self.lines > LINES:
            frame.f_trace_lines = False
            return None
        for name, array in self.visible(frame.f_locals):
            key = frame.f_code, name
            moved, by_a_hair = self.change(key, array)
            if by_a_hair and len(moved) == 1 < array.size:
                self.places[key].add(int(moved[0]))
                if len(self.places[key]) == PLACES:
                    raise Nudged(f"line {frame.f_lineno} sees {name} nudged an element at a time")
        return self.line


@contextmanager
def watching_for_nudges(parameters: dict[str, Any]) -> Iterator[None]:
    """Raises `Nudged` from within the block, which runs a layer forwards and then backwards."""
    before = sys.gettrace()
    sys.settrace(Watch(parameters).call)
    try:
        yield
    finally:
        sys.settrace(before)

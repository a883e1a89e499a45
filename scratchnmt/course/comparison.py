"""Setting one of the student's tensors beside ours."""

from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.course.recording import Seen


class Comparison(NamedTuple):
    equation: int
    quantity: str
    theirs: Seen
    ours: Array
    hint: str  # where to look if no known mistake fits
    mistakes: dict[str, Array]
    counted: Array | bool = True  # False on the padding, where any value will do


def squeezed(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length != 1]


def fitted(theirs: Array | None, ours: Array) -> Array | None:
    """Their tensor in the shape of ours, if the two differ at most in axes of length 1."""
    if theirs is None or squeezed(theirs.shape) != squeezed(ours.shape):
        return None
    return theirs.reshape(ours.shape)


def matches(theirs: Array, ours: Array, counted: Array | bool = True) -> Array:
    """For each element, whether it agrees as closely as float32 allows."""
    return np.isclose(theirs, ours, rtol=1e-4, atol=2e-5) | np.logical_not(counted)


def agrees(theirs: Array | None, ours: Array, counted: Array | bool = True) -> bool:
    theirs = fitted(theirs, ours)
    return theirs is not None and bool(matches(theirs, ours, counted).all())


def any_layout(seen: Seen, ours: Array) -> Seen:
    """A tensor whose first two axes may come in either order, as with `batch_first`."""
    if seen.value is None or seen.value.ndim != 3 or seen.value.shape[:2] != ours.shape[1::-1]:
        return seen
    return seen._replace(value=seen.value.swapaxes(0, 1))

"""Where a view's elements lie. Strides count elements, and an axis of length 1 has stride 0."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, cast

import numpy as np

Shape = tuple[int, ...]
remembered = lru_cache(maxsize=1 << 15)


class Layout:
    """Made by `strided` or `dense`, so that equal layouts are one object and compare quickly."""

    __slots__ = "dtype", "shape", "size", "strides"

    def __init__(self, shape: Shape, strides: Shape, dtype: np.dtype[Any]) -> None:
        self.shape, self.strides, self.dtype = shape, strides, dtype
        self.size = math.prod(shape)

    @property
    def is_dense(self) -> bool:
        return self.strides == dense(self.shape, self.dtype).strides


interned = remembered(Layout)


def strided(shape: Iterable[int], strides: Iterable[int], dtype: np.dtype[Any]) -> Layout:
    shape = tuple(map(int, shape))
    return interned(shape, tuple([s if n != 1 else 0 for n, s in zip(shape, strides)]), dtype)


@remembered
def dense(shape: Shape, dtype: np.dtype[Any]) -> Layout:
    """Row after row, with no gaps."""
    return strided(shape, [math.prod(shape[axis + 1 :]) for axis in range(len(shape))], dtype)


def layout_of(array: Any) -> Layout:
    return strided(array.shape, [s // array.itemsize for s in array.strides], array.dtype)


def extent(shape: Iterable[int], strides: Iterable[int]) -> tuple[int, int]:
    """The least and the greatest distance of an element from the first."""
    reaches = [(n - 1) * stride for n, stride in zip(shape, strides)]
    return sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0)


def merged(shape: Iterable[int], strides: Iterable[int]) -> tuple[tuple[int, int], ...]:
    """The same walk through memory, in as few axes (length, stride) as possible."""
    axes: list[tuple[int, int]] = []
    for n, stride in zip(shape, strides):
        if axes and axes[-1][1] == n * stride:
            axes[-1] = axes[-1][0] * n, stride
        elif n != 1:
            axes.append((n, stride))
    return tuple(axes)


@remembered
def transposed(layout: Layout, axes: Shape) -> Layout:
    axes = np.lib.array_utils.normalize_axis_tuple(axes, len(layout.shape))
    if len(axes) != len(layout.shape):
        raise ValueError("axes don't match array")
    return strided([layout.shape[a] for a in axes], [layout.strides[a] for a in axes], layout.dtype)


@remembered
def broadcast(layout: Layout, shape: Shape) -> Layout:
    if np.broadcast_shapes(layout.shape, shape) != shape:
        raise ValueError(f"could not broadcast shape {layout.shape} into shape {shape}")
    return strided(shape, (0,) * (len(shape) - len(layout.shape)) + layout.strides, layout.dtype)


@remembered
def reshaped(layout: Layout, shape: Shape) -> Layout | None:
    """None if the elements would have to be copied."""
    shape = np.broadcast_to(False, (layout.size,)).reshape(shape).shape  # fills in a -1
    if layout.size == 0:
        return dense(shape, layout.dtype)
    runs, strides, left, stride = list(merged(layout.shape, layout.strides)), [], 1, 0
    for n in reversed(shape):
        if left == 1 and n != 1:
            left, stride = runs.pop()
        if left % n:
            return None
        strides.append(stride)
        left, stride = left // n, stride * n
    return strided(shape, reversed(strides), layout.dtype)


@remembered
def sliced(layout: Layout, index: tuple[Any, ...]) -> tuple[int, Layout]:
    """The offset and the layout of a basic index, whose slices are (start, stop, step)."""
    unnamed = len(layout.shape) - sum(part is not None and part is not ... for part in index)
    if unnamed < 0:
        raise IndexError("too many indices for array")
    place = index.index(...) if ... in index else len(index)
    axes, offset, kept = iter(zip(layout.shape, layout.strides)), 0, []
    for part in (*index[:place], *[(None,)] * unnamed, *index[place + 1 :]):
        n, stride = (1, 0) if part is None else next(axes)
        if part is None or type(part) is tuple:
            chosen = range(n)[slice(*part or (None,))]
            offset += chosen.start * stride if chosen else 0
            kept.append((len(chosen), chosen.step * stride))
        else:
            offset += range(n)[cast(int, part)] * stride
    return offset, strided([n for n, _ in kept], [stride for _, stride in kept], layout.dtype)

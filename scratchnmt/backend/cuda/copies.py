"""The 16-bit copies that products read in place of float32 arrays.

A copy is laid out like its array, so a view of one describes the other. A buffer of weights is
rounded whole, whenever it changes. An operand's copy is filled piece by piece, by the kernels that
compute the operand, which saves a launch before each product of a time loop.
"""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from scratchnmt.backend.device import Array

HALF = 2  # bytes


def address(array: Any) -> int:
    """Where a device array's first element lies."""
    return array.data.ptr


class Copy:
    def __init__(self, cupy: Any, array: Array, piecewise: bool) -> None:
        self.addresses = range(address(array), address(array) + array.nbytes, array.itemsize)
        self.halves = cupy.empty((array.size,), np.uint16)
        self.filled = np.zeros(array.size, bool) if piecewise else None  # on the host

    def start(self, view: Array) -> int:
        """The address of the copy of a view's first element."""
        return address(self.halves) + HALF * self.addresses.index(address(view))

    def flags(self, view: Array) -> Array:
        """Whether each element of a view has been filled."""
        if self.filled is None:
            return np.ones((), bool)
        strides = [stride // view.itemsize for stride in view.strides]
        return np.ndarray(
            view.shape, bool, self.filled, self.addresses.index(address(view)), strides
        )


class Copies:
    """Every copy, for as long as its array lives."""

    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy
        self.by_start: dict[int, Copy] = {}
        self.of_operands = False

    def find(self, view: Array) -> Copy | None:
        start = address(view)
        return next((c for c in list(self.by_start.values()) if start in c.addresses), None)

    def add(self, array: Array, piecewise: bool) -> Copy:
        copy = self.by_start[address(array)] = Copy(self.cupy, array, piecewise)
        # Once the memory is freed, its addresses will belong to other arrays.
        owner = array if array.base is None else array.base
        weakref.finalize(owner, self.by_start.pop, address(array), None)
        return copy

    @contextmanager
    def keeping_operands(self) -> Iterator[None]:
        """Operands have copies only within this block, which is for code that keeps one rule.

        What a kernel has written into an operand is changed only by a product or another such
        kernel. A change by array code would go unnoticed, and leave the copy stale.
        """
        self.of_operands = True
        try:
            yield
        finally:
            self.of_operands = False
            for start, copy in list(self.by_start.items()):
                if copy.filled is not None:
                    self.by_start.pop(start, None)

    def to_fill(self, view: Array) -> int:
        """Where a kernel that is about to write a view must put its copy, or else 0."""
        if (copy := self.find(view)) is None or copy.filled is None:
            return 0
        copy.flags(view)[...] = True
        return copy.start(view)

    def spoil(self, view: Array) -> None:
        """Note that a view is about to change without its copy."""
        if copy := self.find(view):
            copy.flags(view)[...] = False

    def to_read(self, view: Array) -> int | None:
        """Where a view's copy starts, if all of it is up to date."""
        copy = self.find(view)
        return copy.start(view) if copy and copy.flags(view).all() else None

"""A call of NumPy or CuPy in the midst of a program, for a function that has no kernel."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend.fusion.layout import Layout
from scratchnmt.backend.fusion.trace import Instruction, View


class InArena(NamedTuple):
    address: int
    layout: Layout

    def within(self, arena: Any) -> Any:
        size = self.layout.size * self.layout.dtype.itemsize
        return arena[self.address :][:size].view(self.layout.dtype).reshape(self.layout.shape)


class LibraryCall(NamedTuple):
    function: Callable[..., Any]
    operands: list[Any]  # its result, and then its arguments

    @classmethod
    def of(cls, call: Instruction) -> "LibraryCall":
        operands = [
            InArena(x.buffer.address or 0, x.layout) if isinstance(x, View) else x
            for x in call.results + call.arguments
        ]
        return cls(call.operator, operands)

    def on(self, arena: Any) -> Callable[[], None]:
        out, *args = (x.within(arena) if isinstance(x, InArena) else x for x in self.operands)

        def call() -> None:
            with np.errstate(all="ignore"):
                out[...] = self.function(*args)

        return call

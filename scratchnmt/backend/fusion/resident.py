"""Arrays that last from one call of a traced function to the next, such as parameters."""

from typing import Any

import numpy as np

from scratchnmt.backend.cpu.watched import Watched
from scratchnmt.backend.fusion.layout import dense, layout_of
from scratchnmt.backend.fusion.trace import Buffer, NotTraceableError, Trace, tracing
from scratchnmt.backend.fusion.traced import Traced
from scratchnmt.backend.quantised import Quantised


def resident(trace: Trace, array: Any) -> Traced:
    """The stand-in for a device array, which the program will read and write where it is."""
    if (key := id(array)) not in trace.known:
        buffer = Buffer(array.size, array.dtype)
        buffer.array, buffer.outlives = array, True
        if isinstance(array, Quantised):  # a program that needs it as floats gets its own copy
            buffer.is_constant, layout = True, dense(array.shape, array.dtype)
        else:
            layout = layout_of(array)
            trace.residents.append(buffer)
        trace.known[key] = Traced(buffer, 0, layout)
    found: Traced = trace.known[key]
    return found


class Resident:
    """An attribute that holds a device array. A traced function gets a stand-in for it.

    Any other array that such a function finds is taken for a constant. A matrix may be held in
    eight bits, as a `Quantised`. It turns into floats when anything but a program asks for it.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, holder: Any, owner: type | None = None) -> Any:
        if holder is None:
            return self
        array, trace = vars(holder)[self.name], tracing.get()
        if trace is None and type(array) is Quantised:
            array = vars(holder)[self.name] = np.asarray(array).view(Watched)
        return array if trace is None or array is None else resident(trace, array)

    def __set__(self, holder: Any, array: Any) -> None:
        if tracing.get() is None:
            vars(holder)[self.name] = array
        elif not self.__get__(holder).is_same(array):  # as it is at the end of `x.grad += y`
            raise NotTraceableError(f"it replaces the array {self.name}")


class Stateless:
    """An object that a traced function may not change, since its program would not do so again."""

    def __setattr__(self, name: str, value: Any) -> None:
        if tracing.get() is not None and not isinstance(getattr(type(self), name, None), Resident):
            raise NotTraceableError(f"it sets the attribute {name} of {type(self).__name__}")
        super().__setattr__(name, value)

"""Arrays that last from one call of a traced function to the next, such as parameters."""

from typing import Any

from scratchnmt.backend.fusion.layout import layout_of
from scratchnmt.backend.fusion.trace import Buffer, NotTraceableError, Trace, tracing
from scratchnmt.backend.fusion.traced import Traced


def resident(trace: Trace, array: Any) -> Traced:
    """The stand-in for a device array, which the program will read and write where it is."""
    if (key := id(array)) not in trace.known:
        buffer = Buffer(array.size, array.dtype)
        buffer.array, buffer.outlives = array, True
        trace.residents.append(buffer)
        trace.known[key] = Traced(buffer, 0, layout_of(array))
    found: Traced = trace.known[key]
    return found


class Resident:
    """An attribute that holds a device array. A traced function gets a stand-in for it.

    Any other array that such a function finds is taken for a constant.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, holder: Any, owner: type | None = None) -> Any:
        if holder is None:
            return self
        array, trace = vars(holder)[self.name], tracing.get()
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

"""NumPy arrays that report what is done to them, so that a step can be recorded.

The layers write `x * mask` or `h[0] = initial` as usual. Outside a recording that is plain NumPy.
Within one, the commonest operations go to the compiled library and any other is noted as a call
of NumPy, so that a replay repeats both.
"""

import math
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from scratchnmt.backend.cpu.operations import FLOAT, Library, has_whole_rows, tape, view
from scratchnmt.backend.device import Array, current

NATIVE = {
    np.add: "add",
    np.subtract: "subtract",
    np.multiply: "multiply_elements",
    np.divide: "divide",
    np.tanh: "tanh",
}
BASIC_INDICES = int, slice, type(None), type(...), np.integer


class NotRecordableError(Exception):
    """The step did something that a replay could not repeat."""


def each(function: Callable[[Any], Any], value: Any) -> Any:
    """A dict, tuple or list with the function applied to its items. Anything else as it is."""
    if isinstance(value, dict):
        return {name: function(item) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return (tuple if isinstance(value, tuple) else list)(map(function, value))
    return value


def plain(value: Any) -> Any:
    """The same, with NumPy's own class for every array in it."""
    if isinstance(value, Tracked):
        return np.ndarray.view(value, np.ndarray)
    return each(plain, value)


def borrowed(value: Any) -> Any:
    """`plain`, by address alone, so that a recording does not keep temporary arrays allocated."""
    if isinstance(value, Tracked):
        return np.asarray(SimpleNamespace(__array_interface__=value.__array_interface__))
    return each(borrowed, value)


def by_numpy(function: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
    """Call a function that writes into its arguments, and note the call if this is a recording."""
    steps, token = tape.get(), tape.set(None)
    try:
        function(*plain(args), **plain(kwargs))
    finally:
        tape.reset(token)
    if steps is not None:
        steps.append(partial(function, *borrowed(args), **borrowed(kwargs)))


def computed(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """The same for a function that returns an array."""
    result = function(*plain(args), **plain(kwargs))
    if (steps := tape.get()) is None:
        return result.view(Tracked) if type(result) is np.ndarray else result
    if not isinstance(result, np.ndarray | np.generic):
        raise NotRecordableError(f"{function.__name__} does not return one array")
    if np.may_share_memory(result, plain(args[0])) if isinstance(args[0], np.ndarray) else False:
        return result.view(Tracked)  # only a view
    out = current().empty(result.shape, result.dtype)
    plain(out)[...] = result
    place, call = borrowed(out), partial(function, *borrowed(args), **borrowed(kwargs))
    steps.append(lambda: np.copyto(place, call()))
    return out


def library() -> Library:
    return current().library  # type: ignore[attr-defined]


def natively(name: str, inputs: tuple[Any, ...], out: Array | None) -> Array | None:
    """The result of an elementwise operation, or None if it is not one for the library."""
    dtype = next(x.dtype for x in (out, *inputs) if isinstance(x, np.ndarray))
    if dtype != FLOAT and (name != "copy" or dtype.itemsize != FLOAT.itemsize):
        return None
    arrays = [constant(x, dtype) if type(x) in (int, float) else x for x in inputs]
    if not all(isinstance(x, Tracked) and x.dtype == dtype and has_whole_rows(x) for x in arrays):
        return None
    shape = np.broadcast_shapes(*(x.shape for x in (*arrays, out) if x is not None))
    if out is None:
        out = current().empty(shape, dtype)
    elif shape != out.shape or not has_whole_rows(out) or any(overlaps(x, out) for x in arrays):
        return None
    if len(shape) > 4:
        return None
    library().elementwise(name, out, arrays)
    return out


def overlaps(x: Array, out: Array) -> bool:
    """Whether writing one element of `out` could change another of x."""
    return x is not out and x.base is out.base and np.shares_memory(plain(x), plain(out))


_constants: dict[tuple[str, Any], Array] = {}


def constant(number: float, dtype: Any) -> Array:
    """An array of one element that is never freed, since recordings hold its address."""
    return _constants.setdefault((repr(number), dtype), np.full(1, number, dtype).view(Tracked))


class Tracked(np.ndarray[Any, Any]):
    """An array of the compiled device."""

    holds_weights = False  # set on the array that a view was taken from, its `base`
    last_edit = object()  # of the class: replaced whenever array code writes to any weight
    looked_up: Any = None  # likewise: the `LookUp` that has filled it

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        outs, function = kwargs.get("out") or (None,), getattr(ufunc, method)
        out = outs[0]
        recording = tape.get() is not None
        usual = method == "__call__" and ufunc in NATIVE and kwargs.keys() <= {"out"}
        if recording and usual and (result := natively(NATIVE[ufunc], inputs, out)) is not None:
            return result
        if out is None and method != "at":
            return computed(function, *inputs, **kwargs)
        note_edit(inputs[0] if out is None else out)
        by_numpy(function, *inputs, **kwargs)
        return out if len(outs) < 2 else outs

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if tape.get() is None:
            if function is np.copyto:
                note_edit(args[0])
            return np.ndarray.__array_function__(self, function, types, args, kwargs)
        if function is np.concatenate and kwargs.keys() == {"axis"}:
            return concatenated(args[0], kwargs["axis"])
        if function is np.copyto or kwargs.get("out") is not None:
            by_numpy(function, *args, **kwargs)
            return kwargs.get("out")
        return computed(function, *args, **kwargs)

    def __getitem__(self, index: Any) -> Any:
        result = np.ndarray.__getitem__(self, index)
        if tape.get() is None or (isinstance(result, Tracked) and is_basic(index)):
            return result
        return computed(np.ndarray.__getitem__, self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        if tape.get() is None:
            note_edit(self)
            return np.ndarray.__setitem__(self, index, value)
        target = np.ndarray.__getitem__(self, index) if is_basic(index) else None
        same = isinstance(value, Tracked) and value.__array_interface__
        if isinstance(target, Tracked) and same == target.__array_interface__:
            return None  # Python ends `x[i] += y` by assigning x[i] to itself
        if not isinstance(target, Tracked) or natively("copy", (value,), target) is None:
            by_numpy(np.ndarray.__setitem__, self, index, value)
        return None

    def copy(self, order: Any = "C") -> Any:
        if tape.get() is None or order != "C":
            return computed(np.ndarray.copy, self, order)
        out = current().empty(self.shape, self.dtype)
        out[...] = self
        return out

    def reshape(self, *shape: Any, **kwargs: Any) -> Any:
        result = np.ndarray.reshape(self, *shape, **kwargs)
        if tape.get() is None or self.flags.c_contiguous or result.base is self.base:
            return result
        return self.copy().reshape(*shape)

    def ravel(self, order: Any = "C") -> Any:
        if order != "C":
            return computed(np.ndarray.ravel, self, order)
        return (self if self.flags.c_contiguous else self.copy()).reshape(-1)

    def fill(self, value: Any) -> None:
        self[...] = value

    def astype(self, *args: Any, **kwargs: Any) -> Any:
        return computed(np.ndarray.astype, self, *args, **kwargs)

    def sum(self, axis: Any = None, *args: Any, **kwargs: Any) -> Any:
        native = axis == 0 and not (args or kwargs) and self.ndim in (2, 3) and self.dtype == FLOAT
        if tape.get() is None or not (native and has_whole_rows(self)):
            return computed(np.ndarray.sum, self, axis, *args, **kwargs)
        out = current().empty(self.shape[1:], FLOAT)
        library().submit(
            "sum", 1, self.size, view(out, 2), view(self if self.ndim == 3 else self[:, None])
        )
        return out

    def take(self, indices: Any, axis: Any = None, *args: Any, **kwargs: Any) -> Any:
        native = isinstance(indices, Tracked) and indices.dtype == np.int32 and indices.ndim == 1
        native &= axis in range(self.ndim) and self.itemsize == 4 and self.flags.c_contiguous
        if tape.get() is None or not native or args or kwargs or not self.size:
            return computed(np.ndarray.take, self, indices, axis, *args, **kwargs)
        before, after = self.shape[:axis], self.shape[axis + 1 :]
        out = current().empty((*before, len(indices), *after), self.dtype)
        parts = (x.reshape(math.prod(before), -1, math.prod(after)) for x in (out, self))
        rows = math.prod(before) * len(indices)
        library().submit("take", rows, out.size, *map(view, parts), view(indices.ravel()))
        return out


def origin(array: Tracked) -> Tracked:
    """The array that this one is a view of, or else itself."""
    return array.base if isinstance(array.base, Tracked) else array


def holds_weights(array: Any) -> bool:
    return isinstance(array, Tracked) and origin(array).holds_weights


def note_edit(array: Any) -> None:
    if holds_weights(array):
        Tracked.last_edit = object()


def is_basic(index: Any) -> bool:
    """Whether the index gives a view."""
    parts = index if type(index) is tuple else (index,)
    return all(isinstance(part, BASIC_INDICES) for part in parts)


def concatenated(arrays: Any, axis: int) -> Array:
    shape = list(arrays[0].shape)
    shape[axis] = sum(array.shape[axis] for array in arrays)
    out, start = current().empty(tuple(shape), np.result_type(*plain(arrays))), 0
    for array in arrays:
        out[(slice(None),) * (axis % out.ndim) + (slice(start, start + array.shape[axis]),)] = array
        start += array.shape[axis]
    return out


def refused(name: str) -> Callable[..., Any]:
    def method(self: Tracked, *args: Any, **kwargs: Any) -> Any:
        if tape.get() is not None:
            raise NotRecordableError(f"it uses {name} on an array")
        return getattr(np.ndarray, name)(self, *args, **kwargs)

    return method


# These would read values, or compute, without a word to the methods above.
for _name in (
    *("__bool__", "__float__", "__int__", "__index__", "item", "tolist", "flatten", "repeat"),
    *("argmax", "argmin", "argsort", "sort", "nonzero", "dot", "put", "round"),
):
    setattr(Tracked, _name, refused(_name))

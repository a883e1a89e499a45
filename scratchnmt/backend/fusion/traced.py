"""Stand-ins for arrays. They have a shape and no values, and note what is done to them.

Whatever would need a value, such as `if x[0] > 0` or `print(x)`, raises NotTraceableError.
"""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from scratchnmt.backend.fusion import layout as layouts
from scratchnmt.backend.fusion.formulas import COPY, resolved
from scratchnmt.backend.fusion.layout import Layout, Shape, dense
from scratchnmt.backend.fusion.trace import (
    Buffer,
    NotTraceableError,
    Operator,
    View,
    c_type,
    current_trace,
)

FUNCTIONS: dict[Any, Callable[..., Any]] = {}
"""What stands for each function of NumPy's. functions.py and indexing.py fill this."""

NUMBERS = float, int, np.generic
BASIC_INDICES = {int, slice, type(None), type(...), np.int32, np.int64}


def implements(*functions: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(implementation: Callable[..., Any]) -> Callable[..., Any]:
        FUNCTIONS.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


class Traced(View):
    """Its operators and most of its methods are added at the end of this file."""

    __slots__ = ()
    __hash__ = None  # type: ignore[assignment]

    shape = property(lambda self: self.layout.shape)
    dtype = property(lambda self: self.layout.dtype)
    size = property(lambda self: self.layout.size)
    ndim = property(lambda self: len(self.layout.shape))
    T = property(lambda self: self.transpose())
    mT = property(lambda self: self.swapaxes(-1, -2))

    def __len__(self) -> int:
        return self.layout.shape[0]

    def __iter__(self) -> Iterator["Traced"]:
        return (self[index] for index in range(len(self)))

    def viewed(self, layout: Layout, offset: int = 0) -> "Traced":
        return Traced(self.buffer, self.offset + offset, layout)

    def is_same(self, other: Any) -> bool:
        same_start = type(other) is Traced and other.buffer is self.buffer
        return same_start and other.offset == self.offset and other.layout is self.layout

    def __getitem__(self, index: Any) -> Any:
        parts = index if type(index) is tuple else (index,)
        if not BASIC_INDICES.issuperset(map(type, parts)):
            return FUNCTIONS[operator.getitem](self, parts)
        key = tuple([(p.start, p.stop, p.step) if type(p) is slice else p for p in parts])
        offset, layout = layouts.sliced(self.layout, key)
        return Traced(self.buffer, self.offset + offset, layout)

    def __setitem__(self, index: Any, value: Any) -> None:
        parts = index if type(index) is tuple else (index,)
        if BASIC_INDICES.issuperset(map(type, parts)):
            assign(self[index], value)
        else:
            FUNCTIONS[operator.setitem](self, parts, value)

    def transpose(self, *axes: Any) -> "Traced":
        order = sizes(axes) if axes and axes[0] is not None else tuple(range(self.ndim))[::-1]
        return self.viewed(layouts.transposed(self.layout, order))

    def swapaxes(self, first: int, second: int) -> "Traced":
        order = list(range(self.ndim))
        order[first], order[second] = order[second], order[first]
        return self.viewed(layouts.transposed(self.layout, tuple(order)))

    def reshape(self, *shape: Any) -> "Traced":
        layout = layouts.reshaped(self.layout, sizes(shape))
        return self.viewed(layout) if layout else self.copy().reshape(*shape)

    def ravel(self) -> "Traced":
        return (self if self.layout.is_dense else self.copy()).reshape(-1)

    def flatten(self) -> "Traced":
        return self.copy().reshape(-1)

    def copy(self) -> "Traced":
        return self.astype(self.dtype)

    def astype(self, dtype: Any, copy: bool = True) -> "Traced":
        if not copy and dtype == self.dtype:
            return self
        return fill(new(self.shape, dtype), self)

    def fill(self, value: Any) -> None:
        assign(self, value)

    def __pow__(self, exponent: Any) -> Any:
        if isinstance(exponent, int | float) and exponent in POWERS and self.dtype.kind == "f":
            return POWERS[exponent](self)
        return apply(np.power, self, exponent)

    def __rpow__(self, base: Any) -> Any:
        if isinstance(base, int | float) and base > 0 and self.dtype.kind == "f":
            return apply(np.exp, apply(np.multiply, self, math.log(base)))
        return apply(np.power, base, self)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__":
            return self.__array_function__(getattr(ufunc, method), (), inputs, options)
        if not options:
            return apply(ufunc, *inputs)
        if options.keys() != {"out"}:
            raise NotTraceableError(f"it gives np.{ufunc.__name__} the option {min(options)}")
        return update(options["out"][0], ufunc, *inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function not in FUNCTIONS:
            raise NotTraceableError(f"it calls np.{function.__name__}")
        return FUNCTIONS[function](*args, **options)


POWERS: dict[float, Callable[[Any], Any]] = {
    2: np.square,
    3: lambda x: x * x * x,
    1: np.positive,
    0.5: np.sqrt,
    -0.5: lambda x: 1 / np.sqrt(x),
    -1: np.reciprocal,
}


def sizes(given: Any) -> Shape:
    """A shape that is given as numbers, or as one sequence of them."""
    return tuple(given[0]) if len(given) == 1 and isinstance(given[0], tuple | list) else given


def new(shape: Shape, dtype: Any) -> Traced:
    layout = dense(tuple(shape), np.dtype(dtype))
    c_type(layout.dtype)
    return Traced(Buffer(layout.size, layout.dtype), 0, layout)


def lifted(x: Any) -> Any:
    """A stand-in or a number. A host array becomes a constant of the program."""
    if type(x) is Traced or isinstance(x, NUMBERS):
        return x
    if not isinstance(x, np.ndarray | list | tuple):
        raise NotTraceableError("it uses an array that is neither a parameter nor an argument")
    array = np.array(x, order="C")
    known, key = current_trace().known, (array.shape, array.dtype, array.tobytes())
    if key not in known:
        buffer = (constant := known.setdefault(key, new(array.shape, array.dtype))).buffer
        buffer.array, buffer.is_constant, buffer.outlives = array, True, True
        return constant
    return known[key]


def apply(function: Any, *inputs: Any) -> Any:
    """The result of a ufunc, or of `np.where`."""
    inputs = tuple([x if type(x) is Traced else lifted(x) for x in inputs])
    if function is np.matmul:
        return FUNCTIONS[function](*inputs)
    kinds: list[Any] = [x.layout if type(x) is Traced else type(x) for x in inputs]
    found = resolved(function, *kinds)
    if found is None:
        return FUNCTIONS[np.ufunc](function, *inputs)
    formula, layout = found
    out = Traced(Buffer(layout.size, layout.dtype), 0, layout)
    current_trace().add(formula, (out,), inputs)
    return out


def update(out: Any, function: Any, *inputs: Any) -> Any:
    """`function(*inputs, out=out)`, as in `x += y`."""
    if type(out) is not Traced:
        raise NotTraceableError("it writes into an array that was made without like=")
    inputs = tuple(map(lifted, inputs))
    kinds: list[Any] = [x.layout if type(x) is Traced else type(x) for x in inputs]
    found = None if function is np.matmul else resolved(function, *kinds)
    if found and found[1] is dense(out.shape, out.dtype):
        write(found[0], out, *inputs)
        return out
    result = apply(function, *inputs)
    if not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise TypeError(f"Cannot cast {result.dtype} to {out.dtype}.")
    assign(out, result)
    return out


def write(formula: Operator, out: Traced, *inputs: Any) -> None:
    """Change part of an array. An input that this could change too early is copied first."""
    shares = [type(x) is Traced and x.buffer is out.buffer for x in inputs]
    safe = [
        x.copy() if shared and (formula.indexed or not out.is_same(x)) else x
        for x, shared in zip(inputs, shares)
    ]
    if out.buffer.is_constant:
        raise NotTraceableError("it writes into an array that was made without like=")
    current_trace().add(formula, (out,), tuple(safe))


def fitted(value: Any, shape: Shape) -> Any:
    """The right side of an assignment, which may have more axes of length 1 than the left."""
    if type(value := lifted(value)) is not Traced:
        return value
    while value.ndim > len(shape) and len(value) == 1:
        value = value[0]
    return value.viewed(layouts.broadcast(value.layout, shape))


def assign(out: Traced, value: Any) -> None:
    if not out.is_same(value):  # Python ends `x[i] += y` by assigning x[i] to itself
        write(COPY, out, fitted(value, out.shape))


def fill(out: Traced, source: Traced, formula: Operator = COPY) -> Traced:
    """Fill new memory as soon as the source is ready, so that one kernel can write both."""
    order = reading_order(source.layout)
    pair = (out, source) if order is None else (out.transpose(order), source.transpose(order))
    current_trace().add(formula, pair[:1], pair[1:], after=source.buffer.written_at)
    return out


@layouts.remembered
def reading_order(layout: Layout) -> Shape | None:
    """The order of the axes in which a view lies in memory, unless it is their own."""
    strides = [stride for stride in layout.strides if stride]
    if strides == sorted(strides, reverse=True):
        return None
    return tuple(sorted(range(len(layout.shape)), key=lambda axis: -abs(layout.strides[axis])))


def add_operators(name: str, ufunc: Any) -> None:
    setattr(Traced, f"__{name}__", lambda *operands: apply(ufunc, *operands))
    if name not in ("neg", "pos", "abs", "invert", "lt", "le", "gt", "ge", "eq", "ne"):
        setattr(Traced, f"__r{name}__", lambda self, other: apply(ufunc, other, self))
        setattr(Traced, f"__i{name}__", lambda self, other: update(self, ufunc, self, other))


def add_method(name: str) -> None:
    function = getattr(np, name)
    setattr(Traced, name, lambda *args, **options: FUNCTIONS[function](*args, **options))


def refuse(self: Traced, *args: Any, **options: Any) -> Any:
    raise NotTraceableError("it needs the values of an array, or mixes it with a NumPy array")


for _name, _ufunc in {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide},
    **{"floordiv": np.floor_divide, "mod": np.remainder, "matmul": np.matmul},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor, "invert": np.invert},
    **{"lshift": np.left_shift, "rshift": np.right_shift},
    **{"neg": np.negative, "pos": np.positive, "abs": np.absolute},
    **{"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal},
    **{"eq": np.equal, "ne": np.not_equal},
}.items():
    add_operators(_name, _ufunc)
setattr(Traced, "__ipow__", lambda self, other: update(self, np.positive, self**other))  # noqa: B010
for _name in (
    *("sum", "mean", "max", "min", "var", "std", "any", "all", "clip", "dot", "take", "repeat"),
    *("squeeze", "cumsum", "prod", "argmax", "argmin", "argsort", "round"),
):
    add_method(_name)
for _name in (
    *("__array__", "__bool__", "__float__", "__int__", "__index__", "__repr__", "__format__"),
    *("item", "tolist"),
):
    setattr(Traced, _name, refuse)

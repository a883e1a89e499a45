"""NumPy's functions, for stand-ins. A call of any that is not here cannot be traced."""

import itertools
import math
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from scratchnmt.backend.fusion.layout import broadcast, remembered, reshaped
from scratchnmt.backend.fusion.trace import NotTraceableError, Operator, c_type, current_trace
from scratchnmt.backend.fusion.traced import (
    FUNCTIONS,
    Traced,
    apply,
    assign,
    fill,
    implements,
    lifted,
    new,
    sizes,
)

ROW = 1024
"""A sum over a long array is taken in two stages, over rows of at most this many elements."""

# Making arrays.


@implements(np.empty)
def empty(shape: Any, dtype: Any = None) -> Traced:
    return new(sizes((shape,)), dtype or float)


@implements(np.full)
def full(
    shape: Any, fill_value: Any, dtype: Any = None, order: str = "C", device: Any = None
) -> Traced:
    out = empty(shape, dtype or np.result_type(lifted(fill_value)))
    assign(out, fill_value)
    return out


@implements(np.full_like)
def full_like(x: Traced, fill_value: Any, dtype: Any = None, shape: Any = None) -> Any:
    return full(x.shape if shape is None else shape, fill_value, dtype or x.dtype)


for _value, _make, _like in (0, np.zeros, np.zeros_like), (1, np.ones, np.ones_like):
    FUNCTIONS[_make] = lambda shape, dtype=None, order="C", device=None, v=_value: full(
        shape, v, dtype or float
    )
    FUNCTIONS[_like] = lambda x, dtype=None, shape=None, v=_value: full_like(x, v, dtype, shape)
FUNCTIONS[np.empty_like] = lambda x, dtype=None: new(x.shape, dtype or x.dtype)
FUNCTIONS.update({make: make for make in (np.arange, np.eye, np.tri)})  # with like=; a constant
FUNCTIONS[np.asarray] = lambda x, dtype=None: (
    x.astype(dtype or x.dtype, copy=False) if type(x) is Traced else np.asarray(x, dtype)
)

# Views and copies.

for _name in "reshape", "transpose", "swapaxes", "ravel", "copy", "astype":
    FUNCTIONS[getattr(np, _name)] = getattr(Traced, _name)
for _name in "shape", "ndim", "size":
    FUNCTIONS[getattr(np, _name)] = getattr(Traced, _name).fget
FUNCTIONS[np.copyto] = assign


def ghost(x: Traced) -> Any:
    """A NumPy array of the same shape that takes no memory."""
    return np.broadcast_to(np.zeros((), x.dtype), x.shape)


@implements(np.broadcast_to)
def broadcast_to(x: Traced, shape: Any) -> Traced:
    return x.viewed(broadcast(x.layout, sizes((shape,))))


FUNCTIONS[np.expand_dims] = lambda x, axis: x.reshape(np.expand_dims(ghost(x), axis).shape)
FUNCTIONS[np.squeeze] = lambda x, axis=None: x.reshape(np.squeeze(ghost(x), axis).shape)


@implements(np.moveaxis)
def moveaxis(x: Traced, source: Any, destination: Any) -> Traced:
    return x.transpose(np.moveaxis(np.empty(range(x.ndim)), source, destination).shape)


def along(x: Any, axis: int, part: Any) -> Any:
    return x[(*[slice(None)] * range(x.ndim)[axis], part)]


@implements(np.flip)
def flip(x: Traced, axis: int) -> Any:
    return along(x, axis, slice(None, None, -1))


@implements(np.split)
def split(x: Traced, indices_or_sections: Any, axis: int = 0) -> list[Traced]:
    ends, length = indices_or_sections, x.shape[axis]
    if isinstance(ends, int):
        if length % ends:
            raise ValueError("array split does not result in an equal division")
        ends = [length // ends * k for k in range(1, ends)]
    return [along(x, axis, slice(*pair)) for pair in itertools.pairwise([0, *ends, length])]


@implements(np.concatenate)
def concatenate(arrays: Any, axis: int = 0) -> Traced:
    parts = list(map(lifted, arrays))
    shape = list(parts[0].shape)
    ends = list(itertools.accumulate(part.shape[axis] for part in parts))
    shape[axis] = ends[-1]
    out = new(tuple(shape), np.result_type(*{part.dtype for part in parts}))
    for part, place in zip(parts, split(out, ends[:-1], axis)):
        if part.shape != place.shape:
            raise ValueError("the arrays to concatenate do not match")
        fill(place, part)
    return out


@implements(np.stack)
def stack(arrays: Any, axis: int = 0) -> Any:
    parts = list(map(lifted, arrays))
    axis = range(parts[0].ndim + 1)[axis]
    return concatenate([part[(*[slice(None)] * axis, None)] for part in parts], axis)


FUNCTIONS[np.hstack] = lambda arrays: concatenate(arrays, min(1, arrays[0].ndim - 1))


@implements(np.repeat)
def repeat(x: Traced, repeats: int, axis: int) -> Traced:
    axis = range(x.ndim)[axis]
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    out = new((*before, length, int(repeats), *after), x.dtype)
    assign(out, x.reshape(*before, length, 1, *after))
    return out.reshape(*before, length * int(repeats), *after)


@implements(np.pad)
def pad(x: Traced, pad_width: Any) -> Any:
    widths = np.broadcast_to(pad_width, (x.ndim, 2)).tolist()
    out = full([n + sum(width) for n, width in zip(x.shape, widths)], 0, x.dtype)
    out[tuple(slice(left, left + n) for n, (left, _) in zip(x.shape, widths))] = x
    return out


# Arithmetic.

FUNCTIONS[np.where] = lambda condition, x, y: apply(np.where, condition, x, y)


@implements(np.clip)
def clip(x: Any, min: Any = None, max: Any = None) -> Any:
    x = x if min is None else np.maximum(x, min)
    return x if max is None else np.minimum(x, max)


@remembered
def reduced_shapes(shape: tuple[int, ...], axis: Any) -> tuple[tuple[int, ...], ...]:
    """The order that puts the reduced axes last, and the result's shape without and with them."""
    axes = tuple(range(len(shape))) if axis is None else normalize_axis_tuple(axis, len(shape))
    kept = [a for a in range(len(shape)) if a not in axes]
    ones = tuple(1 if a in axes else n for a, n in enumerate(shape))
    return (*kept, *sorted(axes)), tuple(shape[a] for a in kept), ones


def reduce(
    kind: str, x: Traced, axis: Any = None, dtype: Any = None, *, keepdims: bool = False
) -> Traced:
    order, shape, ones = reduced_shapes(x.shape, axis)
    dtype = np.dtype(dtype or (np.int64 if kind == "sum" and x.dtype.kind in "bi" else x.dtype))
    terms, trace = x.transpose(order).reshape(*shape, -1), current_trace()
    count, out = terms.shape[-1], new(shape, dtype)
    if not shape and count > 4 * ROW and (width := math.gcd(count, ROW)) >= 64:
        terms = reduce(kind, terms.reshape(-1, width), 1, dtype)
    is_columns = len(shape) == 1 and terms.layout.strides[0] == 1 and dtype == x.dtype
    if kind == "sum" and is_columns and trace.device.has_kernels_for(dtype):
        trace.device.launch("sum_rows", (out,), terms.T, out, False)
    else:
        trace.add(Operator(f"({c_type(dtype)}){{0}}", kind), (out,), (terms,))
    return out.reshape(ones) if keepdims else out


for _kind in "sum", "max", "min":
    FUNCTIONS[getattr(np, _kind)] = partial(reduce, _kind)
FUNCTIONS[np.any] = lambda x, *args, **options: (x != 0).sum(*args, **options) > 0
FUNCTIONS[np.all] = lambda x, *args, **options: (x == 0).sum(*args, **options) == 0


@implements(np.mean)
def mean(x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    total = x.sum(axis, keepdims=keepdims)
    return total / (x.size // total.size)


@implements(np.var)
def var(x: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return mean((x - mean(x, axis, keepdims=True)) ** 2, axis, keepdims=keepdims)


FUNCTIONS[np.std] = lambda *args, **options: np.sqrt(var(*args, **options))
FUNCTIONS[np.vdot] = lambda a, b: (a.ravel() * b.ravel()).sum()
FUNCTIONS[np.outer] = lambda a, b: a.reshape(-1, 1) * b.reshape(-1)
FUNCTIONS[np.linalg.norm] = lambda x, *, axis=None, keepdims=False: np.sqrt(
    (x * x).sum(axis, keepdims=keepdims)
)


@implements(np.matmul)
def matmul(a: Any, b: Any) -> Any:
    """A product with one matrix goes to the device. Stacks of small ones become loops."""
    if a.ndim == 1 or b.ndim == 1:
        return matmul(a, b[:, None])[..., 0] if b.ndim == 1 else matmul(a[None], b)[..., 0, :]
    if a.shape[-1] != b.shape[-2]:
        raise ValueError(f"Cannot multiply {a.shape} by {b.shape}.")
    dtype, trace = np.promote_types(a.dtype, b.dtype), current_trace()
    a, b = a.astype(dtype, copy=False), b.astype(dtype, copy=False)
    out = new((*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]), dtype)
    if b.ndim == 2 and b.shape[1] > 1 and a.size and trace.device.has_kernels_for(dtype):
        matrix = out.viewed(reshaped(out.layout, (-1, b.shape[1])) or out.layout)
        trace.device.multiply(a.reshape(-1, len(b)), b, matrix)
    else:
        factors = a[..., None, :], b.mT[..., None, :, :]
        trace.add(Operator("{0} * {1}", "dot"), (out,), factors)
    return out


@implements(np.dot)
def dot(a: Any, b: Any) -> Any:
    if not (a.ndim and b.ndim in (1, 2)):
        raise NotTraceableError("it calls np.dot with a number or a stack of matrices")
    return matmul(lifted(a), lifted(b))


# What has no kernel. NumPy or CuPy is called for it, between the kernels of the program.


@implements(np.ufunc)
def call_library(function: Any, *args: Any, **options: Any) -> Traced:
    """For a function whose result's shape depends on its arguments' shapes alone."""
    if "out" in options or any(type(value) is Traced for value in options.values()):
        raise NotTraceableError(f"it gives np.{function.__name__} an array by keyword")
    args = tuple(lifted(x).copy() if isinstance(x, Traced | np.ndarray) else x for x in args)
    with np.errstate(all="ignore"):
        sample = function(*(ghost(x) if type(x) is Traced else x for x in args), **options)
    out = new(sample.shape, sample.dtype)
    for x in (out, *args):
        if type(x) is Traced:
            x.buffer.is_shared = True
    current_trace().add(partial(function, **options), (out,), args)
    return out


for _function in (
    *(np.argmax, np.argmin, np.argsort, np.sort, np.cumsum, np.cumprod, np.prod, np.round),
    *(np.einsum, np.tensordot, np.roll, np.tile, np.tril, np.triu, np.diff),
):
    FUNCTIONS[_function] = partial(call_library, _function)

"""The few operations that layers cannot write as NumPy calls, sent to the active device."""

import math
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from scratchnmt.backend.device import Array, current

P = ParamSpec("P")
T = TypeVar("T")

FUSABLE: dict[str, Callable[..., None]] = {}
"""The package's own `@fusable` functions by name, as their array code."""

product_hook: ContextVar[Callable[..., None] | None] = ContextVar("product_hook", default=None)
"""While this is set, `hook(multiply, *arguments)` makes each product, for `--profile`."""


def empty(*shape: int, like: Array) -> Array:
    """An uninitialised array on the active device, with the data type of `like`."""
    return current().empty(shape, like.dtype)


def zeros(*shape: int, like: Array) -> Array:
    """An array of zeros on the active device, with the data type of `like`."""
    return current().zeros(shape, like.dtype)


def operand(*shape: int, like: Array) -> Array:
    """`empty`, for an array that a time loop fills by `@fusable` functions and then multiplies."""
    return current().operand(shape, like.dtype)


def stack(arrays: Sequence[Array]) -> Array:
    """`np.stack`, in a form that every device can record."""
    out = empty(len(arrays), *arrays[0].shape, like=arrays[0])
    for index, array in enumerate(arrays):
        out[index] = array
    return out


def gemm(a: Array, b: Array, out: Array | None = None, accumulate: bool = False) -> Array:
    """The matrix product `a @ b`, stored in `out` or, with `accumulate`, added to it.

    The operands are two matrices or two equally long stacks of matrices. Transposed and sliced
    views cost nothing, as long as one of a matrix's two axes is contiguous.
    """
    if out is None:
        out = empty(*a.shape[:-1], b.shape[-1], like=a if a.dtype.kind == "f" else b)
    if hook := product_hook.get():
        hook(current().gemm, a, b, out, accumulate)
    else:
        current().gemm(a, b, out, accumulate)
    return out


def once(key: Hashable, compute: Callable[[], T]) -> T:
    """`compute()`, which depends on weights alone. A search computes it only once for each key."""
    return current().once(key, compute)


def join_weights(*matrices: Array, axis: int) -> Array:
    """A copy of weight matrices joined along an axis, for a time loop to use in one product."""
    shape = list(matrices[0].shape)
    shape[axis] = sum(matrix.shape[axis] for matrix in matrices)
    flat = empty(math.prod(shape), like=matrices[0])
    joined, start = flat.reshape(*shape), 0
    for matrix in matrices:
        end = start + matrix.shape[axis]
        joined[(slice(None),) * axis + (slice(start, end),)] = matrix
        start = end
    current().mirror(flat)
    return joined


def together(*tasks: Callable[[], Any]) -> list[Any]:
    """The results of tasks that share no output, which a device may run side by side."""
    return current().together(*tasks)


def rows(x: Array) -> Array:
    """`x` as a matrix with one row for each vector: (T, B, H) becomes (T B, H)."""
    return x.reshape(-1, x.shape[-1])


def fusable(function: Callable[P, None]) -> Callable[P, None]:
    """Mark array code that a device may replace with one kernel of the same name and signature.

    Such a function returns nothing: it writes into arrays that it is given. One from outside the
    package has no kernel, whatever its name, and always runs as it is written.
    """
    if not function.__module__.startswith("scratchnmt."):
        return function
    FUSABLE[function.__name__] = function

    @wraps(function)
    def dispatch(*args: P.args, **kwargs: P.kwargs) -> None:
        current().fused(function)(*args, **kwargs)

    return dispatch

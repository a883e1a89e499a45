"""The matrix product, which is the one operation that layers send to the active device."""

from collections.abc import Callable
from contextvars import ContextVar

from scratchnmt.backend.device import Array, current
from scratchnmt.backend.fusion.trace import tracing

product_hook: ContextVar[Callable[..., Array] | None] = ContextVar("product_hook", default=None)
"""While this is set, `hook(multiply, a, b)` makes each product of two matrices in array code."""


def gemm(a: Array, b: Array, out: Array | None = None, accumulate: bool = False) -> Array:
    """`a @ b`, which may be stored in `out` or, with `accumulate`, added to it.

    It is faster than NumPy's own when b is one matrix, since all of a then goes in one product.
    """
    if b.ndim != 2 or tracing.get():
        product = a @ b
    else:
        hook, multiply = product_hook.get(), current().gemm
        product = hook(multiply, rows(a), b) if hook else multiply(rows(a), b)
        product = product.reshape(*a.shape[:-1], b.shape[1])
    if out is None:
        return product
    out[...] = out + product if accumulate else product
    return out


def rows(x: Array) -> Array:
    """`x` as a matrix with one row for each vector: (T, B, H) becomes (T B, H)."""
    return x.reshape(-1, x.shape[-1])

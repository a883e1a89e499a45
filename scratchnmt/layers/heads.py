"""Cutting vectors into heads. Derivation: derivations/27-heads.md."""

from scratchnmt.backend import Array


def split_heads(x: Array, heads: int) -> Array:
    """(T, B, d) as (B, A, T, n): head a has the a-th run of n = d / A elements."""
    steps, batch, size = x.shape
    return x.reshape(steps, batch, heads, size // heads).transpose(1, 2, 0, 3)  # (27.1)


def join_heads(x: Array) -> Array:
    """(B, A, T, n) as (T, B, d). Each of these two functions is the other's backward pass."""
    batch, heads, steps, size = x.shape
    return x.transpose(2, 0, 1, 3).reshape(steps, batch, heads * size)  # (27.3)

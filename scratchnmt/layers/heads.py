"""Cutting vectors into heads. Derivation: derivations/27-heads.md."""

from scratchnmt.backend import Array


def split_heads(x: Array, heads: int) -> Array:
    """A view of x (T, B, d) as (B, A, T, n): head a has the a-th run of n = d / A elements.

    Nothing is copied, so writing into the view joins the heads again, which is (27.3).
    """
    steps, batch, size = x.shape
    return x.reshape(steps, batch, heads, size // heads).transpose(1, 2, 0, 3)  # (27.1)

"""Describing a product of row-major views to cuBLAS, which thinks in column-major matrices.

A row-major matrix, read column by column, is its own transpose. So instead of C = A B we ask for
C^T = B^T A^T, and nothing has to be moved.
"""

from typing import NamedTuple

from scratchnmt.backend.fusion.layout import Layout


class Matrix(NamedTuple):
    """How cuBLAS finds the transpose of one of our matrices."""

    flipped: bool  # whether it must transpose what it reads
    leading: int  # elements from the start of one contiguous run to the start of the next


def describe(x: Layout) -> Matrix | None:
    """None unless the rows, or else the columns, are contiguous and do not overlap."""
    (height, width), (down, across) = x.shape, x.strides
    if (across == 1 or width == 1) and (down >= width or height == 1):
        return Matrix(False, down if height > 1 else width)
    if (down == 1 or height == 1) and (across >= height or width == 1):
        return Matrix(True, across if width > 1 else height)
    return None

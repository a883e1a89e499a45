"""How many threads each kernel is launched with. kernels/common.cuh describes the arrangements."""

import math
from typing import NamedTuple

WARP = 32
FLAT_BLOCKS = 2048
"""Enough to fill the largest card. It is the same on all, so that they add in the same order."""


class Grid(NamedTuple):
    blocks: tuple[int, ...]
    threads: int  # in each block; always whole warps


def threads_for(columns: int, most: int) -> int:
    return min(most, max(1, math.ceil(columns / WARP)) * WARP)


def per_element(shape: tuple[int, ...]) -> Grid:
    threads = threads_for(shape[-1], 256)
    return Grid((math.prod(shape[:-1]), math.ceil(shape[-1] / threads)), threads)


def per_row(shape: tuple[int, ...]) -> Grid:
    """A thread takes about four columns or more, since combining results has a cost."""
    return Grid((math.prod(shape[:-1]),), threads_for(shape[-1] // 4, 512))


def per_query(shape: tuple[int, ...]) -> Grid:
    """A step has few queries and much to read for each, so each gets all the threads it can use."""
    return Grid((math.prod(shape[:-1]),), threads_for(shape[-1], 1024))


def flat(shape: tuple[int, ...]) -> Grid:
    return Grid((min(FLAT_BLOCKS, math.ceil(shape[0] / 1024)),), 256)


ARRANGEMENTS = {rule.__name__: rule for rule in (per_element, per_row, per_query, flat)}
"""By the names that a kernel's GRID line uses."""

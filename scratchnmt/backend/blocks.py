"""Cutting a long job of NumPy's into blocks of rows that stay in the CPU's cache."""

import inspect
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, ParamSpec

from scratchnmt.backend.cores import cores, share_out

P = ParamSpec("P")

BLOCK_ELEMENTS = 1 << 16
"""256 kB of float32, so that the handful of arrays in one job fit a core's level 2 cache."""


def blocks(count: int, width: int = 1) -> Iterator[slice]:
    """Slices that cover `count` rows of `width` elements.

    NumPy makes one pass over its operands for each operation. Ten passes over a large array
    fetch it from memory ten times; ten passes over each block in turn fetch it once.
    """
    size = max(1, BLOCK_ELEMENTS // width)
    return (slice(start, start + size) for start in range(0, count, size))


def independent_rows(*names: str) -> Callable[[Callable[P, None]], Callable[P, None]]:
    """Declare that row n of the named arguments concerns no other row.

    The function is then called once for each block of rows, on all cores. The first name is that of
    the widest argument.
    """

    def decorate(function: Callable[P, None]) -> Callable[P, None]:
        parameters = list(inspect.signature(function).parameters)
        call: Callable[..., None] = function

        @wraps(function)
        def in_blocks(*args: P.args, **kwargs: P.kwargs) -> None:
            given: dict[str, Any] = dict(zip(parameters, args), **kwargs)
            widest, cut = given[names[0]], [name for name in names if given[name] is not None]

            def run(block: slice) -> None:
                call(**given | {name: given[name][block] for name in cut})

            if widest.size:
                share_out(run, list(blocks(len(widest), widest[0].size)), cores())

        return in_blocks

    return decorate

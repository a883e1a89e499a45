"""Device memory: keeping some for graphs, and running out of it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

OUT_OF_MEMORY = re.compile("cudaErrorMemoryAllocation|CUDA_ERROR_OUT_OF_MEMORY|ALLOC_FAILED")
"""As CUDA's runtime, its driver and cuBLAS put it."""


@contextmanager
def memory_errors() -> Iterator[None]:
    """CuPy raises MemoryError for an array. Do the same for a graph, a kernel or a handle."""
    try:
        yield
    except Exception as error:
        if OUT_OF_MEMORY.search(str(error)):
            raise MemoryError(str(error)) from error
        raise


class PrivatePool:
    """Memory for the arrays that CuPy makes within graphs, which remember addresses and not arrays.

    Graphs that never run at the same time can share it, but nothing else may. It borrows from
    CuPy's own pool, so that one limit covers both and memory idle there can serve here.
    """

    def __init__(self, cupy: Any, streams: Iterable[Any]) -> None:
        self.cuda = cupy.cuda
        blocks: list[Any] = []

        def borrow(size: int) -> Any:
            """A pool gives its idle blocks back when memory is short. This list keeps them."""
            blocks.append(cupy.get_default_memory_pool().malloc(size))
            return blocks[-1]

        self.pool = self.cuda.MemoryPool(borrow)
        # A pool also forgets the idle blocks of a stream in which nothing is allocated.
        self.anchors = []
        for stream in streams:
            with stream:
                self.anchors.append(self.pool.malloc(1))

    @contextmanager
    def active(self) -> Iterator[None]:
        with self.cuda.using_allocator(self.pool.malloc):
            yield

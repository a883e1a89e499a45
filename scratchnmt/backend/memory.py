"""Keeping freed memory for the next step, and the garbage collector out of the way."""

import ctypes
import gc
import math
import mmap
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

CACHE_LINE = 64  # bytes
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h


def aligned(shape: tuple[int, ...], dtype: DTypeLike, make: Any = np.empty) -> NDArray[Any]:
    """An array that starts on a cache line."""
    memory = make(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.__array_interface__["data"][0] % CACHE_LINE)


def zeros(shape: tuple[int, ...]) -> NDArray[np.float32]:
    """In float32. A large array takes no memory until it is written to, which NumPy's may."""
    if (size := 4 * math.prod(shape)) < 1 << 18:
        return np.zeros(shape, np.float32)
    try:
        return np.ndarray(shape, np.float32, mmap.mmap(-1, size, access=mmap.ACCESS_COPY))
    except (OSError, OverflowError) as error:
        raise MemoryError from error


@cache
def keep_freed_memory() -> None:
    """Stop glibc from returning a step's arrays to the system, for the rest of this process.

    The next step would take them again, one page fault for every 4 kB, at a tenth of its time.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)  # the most that it allows
        mallopt(M_TRIM_THRESHOLD, 1 << 30)
        mallopt(M_ARENA_MAX, 1)  # what one thread frees, another can use


def return_freed_memory() -> None:
    """Give back what glibc has kept so far, such as the tensors that a model was loaded from."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def no_collection() -> Iterator[None]:
    """Hold off the garbage collector.

    It would search a trace's many small objects again and again. And if it came upon an earlier
    run on a GPU, freeing that run's memory would wait for the device, which spoils a recording.
    """
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()

"""Keeping freed memory for the next step."""

import ctypes
import platform
from functools import cache

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h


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

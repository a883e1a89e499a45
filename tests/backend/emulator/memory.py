"""Device memory and its pools. Memory is handed out full of bytes that read as NaN."""

import ctypes
import math
import weakref
from collections import defaultdict
from contextlib import contextmanager

import numpy as np

from tests.backend.emulator import streams

POISON = 0xFF
MOST_POISONED = 1 << 20  # bytes; only cuBLAS's workspaces are much larger
never_unmapped = []  # so that a stale address gives wrong numbers rather than a crash
idle_pinned = defaultdict(list)


class OutOfMemoryError(MemoryError):
    pass


def at(address, size):
    """Bytes by their address, which does not keep their owner alive."""
    return np.frombuffer((ctypes.c_char * size).from_address(address), np.uint8)


class Pointer:
    def __init__(self, ptr):
        self.ptr = ptr


def fresh(size):
    never_unmapped.append(np.empty(size, np.uint8))
    return Pointer(never_unmapped[-1].ctypes.data)


class MemoryPool:
    """Like CuPy's, it reuses a freed block at once, but only in the stream that allocated it."""

    largest = math.inf  # a test lowers this to run out of memory

    def __init__(self, allocator=fresh):
        self.allocator, self.idle = allocator, defaultdict(list)

    def malloc(self, size):
        if size > self.largest:
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
        rounded = 1 << max(9, (size - 1).bit_length())
        idle = self.idle[streams.current().ptr, rounded]
        block = idle.pop() if idle else self.allocator(rounded)
        start = at(block.ptr, min(size, MOST_POISONED))

        def poison():
            start.fill(POISON)

        streams.submit(poison)
        lent = Pointer(block.ptr)
        weakref.finalize(lent, idle.append, block)
        return lent

    def free_all_blocks(self):
        for idle in self.idle.values():
            idle.clear()


default_pool = MemoryPool()
allocators = [default_pool.malloc]


@contextmanager
def using_allocator(allocator):
    allocators.append(allocator)
    try:
        yield
    finally:
        allocators.pop()


def alloc_pinned_memory(size):
    """Reused as soon as it is dropped, whether or not a transfer still needs it."""
    idle = idle_pinned[size]
    block = idle.pop() if idle else fresh(size)
    lent = (ctypes.c_char * size).from_address(block.ptr)
    weakref.finalize(lent, idle.append, block)
    return lent

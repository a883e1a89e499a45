"""Random bits that are a function of their place, with no state to save or to share.

Each element's bits are a hash of (seed, step, site, row, position, unit). A resumed run, a rank
that holds part of a batch and both halves of a finite difference all see the same draws.
"""

import numpy as np

from scratchnmt.backend.device import Array


def make_key(seed: int, step: int = 0, first_row: int = 0) -> Array:
    """The key of one batch. `first_row` is where this share starts in the global batch."""
    return np.array([seed, step, first_row], np.uint32)


def mix(x: Array) -> Array:
    """Scramble 32-bit integers, with the constants of Chris Wellons's hash `lowbias32`."""
    x = (x ^ (x >> 16)) * np.uint32(0x7FEB352D)
    x = (x ^ (x >> 15)) * np.uint32(0x846CA68B)
    return x ^ (x >> 16)


def random_bits(key: Array, site: int, shape: tuple[int, ...]) -> Array:
    """Uniform 32-bit integers of shape (positions, rows, units)."""
    position, row, unit = (np.arange(size, dtype=np.uint32, like=key) for size in shape)
    seed = np.broadcast_to(key[0:1], shape[:2])  # for each vector, so that all is one kernel
    stream = mix(mix(mix(seed) + key[1:2]) + np.uint32(site))
    vector = mix(mix(stream + key[2:3] + row) + position[:, None])
    return mix(vector[:, :, None] + unit * np.uint32(0x9E3779B9))

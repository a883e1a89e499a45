"""Arrays, matrix products and random bits, on the CPU or on a GPU."""

from scratchnmt.backend.blocks import blocks, independent_rows
from scratchnmt.backend.choose import get_device
from scratchnmt.backend.device import CPU, Array, Device, current
from scratchnmt.backend.fixed import fixed_weights, only_rows
from scratchnmt.backend.ops import (
    FUSABLE,
    empty,
    fusable,
    gemm,
    join_weights,
    once,
    operand,
    rows,
    stack,
    together,
    zeros,
)
from scratchnmt.backend.random import make_key, random_bits

__all__ = [
    "CPU",
    "FUSABLE",
    "Array",
    "Device",
    "blocks",
    "current",
    "empty",
    "fixed_weights",
    "fusable",
    "gemm",
    "get_device",
    "independent_rows",
    "join_weights",
    "make_key",
    "once",
    "only_rows",
    "operand",
    "random_bits",
    "rows",
    "stack",
    "together",
    "zeros",
]

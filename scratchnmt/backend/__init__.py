"""Arrays, matrix products and random bits, on the CPU or on a GPU."""

from scratchnmt.backend.choose import get_device
from scratchnmt.backend.device import CPU, Array, Device, current
from scratchnmt.backend.fixed import fixed_weights, only_rows
from scratchnmt.backend.fusion.resident import Resident, Stateless
from scratchnmt.backend.ops import gemm, rows
from scratchnmt.backend.random import make_key, random_bits

__all__ = [
    "CPU",
    "Array",
    "Device",
    "Resident",
    "Stateless",
    "current",
    "fixed_weights",
    "gemm",
    "get_device",
    "make_key",
    "only_rows",
    "random_bits",
    "rows",
]

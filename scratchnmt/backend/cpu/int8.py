"""Products in 8-bit integers, as array code. Derivation: derivations/22-number-formats.md.

int8.h computes the same with a processor's integer instructions.
"""

from typing import Any

from numpy.typing import DTypeLike

from scratchnmt.backend.cpu.watched import Watched, plain
from scratchnmt.backend.device import Array, Device
from scratchnmt.backend.fixed import derived
from scratchnmt.backend.quantised import quantised


def product(device: Device, a: Array, b: Array) -> Array:
    """`a @ b` in int8 if b holds weights that stay as they are, and otherwise in float32."""
    if not isinstance(b, Watched) or derived.get() is None or b.shape[1] == 1:
        return Device.gemm(device, a, b)
    place: Any = b.__array_interface__["data"], b.shape, b.strides
    _, (whole_b, scale_b) = device.once(place, lambda: (b, quantised(plain(b).T)))
    whole_a, scale_a = quantised(a)
    return Device.gemm(device, whole_a, whole_b.T) * scale_a * scale_b.T  # (22.9)


class Int8Device(Device):
    """NumPy has no fast product of integers, so this gives the results without the speed."""

    precision = "int8"
    gemm = product

    def describe(self) -> str:
        return "cpu (int8)"

    def weights(self, size: int, dtype: DTypeLike) -> Array:
        return self.zeros((size,), dtype).view(Watched)

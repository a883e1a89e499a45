"""Products in 8-bit integers, as array code. Derivation: derivations/22-number-formats.md.

int8.h computes the same with a processor's integer instructions.
"""

from typing import Any

from numpy.typing import DTypeLike

from scratchnmt.backend.cpu.watched import Watched, plain
from scratchnmt.backend.device import Array, Device
from scratchnmt.backend.fixed import derived
from scratchnmt.backend.quantised import quantised

WIDE, PEAKED = 8, 6
"""A product with so many outputs for each input is the vocabulary projection. There a vector goes
in twice if its largest element is so many times its root mean square."""


def product(device: Device, a: Array, b: Array) -> Array:
    """`a @ b` in int8 if b holds weights that stay as they are, and otherwise in float32."""
    if not isinstance(b, Watched) or derived.get() is None or b.shape[1] == 1:
        return Device.gemm(device, a, b)
    place: Any = b.__array_interface__["data"], b.shape, b.strides
    _, (whole_b, scale_b) = device.once(place, lambda: (b, quantised(plain(b).T)))

    def once(x: Array) -> tuple[Array, Array]:
        whole, scale = quantised(x)
        return Device.gemm(device, whole, whole_b.T) * scale * scale_b.T, whole * scale  # (22.9)

    out, rounded = once(a)
    if b.shape[1] >= WIDE * len(b):
        peaked = (a**2).max(axis=1) > PEAKED**2 * (a**2).mean(axis=1)
        out[peaked] += once((a - rounded)[peaked])[0]  # (22.10)
    return out


class Int8Device(Device):
    """NumPy has no fast product of integers, so this gives the results without the speed."""

    precision = "int8"
    gemm = product

    def describe(self) -> str:
        return "cpu (int8)"

    def weights(self, size: int, dtype: DTypeLike) -> Array:
        return self.zeros((size,), dtype).view(Watched)

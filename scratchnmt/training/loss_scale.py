"""Keeping small gradients within the range of fp16. Derivation: derivations/22-number-formats.md.

The scale lives on the device and changes there, so a traced step never waits for the host.
"""

import numpy as np

from scratchnmt.backend import Array, Device, Resident

FIRST_SCALE, LARGEST_SCALE = 2.0**16, 2.0**24
PATIENCE = 2000  # updates without an overflow, after which a larger scale is tried


def unscale(grads: Array, scale: Array) -> None:
    """Divides grads (N,) by scale (1,), a power of two."""
    grads *= 1 / scale  # (22.5)


def adjust_scale(norm: Array, patience: int, largest: float, scale: Array, calm: Array) -> None:
    """Halves or doubles scale (1,). calm (1,) counts the updates since it last changed."""
    finite = np.isfinite(norm)
    due = finite & (calm + 1 >= patience)
    scale[...] = np.where(finite, np.where(due, 2 * scale, scale), scale / 2)  # (22.6)
    scale[...] = np.minimum(np.maximum(scale, 1), largest)
    calm[...] = np.where(finite & ~due, calm + 1, 0)


class LossScale:
    """The factor by which the loss is multiplied. In every precision but fp16 it stays at 1."""

    value, calm = Resident(), Resident()

    def __init__(self, device: Device, dtype: np.dtype[np.floating]) -> None:
        self.device, self.dynamic = device, device.precision == "fp16"
        self.value = device.from_host(np.array([FIRST_SCALE if self.dynamic else 1], dtype))
        self.calm = device.zeros((1,), np.int32)

    def remove_from(self, grads: Array) -> None:
        if self.dynamic:
            unscale(grads, self.value)

    def adjust(self, norm: Array) -> None:
        """Learn from the norm of the gradient that was computed at the present scale."""
        if self.dynamic:
            adjust_scale(norm, PATIENCE, LARGEST_SCALE, self.value, self.calm)

    def save(self) -> list[float] | None:
        """What `restore` takes, or None if there is nothing to remember."""
        arrays = self.value, self.calm
        return [self.device.to_host(array).item() for array in arrays] if self.dynamic else None

    def restore(self, saved: list[float] | None) -> None:
        """A run that comes from another precision starts afresh, and one that leaves forgets."""
        if self.dynamic and saved:
            self.value[...], self.calm[...] = saved

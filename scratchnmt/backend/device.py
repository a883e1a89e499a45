"""The NumPy device, whose methods are also everything that another device must provide."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from scratchnmt.backend.cores import sharing_cores, side_by_side
from scratchnmt.backend.fixed import derived, live_rows, only_rows, setting
from scratchnmt.backend.memory import keep_freed_memory
from scratchnmt.backend.multiply import multiply, multiply_rows

T = TypeVar("T")

Array: TypeAlias = NDArray[Any]
"""A NumPy array or, on a GPU, a CuPy array. NumPy's functions accept both."""


class Device:
    """Where arrays live and how products are computed. This base class is NumPy on the CPU."""

    name = "cpu"
    precision = "fp32"
    kernels_in_use = "numpy"
    graphs = False
    """Whether `graph` records."""
    steps_between_reads = 1
    """How many steps a search takes before it looks at who has finished."""

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make this the device that layers compute on, within a `with` block."""
        with setting(_current, self), sharing_cores() if type(self) is Device else nullcontext():
            yield

    def describe(self) -> str:
        return self.name

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return np.empty(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        return np.zeros(shape, dtype)

    def operand(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        """`empty`, for what kernels write and products read. A GPU may add a 16-bit copy."""
        return self.empty(shape, dtype)

    def from_host(self, array: Array) -> Array:
        """The NumPy array on this device. The result may share its memory."""
        return array

    def to_host(self, array: Array) -> Array:
        """The device array as a NumPy array. The result may share its memory."""
        return array

    def gemm(self, a: Array, b: Array, out: Array, accumulate: bool) -> None:
        """`out = a @ b`, or `out += a @ b`, for two matrices or two stacks of matrices."""
        live = live_rows.get()
        if live is not None and a.shape[:-1] == live.shape and not live.all():
            multiply_rows(np.flatnonzero(live), a, b, out, accumulate)
        else:
            multiply(a, b, out, accumulate)

    def fused(self, function: Callable[..., None]) -> Callable[..., None]:
        """What runs in place of a `@fusable` function: here, the function itself."""
        return function

    def graph(self, function: Callable[..., None], recordable: bool = True) -> Callable[..., None]:
        """Prepare `function`, which takes device arrays, to be called often with host arrays.

        It must leave its results in arrays that outlive the call and read nothing back to the
        host, because a device may record it once for each set of shapes and then only replay it.
        A function that is not known to keep these rules is not `recordable`.
        """
        keep_freed_memory()
        return function

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """`compute()`, which depends on weights alone. Under `fixed_weights` it runs only once."""
        kept = derived.get()
        if kept is None:
            return compute()
        if key not in kept:
            with only_rows(None):
                kept.setdefault(key, compute())  # another thread may be using its own by now
        result: T = kept[key]
        return result

    def recall(self, store: dict[Any, Any] | None) -> dict[Any, Any] | None:
        """What to give `fixed_weights`, from a caller's store that lasts from search to search.

        Only a device that notices edits to the weights can keep anything there.
        """
        return None

    def bucket(self, size: int) -> int:
        """The size to pad an axis to. A GPU rounds up, so that it has few shapes to record."""
        return size

    def together(self, *tasks: Callable[[], Any]) -> list[Any]:
        """The results of tasks that share no output, which a device may run side by side."""
        return side_by_side(tasks)

    def mirror(self, weights: Array) -> None:
        """Note that a flat buffer holds new weights. A device may keep a copy in its own form."""

    def distrust(self) -> None:
        """Remember that this device's kernels disagree with the array code as it is now."""

    def synchronize(self) -> None:
        """Wait for all queued work."""


CPU = Device()
_current: ContextVar[Device] = ContextVar("device", default=CPU)


def current() -> Device:
    """The active device."""
    return _current.get()

"""The NumPy device, whose methods are also everything that another device must provide."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from scratchnmt.backend.cores import sharing_cores
from scratchnmt.backend.fixed import derived, setting
from scratchnmt.backend.memory import keep_freed_memory
from scratchnmt.backend.multiply import multiply

T = TypeVar("T")

Array: TypeAlias = NDArray[Any]
"""A NumPy array or, on a GPU, a CuPy array. NumPy's functions accept both."""


class Device:
    """Where arrays live and how products are computed. This base class is NumPy on the CPU."""

    name = "cpu"
    precision = "fp32"
    kernels_in_use = "numpy"
    untraced: dict[str, str] = {}  # noqa: RUF012
    """Why each function that could not be traced runs as array code."""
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

    def weights(self, size: int, dtype: DTypeLike) -> Array:
        """`zeros`, for the flat buffer that holds a model's parameters."""
        return self.zeros((size,), dtype)

    def from_host(self, array: Array) -> Array:
        """The NumPy array on this device. The result may share its memory."""
        return array

    def to_host(self, array: Array) -> Array:
        """The device array as a NumPy array. The result may share its memory."""
        return array

    def gemm(self, a: Array, b: Array) -> Array:
        """`a @ b` in array code, for two matrices."""
        out = np.empty((len(a), b.shape[1]), np.result_type(a, b))
        multiply(a, b, out)
        return out

    def bind(self, function: Callable[..., T], *args: Any) -> Callable[[], T] | None:
        """A program that does what `function(*args)` does. None if that has to run as array code.

        Each call works on the same arrays, and returns the same ones, filled anew. The arguments
        may be nested. Under `fixed_weights` a program is kept for other arrays of these shapes.
        """
        return None

    def run(self, function: Callable[..., T], *args: Any) -> T:
        program = self.bind(function, *args)
        return program() if program else function(*args)

    def graph(self, function: Callable[..., None], *uses: Any) -> Callable[..., None]:
        """Prepare `function`, which takes device arrays, to be called often with host arrays.

        It leaves its results in `Resident` arrays. A device may trace it once for each set of
        shapes, and again if anything changes in the objects that it `uses` or in their code.
        """
        keep_freed_memory()
        return function

    def launches(self, function: Callable[..., None], *args: Any) -> list[Any] | None:
        """`bind`, as a list of (scope, whether it is a product, one launch), for `--profile`."""
        return None

    def run_mirrored(self, dispatch: Callable[..., None], function: Any, *args: Any) -> None:
        """Call a function that has a hand-written kernel, from array code."""
        function(*args)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """`compute()`, which depends on weights alone. Under `fixed_weights` it runs only once."""
        kept = derived.get()
        if kept is None:
            return compute()
        if key not in kept:
            kept.setdefault(key, compute())  # another thread may be using its own by now
        result: T = kept[key]
        return result

    def cached(self, store: dict[Any, Any] | None, *uses: Any) -> dict[Any, Any] | None:
        """What to give `fixed_weights`, from a caller's store that lasts from search to search.

        Only a device that notices edits to the weights, and to what the search `uses`, can keep
        anything there.
        """
        return None

    def bucket(self, size: int) -> int:
        """The size to pad an axis to. A GPU rounds up, so that it has few shapes to record."""
        return size

    def synchronize(self) -> None:
        """Wait for all queued work."""


CPU = Device()
_current: ContextVar[Device] = ContextVar("device", default=CPU)


def current() -> Device:
    """The active device."""
    return _current.get()

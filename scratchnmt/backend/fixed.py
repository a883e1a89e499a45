"""What a search or a scoring pass promises the device, so that it can save work."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from numpy.typing import NDArray

T = TypeVar("T")

derived: ContextVar[dict[Any, Any] | None] = ContextVar("derived", default=None)
live_rows: ContextVar[NDArray[Any] | None] = ContextVar("live_rows", default=None)


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def fixed_weights(kept: dict[Any, Any] | None = None) -> Iterator[None]:
    """Promise that no weight changes within a `with` block.

    What is computed from the weights alone is then computed once. It is stored in `kept`, which
    may serve a later block too, as long as the weights stay as they are.
    """
    outer = derived.get()
    with setting(derived, next(found for found in (kept, outer, {}) if found is not None)):
        yield


@contextmanager
def only_rows(live: NDArray[Any] | None) -> Iterator[None]:
    """Promise that within a `with` block, row r of a result is needed only if live[r] is not 0."""
    with setting(live_rows, live):
        yield

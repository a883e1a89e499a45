"""What a search or a scoring pass promises the device, so that it can save work."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from scratchnmt.backend.fusion.trace import View, tracing
from scratchnmt.backend.trees import leaves

T = TypeVar("T")

derived: ContextVar[dict[Any, Any] | None] = ContextVar("derived", default=None)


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
def only_rows(live: Any, hypotheses: Any) -> Iterator[None]:
    """Promise that what is computed from `hypotheses` is needed only in rows where live is not 0.

    The first of their arrays has one row for each. A program may leave anything in the other rows.
    Array code computes them all the same.
    """
    if (trace := tracing.get()) is None:
        yield
        return
    for array in leaves(hypotheses):
        array.buffer.by_hypothesis = True
    leaves(hypotheses)[0].buffer.groups = len(live)
    trace.live = View(live.buffer, live.offset, live.layout)
    yield
    trace.live = None

"""Indexing a stand-in by arrays: gathers, scatters and `np.add.at`."""

import operator
from functools import partial
from typing import Any

import numpy as np

from scratchnmt.backend.fusion.layout import broadcast, extent, strided
from scratchnmt.backend.fusion.resident import resident
from scratchnmt.backend.fusion.trace import NotTraceableError, Operator, current_trace
from scratchnmt.backend.fusion.traced import Traced, fitted, implements, lifted, new, write
from scratchnmt.backend.quantised import Quantised


def counting_axis(index: Any, limit: int) -> int | None:
    """If a host array is 0, 1, 2, ... along one axis, which one that is, counted from the end."""
    if type(index) is Traced or not 0 < index.size <= limit or index.size not in index.shape:
        return None
    counts = np.array_equal(index.ravel(), np.arange(index.size))
    return index.shape.index(index.size) - index.ndim if counts else None


def located(x: Traced, parts: tuple[Any, ...]) -> tuple[Traced, Any, tuple[int, int]]:
    """`x[parts]` as a view, how far each of its elements must be moved, and the extremes of that.

    An index that only counts, as in `x[np.arange(n), ids]`, becomes a stride of the view.
    """
    is_array = [not (p is None or p is ... or type(p) is slice) for p in parts]
    whole = x[tuple(slice(None) if array else p for p, array in zip(parts, is_array))]
    ellipsis = next((k for k, p in enumerate(parts) if p is ...), len(parts))
    places = [k for k, array in enumerate(is_array) if array]
    indices = {
        k if k < ellipsis else whole.ndim - len(parts) + k: (
            parts[k] if type(parts[k]) is Traced else np.asarray(parts[k])
        )
        for k in places
    }
    if any(index.dtype.kind not in "iu" for index in indices.values()):
        raise NotTraceableError("it indexes by a mask, so that a shape depends on values")
    shape = np.broadcast_shapes(*(index.shape for index in indices.values()))
    strides, moving = [0] * len(shape), []
    for axis, index in indices.items():
        n, stride = whole.shape[axis], whole.layout.strides[axis]
        if (counted := counting_axis(index, n)) is not None:
            strides[counted] += stride
        else:
            moving.append((lifted(index), n, stride))

    # As in NumPy, the indices' axes come first unless the indices are neighbours.
    first = min(indices) if places[-1] - places[0] < len(places) else 0
    axes = [a for k, a in enumerate(zip(whole.shape, whole.layout.strides)) if k not in indices]
    behind = len(axes) - first
    axes[first:first] = zip(shape, strides)
    view = whole.viewed(strided([n for n, _ in axes], [s for _, s in axes], x.dtype))
    if not moving:
        return view, 0, (0, 0)
    distance = new(np.broadcast_shapes(*(index.shape for index, _, _ in moving)), np.int64)
    checks = ["CLAMPED" if index.buffer.is_partial else "WITHIN" for index, _, _ in moving]
    form = " + ".join(
        f"{check}({{{3 * k}}}, {{{3 * k + 1}}}) * {{{3 * k + 2}}}" for k, check in enumerate(checks)
    )
    current_trace().add(Operator(form), (distance,), tuple(v for axis in moving for v in axis))
    reach = extent([n for _, n, _ in moving], [stride for _, _, stride in moving])
    return view, distance[(..., *[None] * behind)], reach


@implements(operator.getitem)
def gather(x: Traced, parts: tuple[Any, ...]) -> Any:
    if isinstance(table := x.buffer.array, Quantised) and len(parts) == 1:
        is_ids = type(ids := lifted(parts[0])) is Traced and ids.dtype.kind == "i"
        if x.shape == table.shape and x.layout.is_dense and is_ids:
            return table.rows(ids, partial(resident, current_trace()))
    view, distance, reach = located(x, parts)
    out = new(view.shape, x.dtype)
    current_trace().add(Operator("{0}", "", "gather", reach), (out,), (view, distance))
    return out


@implements(operator.setitem)
def scatter(x: Traced, parts: tuple[Any, ...], value: Any) -> None:
    mask: Any = parts[0]
    if len(parts) == 1 and getattr(mask, "dtype", None) == np.bool_ and np.isscalar(value):
        x[...] = np.where(mask[(..., *[None] * (x.ndim - mask.ndim))], value, x)  # type: ignore[call-overload]
    else:
        view, distance, reach = located(x, parts)
        write(Operator("{0}", "", "scatter", reach), view, fitted(value, view.shape), distance)


@implements(np.take)
def take(x: Any, indices: Any, axis: int | None = None) -> Any:
    x = lifted(x) if axis is not None else lifted(x).ravel()
    return gather(x, (*[slice(None)] * ((axis or 0) % x.ndim), indices))


def along(x: Any, indices: Any, axis: int) -> tuple[Any, ...]:
    parts = list(np.ix_(*map(np.arange, x.shape)))
    parts[axis] = indices
    return tuple(parts)


@implements(np.take_along_axis)
def take_along_axis(x: Any, indices: Any, axis: int = -1) -> Any:
    return gather(lifted(x), along(x, indices, axis))


@implements(np.put_along_axis)
def put_along_axis(x: Any, indices: Any, values: Any, axis: int) -> None:
    scatter(lifted(x), along(x, indices, axis), values)


@implements(np.add.at)
def add_at(table: Any, ids: Any, values: Any) -> None:
    """The one form that has a kernel: whole rows are added into a matrix."""
    if type(table) is not Traced or type(ids) is tuple or not table.layout.is_dense:
        raise NotTraceableError("it calls np.add.at on something other than the rows of an array")
    ids = lifted(ids)
    values = lifted(np.asarray(values) if np.isscalar(values) else values)
    values = values.viewed(broadcast(values.layout, ids.shape + table.shape[1:]))
    rows = values.astype(table.dtype, copy=False).ravel().reshape(ids.size, -1)
    checked = new((ids.size,), np.int32)
    trace = current_trace()
    trace.add(Operator("WITHIN({0}, {1})"), (checked,), (ids.reshape(-1), len(table)))
    trace.device.launch("add_rows", (table,), rows, checked, table.reshape(len(table), -1))

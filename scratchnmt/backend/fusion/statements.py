"""Formulas as a kernel sees them: some axes count rows, and at most two are loops within a row."""

import math
from functools import cache
from typing import Any, NamedTuple

from scratchnmt.backend.fusion.layout import Layout, Shape, extent, merged, remembered
from scratchnmt.backend.fusion.trace import Operator

MAP = Operator("")
STRIP = 1024
"""A long array of one axis is cut into rows of this many elements, or of a divisor of it."""


class Access(NamedTuple):
    """The elements of a buffer that a statement reads or writes, for a given number of rows."""

    slot: int  # which of the stage's buffers
    offset: int
    window: tuple[int, int]  # the first and the last place that row 0 touches
    rows: tuple[tuple[int, int], ...]  # the axes (length, stride) that count rows, merged
    strides: Shape  # of the loops within a row
    is_indexed: bool
    row_shape: Shape  # as `rows`, but not merged
    row_strides: Shape

    @property
    def place(self) -> tuple[Any, ...]:
        """Two accesses of one loop that agree in this touch the same element at the same time."""
        return self.slot, self.offset, self.rows, self.strides if any(self.strides) else ()

    def overlaps(self, other: "Access") -> bool:
        """Within one row."""
        return self.window[0] <= other.window[1] and other.window[0] <= self.window[1]


def stay_in_their_rows(*accesses: Access) -> bool:
    """Whether no element is touched by two different rows."""
    rows, (low, high) = accesses[0].rows, accesses[0].window
    for other in accesses[1:]:
        if other.rows != rows:
            return False
        low, high = min(low, other.window[0]), max(high, other.window[1])
    return are_apart(rows, high - low + 1)


@remembered
def are_apart(rows: tuple[tuple[int, int], ...], width: int) -> bool:
    for stride, length in sorted((abs(stride), length) for length, stride in rows):
        if stride < width:
            return False
        width += (length - 1) * stride
    return True


class Geometry:
    """The axes of a formula whose operands have these layouts, without those of length 1."""

    def __init__(self, operator: Operator, layouts: tuple[Layout, ...]) -> None:
        result = layouts[0].shape
        kept = [axis for axis, n in enumerate(result) if n != 1]
        shape, axes = [result[axis] for axis in kept], len(result)
        is_long = axes == 1 and result[0] > STRIP and not operator.reduction
        cut = width if is_long and (width := math.gcd(result[0], STRIP)) >= 64 else 0
        if cut:
            shape = [shape[0] // cut, cut]
        self.free = len(shape)  # how many axes are not reduced
        if operator.reduction:
            shape.append(layouts[1].shape[-1])
            kept, axes = [*kept, axes], axes + 1
        self.shape = tuple(shape)

        self.strides: list[Shape] = []
        for k, layout in enumerate(layouts):
            own = (*layout.strides, 0) if operator.reduction and k == 0 else layout.strides
            padded = (0,) * (axes - len(own)) + own
            self.strides.append(
                (padded[0] * cut, padded[0]) if cut else tuple(padded[a] for a in kept)
            )
        indexed = {"scatter": 0, "gather": 1}.get(operator.indexed)
        self.reaches = [operator.reach if k == indexed else None for k in range(len(layouts))]
        self.spans = [window(shape, *each) for each in zip(self.strides, self.reaches)]
        self.choose_rows(operator.reduction)
        self.within_rows = cache(self.within_rows)  # type: ignore[method-assign]

    def choose_rows(self, reduction: str) -> None:
        """`splits` has, for each number of rows that would do, how many axes count them."""
        free, inputs = self.free, self.strides[1:]
        self.by_columns = False  # whether a reduction runs down the columns, and not along rows
        if reduction:
            along = all(s[-1] in (0, 1) for s in inputs) and any(s[-1] for s in inputs)
            self.by_columns = free > 0 and not along and all(s[-2] in (0, 1) for s in inputs)
            best = max(free - (self.by_columns or reduction == "dot"), 0)
            options = {best, free, max(free - 1, min(free, 1))}
        else:
            best = max(free - 1, 0)
            options = {best, free, max(free - 2, min(best, 1))}
        self.splits = {math.prod(self.shape[:axes]): axes for axes in options}
        self.best_rows = math.prod(self.shape[:best])
        self.transposed = {n: self.by_columns and axes < free for n, axes in self.splits.items()}
        self.loops = {
            n: self.shape[axes:][:: -1 if self.transposed[n] else 1]
            for n, axes in self.splits.items()
        }

    def within_rows(self, rows: int) -> list[tuple[Any, ...]]:
        """For each operand, the fields of its `Access` if its offset were 0."""
        axes, step = self.splits[rows], -1 if self.transposed[rows] else 1
        outer, inner = self.shape[:axes], self.shape[axes:]
        return [
            (
                window(inner, strides[axes:], reach),
                merged(outer, strides[:axes]),
                strides[axes:][::step],
                reach is not None,
                outer,
                strides[:axes],
            )
            for strides, reach in zip(self.strides, self.reaches)
        ]


geometry = remembered(Geometry)


def window(shape: Any, strides: Shape, reach: Any) -> tuple[int, int]:
    (low, high), (below, above) = extent(shape, strides), reach or (0, 0)
    return low + below, high + above


class Statement:
    """A formula of a stage. An operand is (slot, offset, layout), or the class of a number.

    Operand 0 is the result.
    """

    def __init__(self, number: int, operator: Operator, operands: tuple[Any, ...]) -> None:
        self.number, self.operator, self.operands = number, operator, operands
        self.dtype = operands[0][2].dtype
        self.views = [k for k, x in enumerate(operands) if type(x) is tuple]
        plain = operator._replace(form="") if operator.reduction or operator.indexed else MAP
        self.geometry = geometry(plain, tuple([operands[k][2] for k in self.views]))
        self.by_rows: dict[int, list[Any]] = {}

    def accesses(self, rows: int) -> list[Any]:
        """The operands, with an `Access` for each view."""
        if rows not in self.by_rows:
            found = self.by_rows[rows] = list(self.operands)
            for k, ((low, high), *others) in zip(self.views, self.geometry.within_rows(rows)):
                slot, offset, _ = found[k]
                found[k] = Access(slot, offset, (offset + low, offset + high), *others)
        return self.by_rows[rows]

"""Cutting a stage of formulas into kernels, and each kernel into loops.

A kernel works on rows that know nothing of each other: each is a task for a CPU's thread or a
GPU's block. So a formula can join the kernel that computes its inputs if each of its rows reads
only what the same row has written. Within a row, formulas of one shape share a loop, and pass
their values on in registers.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from scratchnmt.backend.fusion.layout import Shape
from scratchnmt.backend.fusion.statements import Access, Statement, stay_in_their_rows

MOST_STATEMENTS = 100  # in a kernel; a GPU passes at most 4 kB of arguments

Conflict = tuple[Statement, int, int]
"""An earlier statement, its operand and ours, where at least one of the two is written."""


@dataclass(eq=False)
class Loop:
    shape: Shape  # no axes for what is computed once in a row
    statements: list[Statement] = field(default_factory=list)
    reduction: Statement | None = None


@dataclass(eq=False)
class Kernel:
    rows: int
    possible_rows: list[int]
    statements: list[Statement]
    reduces: bool
    loops: list[Loop] = field(default_factory=list)
    homes: dict[Statement, Loop] = field(default_factory=dict)
    forwarded: dict[tuple[Statement, int], Statement] = field(default_factory=dict)
    """For an operand that need not be loaded, the statement whose value it is."""


def kernels_of(statements: list[Statement]) -> list[Kernel]:
    kernels: list[Kernel] = []
    home: dict[Statement, Kernel] = {}
    conflicts = conflicts_of(statements)
    for statement in statements:
        after = max(
            (kernels.index(home[other]) for other, _, _ in conflicts[statement]), default=-1
        )
        inside = [c for c in conflicts[statement] if home[c[0]] is kernels[after]]
        tries = [(kernels[after], inside)] if inside else []
        tries += [(later, []) for later in reversed(kernels[after + 1 :])]
        kernel = next((k for k, within in tries if join(k, statement, within)), None)
        if kernel is None:
            reduces = bool(statement.operator.reduction)
            kernel = Kernel(
                statement.geometry.best_rows, [*statement.geometry.splits], [statement], reduces
            )
            kernels.insert(after + 1, kernel)  # early, so that a long chain stays the last
        home[statement] = kernel
    for kernel in kernels:
        for statement in gathers_last(kernel.statements, conflicts):
            place(kernel, statement, [c for c in conflicts[statement] if home[c[0]] is kernel])
    return kernels


def conflicts_of(statements: list[Statement]) -> dict[Statement, list[Conflict]]:
    touched: dict[int, list[tuple[Statement, int, int, int]]] = defaultdict(list)
    found = {}
    for statement in statements:
        spans = []
        for k, (low, high) in zip(statement.views, statement.geometry.spans):
            slot, offset, _ = statement.operands[k]
            spans.append((k, touched[slot], offset + low, offset + high))
        found[statement] = [
            (other, theirs, ours)
            for ours, earlier, low, high in spans
            for other, theirs, first, last in earlier
            if not (ours and theirs) and first <= high and low <= last
        ]
        for k, earlier, low, high in spans:
            earlier.append((statement, k, low, high))
    return found


def gathers_last(statements: list[Statement], conflicts: Any) -> list[Statement]:
    """Each gather waits for what needs it, so that it shares that loop and is never stored."""
    ordered: list[Statement] = []
    waiting: list[Statement] = []
    for statement in statements:
        due = [other for other in waiting if any(c[0] is other for c in conflicts[statement])]
        waiting = [other for other in waiting if other not in due]
        ordered += due
        (waiting if statement.operator.indexed == "gather" else ordered).append(statement)
    return ordered + waiting


def same_elements(first: Access, second: Access) -> bool:
    return first.place == second.place and not (first.is_indexed or second.is_indexed)


def join(kernel: Kernel, statement: Statement, conflicts: list[Conflict]) -> bool:
    """Add the statement to the kernel if that is right, and leaves enough rows to share out."""

    def is_right(rows: int) -> bool:
        for other, theirs, ours in conflicts:
            pair = other.accesses(rows)[theirs], statement.accesses(rows)[ours]
            if not (stay_in_their_rows(*pair) or (same_elements(*pair) and same_row(other, rows))):
                return False
        return True

    def same_row(other: Statement, rows: int) -> bool:
        return other.geometry.loops[rows] == statement.geometry.loops[rows]

    possible = [n for n in kernel.possible_rows if n in statement.geometry.splits and is_right(n)]
    reduces, wanted = (
        bool(statement.operator.reduction),
        max(kernel.rows, statement.geometry.best_rows),
    )
    if not possible or len(kernel.statements) == MOST_STATEMENTS:
        return False
    if wanted in possible and (conflicts or wanted == kernel.rows):
        kernel.rows = wanted
    elif kernel.rows in possible and (kernel.reduces or reduces):
        pass
    elif reduces and conflicts:
        kernel.rows = max(possible)
    else:
        return False
    kernel.possible_rows, kernel.reduces = possible, kernel.reduces or reduces
    kernel.statements.append(statement)
    return True


def place(kernel: Kernel, statement: Statement, conflicts: list[Conflict]) -> None:
    """Put a statement into the loop that computes its inputs if it can be, or into a later one."""
    loops, shape = kernel.loops, statement.geometry.loops[kernel.rows]
    earliest, home, sources = 0, None, {}
    for other, theirs, ours in conflicts:
        first, second = other.accesses(kernel.rows)[theirs], statement.accesses(kernel.rows)[ours]
        if not first.overlaps(second):
            continue
        index = loops.index(kernel.homes[other])
        same, is_result = (
            same_elements(first, second),
            other is loops[index].reduction and not theirs,
        )
        shares = same and loops[index].shape == shape and not is_result
        shares &= not (statement.operator.reduction and ours == 0)
        if index + (not shares) >= earliest:
            earliest, home = index + (not shares), loops[index] if shares else None
        if theirs == 0 and ours:  # the last write counts
            is_number = same and not any(first.strides)
            sources[ours] = (other, None if is_number else loops[index] if shares else False)

    reduces = bool(statement.operator.reduction)
    fitting = [x for x in loops[earliest:] if x.shape == shape and not (reduces and x.reduction)]
    if statement.operator.indexed and shape and fitting[-1:] != loops[-1:]:
        fitting = []
    if not fitting:
        fitting = [Loop(shape)]
        loops.insert(len(loops) if shape else earliest, fitting[0])
    loop = home if home in fitting else fitting[-1 if shape else 0]
    loop.statements.append(statement)
    kernel.homes[statement] = loop
    if reduces:
        loop.reduction = statement
    for operand, (source, where) in sources.items():
        if where is None or where is loop:
            kernel.forwarded[statement, operand] = source

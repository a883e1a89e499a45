"""Writing a kernel in the words of kernels/common.cuh, which the CPU and a GPU both compile.

Sizes, strides, addresses and constants are read from the array `p`, so that one text serves every
shape of batch. The text is the work for one `row`.
"""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend.fusion.plan import Kernel, Loop
from scratchnmt.backend.fusion.statements import Access, Statement, stay_in_their_rows
from scratchnmt.backend.fusion.trace import c_type

CACHE_LINE = 64  # bytes


class Slot(NamedTuple):
    """What a kernel knows of a buffer."""

    dtype: np.dtype[Any]  # in memory
    is_private: bool  # whether nothing outside this stage or, later, this kernel touches it


class Source(NamedTuple):
    text: str
    words: list[int]  # p, in which an address is as yet only a distance from its slot's origin
    addresses: list[tuple[int, int]]  # the place in p and the slot of each address
    constants: list[tuple[int, int, int]]  # the place in p, the formula and its argument
    rows: int
    work: int  # elements, over all rows and loops
    loops: list[tuple[int, ...]]  # their shapes
    scratch: int  # bytes that a thread needs for itself
    first: int  # the number of its most costly statement
    stored: list[int]  # the numbers of the statements whose results others read


class Writer:
    """With `has_scratch`, an array that no other row reads lies in memory that all rows reuse."""

    def __init__(self, kernel: Kernel, slots: list[Slot], has_scratch: bool) -> None:
        self.kernel, self.slots = kernel, slots
        self.words: list[int] = []
        self.addresses: list[tuple[int, int]] = []
        self.constants: list[tuple[int, int, int]] = []
        self.head: list[str] = []
        self.names: dict[Any, str] = {}
        self.operands = {s: s.accesses(kernel.rows) for s in kernel.statements}
        self.numbers = {s: k for k, s in enumerate(kernel.statements)}
        touched: dict[int, list[Access]] = defaultdict(list)
        self.loaded = set()
        for statement, operands in self.operands.items():
            for k in statement.views:
                touched[operands[k].slot].append(operands[k])
                if k and (statement, k) not in kernel.forwarded:
                    self.loaded.add(operands[k].slot)
        self.scratch, self.in_scratch = 0, {}
        for slot, accesses in touched.items():
            is_own = has_scratch and slots[slot].is_private and slot in self.loaded
            if is_own and stay_in_their_rows(*accesses):
                low, high = min(a.window[0] for a in accesses), max(a.window[1] for a in accesses)
                size = slots[slot].dtype.itemsize
                self.in_scratch[slot] = self.scratch - low * size
                self.scratch += ((high - low + 1) * size // CACHE_LINE + 1) * CACHE_LINE

    def source(self) -> Source:
        kernel = self.kernel
        body = [line for loop in kernel.loops for line in self.loop(loop)]
        shapes = [loop.shape for loop in kernel.loops]
        return Source(
            "".join(f"  {line}\n" for line in (*self.head, *body)),
            self.words,
            self.addresses,
            self.constants,
            kernel.rows,
            kernel.rows * sum(map(math.prod, shapes)),
            shapes,
            self.scratch,
            max(kernel.statements, key=lambda s: math.prod(s.geometry.shape)).number,
            [s.number for s in kernel.statements if not self.slots[s.operands[0][0]].is_private],
        )

    def word(self, value: int) -> str:
        self.words.append(value)
        return f"p[{len(self.words) - 1}]"

    def declare(self, kind: str, letter: str, value: str) -> str:
        name = f"{letter}{len(self.head)}"
        self.head.append(f"{kind} const {name} = {value};")
        return name

    def constant(self, statement: Statement, k: int) -> str:
        self.constants.append((len(self.words), statement.number, k - 1))
        if issubclass(statement.operands[k], float | np.floating):
            return self.declare("double", "c", f"as_double({self.word(0)})")
        return self.declare("long long", "c", self.word(0))

    def coordinates(self, shape: tuple[int, ...]) -> list[str]:
        """Of this row, among rows that have several axes."""
        if shape not in self.names:
            rest, found = "row", []
            for length in shape[:0:-1]:
                n = self.declare("unsigned", "n", self.word(length))
                found.append(self.declare("unsigned", "r", f"{rest} % {n}"))
                rest = self.declare("unsigned", "r", f"{rest} / {n}")
            self.names[shape] = " ".join([rest, *found[::-1]])
        return self.names[shape].split()

    def pointer(self, access: Access) -> str:
        """To the first element of the access in this row."""
        key = access.slot, access.offset, access.rows
        if key not in self.names:
            dtype = self.slots[access.slot].dtype
            kind, start = f"{c_type(dtype)}*", access.offset * dtype.itemsize
            if access.slot in self.in_scratch:
                value = f"({kind})(scratch + {self.word(self.in_scratch[access.slot] + start)})"
            else:
                self.addresses.append((len(self.words), access.slot))
                value = f"({kind}){self.word(start)}"
                steps: Any = [("row", stride) for _, stride in access.rows]
                if len(steps) > 1:
                    steps = zip(self.coordinates(access.row_shape), access.row_strides)
                value += "".join(f" + {r} * {self.word(stride)}" for r, stride in steps if stride)
            self.names[key] = self.declare(kind, "x", value)
        return self.names[key]

    def element(self, statement: Statement, k: int) -> str:
        access: Access = self.operands[statement][k]
        key = "element", *access.place
        if key not in self.names:
            terms = []
            for index, stride in zip("ij"[2 - len(access.strides) :], access.strides):
                if stride == 1:
                    terms.append(index)
                elif stride:
                    terms.append(f"{index} * {self.declare('long long', 's', self.word(stride))}")
            self.names[key] = " + ".join(terms) or "0"
        moved = f" + {self.value(statement, -1)}" if access.is_indexed else ""
        return f"{self.pointer(access)}[{self.names[key]}{moved}]"

    def value(self, statement: Statement, k: int) -> str:
        k %= len(statement.operands)
        operand = self.operands[statement][k]
        if type(operand) is not Access:
            return self.constant(statement, k)
        if source := self.kernel.forwarded.get((statement, k)):
            return f"v{self.numbers[source]}"
        element = self.element(statement, k)
        if operand.is_indexed or not operand.strides or any(operand.strides):
            return self.load(element, self.loads, operand.slot)
        return self.load(element, self.hoisted, operand.slot)

    def load(self, element: str, lines: list[str], slot: int) -> str:
        """Loads come before the formula, since a compiler cannot vectorise one that is optional."""
        lines.append(f"const auto a{self.count} = {element};")
        self.count += 1
        return f"a{self.count - 1}"

    count = 0

    def expression(self, statement: Statement) -> str:
        count = len(statement.operands) - bool(statement.operator.indexed)
        return statement.operator.form.format(*(self.value(statement, k) for k in range(1, count)))

    def store(self, statement: Statement) -> list[str]:
        slot = statement.operands[0][0]
        if self.slots[slot].is_private and slot not in self.loaded:
            return []
        return [f"{self.element(statement, 0)} = v{self.numbers[statement]};"]

    def loop(self, loop: Loop) -> list[str]:
        self.hoisted: list[str] = []
        self.loads = lines = list[str]()
        stores = lines if loop.shape else []
        for statement in loop.statements:
            if statement is not loop.reduction:
                kind, value = c_type(statement.dtype), self.expression(statement)
                lines.append(f"const {kind} v{self.numbers[statement]} = {value};")
                stores += self.store(statement)
            else:
                lines.append(
                    f"const {c_type(statement.dtype)} term = {self.expression(statement)};"
                )
        if not loop.shape:
            return [*lines, *self.by_leader(stores)]
        sizes = [self.declare("int", "n", self.word(n)) for n in loop.shape]
        body = [f"  {line}" for line in lines]
        if loop.reduction:
            return [*self.hoisted, *self.reduction(loop.reduction, sizes, body)]
        outer = f"for (int i = 0; i < {sizes[0]}; i++) " if len(sizes) > 1 else ""
        start = f"{outer}each_column({sizes[-1]}, [&](int j) {{"
        return [*self.hoisted, start, *body, "});", "wait_for_block();"]

    def by_leader(self, stores: list[str]) -> list[str]:
        """Every thread of a block has computed the same number, and one of them stores it."""
        store = f"if (is_leader()) {{ {' '.join(stores)} }}"
        return ["wait_for_block();", store, "wait_for_block();"] if stores else []

    def reduction(self, statement: Statement, sizes: list[str], body: list[str]) -> list[str]:
        kind, name = c_type(statement.dtype), f"v{self.numbers[statement]}"
        how = statement.operator.reduction.replace("dot", "sum").title()
        body = [*body, "  return term;"]
        if len(sizes) == 1:
            start = f"const {kind} {name} = reduce<{how}, {kind}>({sizes[0]}, [&](int j) {{"
            return [start, *body, "});", *self.by_leader(self.store(statement))]
        by_columns = statement.geometry.transposed[self.kernel.rows]
        function, index = ("reduce_columns", "j") if by_columns else ("reduce_rows", "i")
        return [
            f"{function}<{how}, {kind}>({sizes[0]}, {sizes[1]}, [&](int i, int j) {{",
            *body,
            f"}}, [&](int {index}, {kind} {name}) {{ {' '.join(self.store(statement))} }});",
            "wait_for_block();",
        ]

"""What tracing a function leaves: a list of instructions, and the buffers that they work on."""

from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend.fusion.layout import Layout


class NotTraceableError(Exception):
    """The function did something that a program could not repeat. It then runs as array code."""


class Buffer:
    """The memory of an array and of all its views."""

    array: Any = None  # for memory that is there already, such as a parameter's
    region = 0  # which of a program's arguments or results this is, counting from 1
    outlives = False  # whether anyone can read it once the program has ended
    is_constant = False  # whether `array` is a copy of a host array
    is_shared = False  # whether NumPy or CuPy will read it while the program runs
    version = readers = 0  # how many instructions have written it, and read it
    written_at = -1  # the position of the last that wrote it
    by_hypothesis = False  # whether it depends on the hypotheses of a search
    is_partial = False  # whether it may therefore hold anything in the rows of dead ones
    groups = 0  # see live.py

    # These are the notes of later passes.
    is_needed = False
    first_stage = read_stage = write_stage = -1
    seen_by: object = None
    slot = origin = last_launch = 0
    address: int | None = None

    def __init__(self, size: int, dtype: np.dtype[Any]) -> None:
        self.size, self.dtype = size, dtype


class View:
    """Some of a buffer's elements."""

    __slots__ = "buffer", "layout", "offset"

    def __init__(self, buffer: Buffer, offset: int, layout: Layout) -> None:
        self.buffer, self.offset, self.layout = buffer, offset, layout


class Operator(NamedTuple):
    """What a formula computes for one element.

    `form` is C++, with {0} for the first argument. A reduction combines its values along the last
    axis. The last argument of a gather or a scatter is a distance of at most `reach` elements. It
    moves the place from which a gather reads its first argument, or to which a scatter writes.
    """

    form: str
    reduction: str = ""  # "sum", "max" or "min"; "dot" is a sum that is a matrix product
    indexed: str = ""  # "gather" or "scatter"
    reach: tuple[int, int] = (0, 0)


class Instruction:
    """A formula, which has an `Operator`, or a call, which has the name of a device's routine."""

    __slots__ = "arguments", "live", "operator", "position", "reads", "results", "scope"

    operator: Any
    arguments: tuple[Any, ...]  # views and numbers
    results: tuple[View, ...]
    reads: list[Buffer]
    position: int
    live: View | None  # set if only the rows of live hypotheses are needed
    scope: Any


class Trace:
    def __init__(self, device: Any) -> None:
        self.device = device
        self.instructions: list[Instruction] = []
        self.known: dict[Any, Any] = {}  # what need not be made twice, such as a packed matrix
        self.residents: list[Buffer] = []
        self.live: View | None = None  # set by `only_rows`
        self.scope: Any = None  # set by `--profile`

    def add(
        self, operator: Any, results: tuple[View, ...], arguments: tuple[Any, ...], after: int = -1
    ) -> Instruction:
        """Put an instruction at the end, or right after the one at the position `after`."""
        new = Instruction()
        new.operator, new.results, new.arguments = operator, results, arguments
        new.position = position = len(self.instructions) if after < 0 else after
        new.reads = reads = [x.buffer for x in arguments if isinstance(x, View)]
        new.live, new.scope = None, self.scope
        if self.live is not None and any(buffer.by_hypothesis for buffer in reads):
            new.live = self.live
            reads.append(self.live.buffer)
        for buffer in reads:
            buffer.readers += 1
        for result in results:
            buffer = result.buffer
            buffer.version += 1
            if position > buffer.written_at:
                buffer.written_at = position
            if new.live is not None:
                buffer.by_hypothesis = True
                buffer.is_partial |= buffer.dtype.kind == "f" or any(b.is_partial for b in reads)
        self.instructions.append(new)
        return new


tracing: ContextVar[Trace | None] = ContextVar("tracing", default=None)


def current_trace() -> Trace:
    if (trace := tracing.get()) is None:
        raise NotTraceableError("An array of a traced function was kept, and used afterwards.")
    return trace


TYPES = {
    "bool": "bool",
    "float32": "float",
    "float64": "double",
    "int8": "signed char",
    "int32": "int",
    "int64": "long long",
    "uint16": "unsigned short",
    "uint32": "unsigned",
}


@cache
def c_type(dtype: np.dtype[Any]) -> str:
    if dtype.name not in TYPES:
        raise NotTraceableError(f"it computes in {dtype}")
    return TYPES[dtype.name]

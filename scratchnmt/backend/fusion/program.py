"""A traced function as a list of launches, with a place in memory for every array.

The arguments of all launches are one array of 64-bit words. An address in it is counted from the
start of a region: the arena that holds the temporary arrays, or one of the function's arguments
or results. A program can therefore run on other arrays of the same shapes.
"""

import bisect
import math
import struct
from collections import Counter
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend.fusion.live import groups_of
from scratchnmt.backend.fusion.plan import kernels_of
from scratchnmt.backend.fusion.schedule import in_stages, without_waste
from scratchnmt.backend.fusion.source import Slot, Source, Writer
from scratchnmt.backend.fusion.statements import Statement
from scratchnmt.backend.fusion.trace import Buffer, Instruction, Operator, Trace, View

ALIGNMENT = 256  # bytes
WIDE_BOOL = np.dtype(np.int32)


class Launch(NamedTuple):
    """A generated kernel, or a call. Its words begin at `start`, after the device's own header."""

    source: Source | None
    instruction: Instruction
    start: int
    end: int


def stored_as(buffer: Buffer) -> np.dtype[Any]:
    """A loop that mixed bytes with floats would get shorter vectors, so a bool takes four."""
    is_ours = not (buffer.outlives or buffer.is_shared)
    return WIDE_BOOL if buffer.dtype.kind == "b" and is_ours else buffer.dtype


@lru_cache(maxsize=2048)
def sources_of(formulas: tuple[Any, ...], slots: tuple[Slot, ...], scratch: bool) -> list[Source]:
    """Every step of a time loop has the same stages, so each is planned once."""
    statements = [Statement(k, formula[0], formula[1:]) for k, formula in enumerate(formulas)]
    kernels = kernels_of(statements)
    users = Counter(
        slot for k in kernels for slot in {s.operands[v][0] for s in k.statements for v in s.views}
    )
    own = [Slot(dtype, private and users[k] == 1) for k, (dtype, private) in enumerate(slots)]
    return [Writer(kernel, own, scratch).source() for kernel in kernels]


class Builder:
    """Collects the words of the launches. A header before each is left to the device."""

    def __init__(self, device: Any) -> None:
        self.header, self.has_scratch = [0] * device.HEADER, device.HAS_SCRATCH
        self.live_word = device.LIVE
        self.resident_size = 0
        self.launches: list[Launch] = []
        self.words: list[int] = []
        self.places: list[int] = []  # of the words that are addresses
        self.buffers: list[Buffer] = []  # that each points into
        self.owners: list[int] = []  # the launch that each belongs to

    def address(self, place: int, buffer: Buffer, offset: int) -> None:
        self.words[place] += offset * stored_as(buffer).itemsize
        self.places.append(place)
        self.buffers.append(buffer)
        self.owners.append(len(self.launches))
        buffer.last_launch = len(self.launches)

    def add_formulas(self, formulas: list[Instruction], stage: int) -> None:
        """Buffers are named by their order, and offsets counted from the first, to find repeats."""
        buffers: list[Buffer] = []
        described = []
        for formula in formulas:
            parts = [formula.operator]
            for x in formula.results + formula.arguments:
                if isinstance(x, View):
                    buffer = x.buffer
                    if buffer.seen_by is not buffers:
                        buffer.seen_by, buffer.slot, buffer.origin = buffers, len(buffers), x.offset
                        buffers.append(buffer)
                    parts.append((buffer.slot, x.offset - buffer.origin, x.layout))
                else:
                    parts.append(type(x))
            described.append(tuple(parts))
        slots = [
            (
                stored_as(b),
                b.first_stage == stage >= max(b.read_stage, b.write_stage) and not b.outlives,
            )
            for b in buffers
        ]
        may_skip = self.live_word and any(formula.live for formula in formulas)
        groups = [groups_of(f) if f.live else 1 for f in formulas] if may_skip else []
        for source in sources_of(tuple(described), tuple(slots), self.has_scratch):
            start = len(self.words) + len(self.header)
            self.words += self.header + source.words
            for place, slot in source.addresses:
                self.address(start + place, buffers[slot], buffers[slot].origin)
            for place, number, argument in source.constants:
                self.words[start + place] = as_word(formulas[number].arguments[argument])
            if groups and (count := math.gcd(source.rows, *(groups[k] for k in source.stored))) > 1:
                self.skip_rows(formulas[source.stored[0]].live, start, count, source.rows)
            self.finish(source, formulas[source.first], start)
        for buffer in buffers:
            buffer.seen_by = None

    def add_call(self, call: Instruction) -> None:
        """A view becomes the seven words of a `View` in kernels/common.cuh."""
        words = self.words
        words += self.header
        start = len(words)
        is_library = type(call.operator) is not str
        for x in call.results + call.arguments if is_library else call.arguments:
            if isinstance(x, View):
                words += view_words(x.layout)
                self.address(len(words) - 7, x.buffer, x.offset)
            elif not is_library:
                words.append(int(x))
        if call.live and self.live_word and call.operator in ("multiply", "multiply_int8"):
            self.skip_rows(call.live, start, groups_of(call), call.live.layout.size)
        self.finish(None, call, start)

    def skip_rows(self, live: Any, start: int, groups: int, rows: int) -> None:
        """Tell the device that a group of rows is not needed if all its hypotheses are dead."""
        place = start - len(self.header) + self.live_word
        self.address(place, live.buffer, live.offset)
        self.words[place + 1 : place + 3] = rows // groups, live.layout.size // groups

    def finish(self, source: Source | None, instruction: Instruction, start: int) -> None:
        self.launches.append(Launch(source, instruction, start, len(self.words)))

    def allocate(self) -> int:
        """Give each temporary buffer its place in the arena, and return the arena's size."""
        free: list[tuple[int, int]] = []  # (size, -address): the smallest that fits comes first
        held: dict[int, list[tuple[int, int]]] = {}  # by the launch after which they are free
        end = now = 0
        for buffer, launch in zip(self.buffers, self.owners):
            if buffer.address is not None or buffer.outlives:
                continue
            for ended in range(now, launch):
                for block in held.pop(ended, ()):
                    bisect.insort(free, block)
            now = launch
            size = (buffer.size * stored_as(buffer).itemsize // ALIGNMENT + 1) * ALIGNMENT
            if (index := bisect.bisect(free, (size, -end))) < len(free):
                room, address = free.pop(index)
                buffer.address = -address
                if room > size:
                    bisect.insort(free, (room - size, address - size))
            else:
                buffer.address, end = end, end + size
            held.setdefault(buffer.last_launch, []).append((size, -buffer.address))
        return end


def as_word(number: Any) -> int:
    """A float goes as the bits of a double."""
    is_float = isinstance(number, float | np.floating)
    return struct.unpack("q", struct.pack("d", number))[0] if is_float else int(number)


@lru_cache(maxsize=4096)
def view_words(layout: Any) -> list[int]:
    unused = [0] * (4 - len(layout.shape))
    shape = [*layout.shape, *unused]
    return [0, *layout.strides, *unused, shape[0] | shape[1] << 32, shape[2] | shape[3] << 32]


def build(trace: Trace) -> Builder:
    builder = Builder(trace.device)
    builder.resident_size = sum(buffer.size for buffer in trace.residents)
    for number, stage in enumerate(in_stages(without_waste(trace.instructions))):
        if stage and type(stage[0].operator) is Operator:
            builder.add_formulas(stage, number)
        else:
            for call in stage:
                builder.add_call(call)
    return builder

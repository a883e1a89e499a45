"""Ordering a trace's instructions, so that as many formulas as possible lie between two calls."""

from operator import attrgetter

from scratchnmt.backend.fusion.layout import reshaped
from scratchnmt.backend.fusion.trace import Instruction, Operator, View

ADDITION = Operator("{0} + {1}")

CAN_ACCUMULATE = {"multiply", "sum_rows"}
"""Calls whose last two arguments are their result, and whether to add to it."""


def without_waste(instructions: list[Instruction]) -> list[Instruction]:
    """The instructions whose results are used, in order."""
    kept: list[Instruction] = []
    for instruction in sorted(instructions, key=attrgetter("position"))[::-1]:
        for result in instruction.results:
            if (result.buffer.is_needed or result.buffer.outlives) and result.layout.size:
                if kept and type(instruction.operator) is str and absorbs(instruction, kept[-1]):
                    kept.pop()
                for buffer in instruction.reads:
                    buffer.is_needed = True
                kept.append(instruction)
                break
    return kept[::-1]


def absorbs(call: Instruction, following: Instruction) -> bool:
    """Turn `x += product` into a product that adds to x, if nothing else reads the product."""
    if call.operator not in CAN_ACCUMULATE or following.operator != ADDITION:
        return False
    (product,), (x,), (old, term) = call.results, following.results, following.arguments
    if not (old is x and isinstance(term, View) and term.buffer is product.buffer):
        return False
    is_whole = term.layout.is_dense and term.layout.size == product.layout.size == x.layout.size
    if not is_whole or product.buffer.readers > 1 or product.buffer.outlives or call.live:
        return False
    layout = reshaped(x.layout, product.layout.shape)
    if layout is None or layout.strides[-1] != 1 or x.buffer in call.reads:
        return False
    if layout.strides[0] < (layout.shape[-1] if len(layout.shape) > 1 else 1):
        return False
    call.results = (View(x.buffer, x.offset, layout),)
    call.arguments = *call.arguments[:-2], *call.results, True
    call.reads = [a.buffer for a in call.arguments if isinstance(a, View)]
    return True


def in_stages(instructions: list[Instruction]) -> list[list[Instruction]]:
    """Lists of calls and lists of formulas, in turn.

    A call that needs none of the formulas being gathered goes before them, and any other after.
    """
    stages: list[list[Instruction]] = [[], [], []]
    now, awaited = 1, False  # whether a later call computes something that formulas will read
    for instruction in instructions:
        ready = -1  # the last stage that this instruction has to follow
        for buffer in instruction.reads:
            if buffer.write_stage > ready:
                ready = buffer.write_stage
        for result in instruction.results:
            ready = max(ready, result.buffer.write_stage, result.buffer.read_stage)

        if type(instruction.operator) is not Operator:
            stage = now - 1 if ready < now else now + 1
            awaited |= stage > now and not instruction.results[0].buffer.outlives
        else:
            if ready > now or (awaited and ready < now):
                now, awaited = now + 2, False
                stages += [], []
            stage = now

        stages[stage].append(instruction)
        for buffer in instruction.reads:
            if stage > buffer.read_stage:
                buffer.read_stage = stage
        for result in instruction.results:
            buffer = result.buffer
            buffer.write_stage = stage
            if buffer.first_stage < 0:
                buffer.first_stage = stage
    return stages

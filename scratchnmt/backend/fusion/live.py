"""Which rows of a kernel belong to which hypotheses of a search, so that dead ones can be skipped.

A buffer has `groups` if it is known to be that many equal parts, one after the other, each of which
belongs to an equal run of hypotheses: one part for each hypothesis, say, or for each sentence.
"""

import itertools
import math
import operator

from scratchnmt.backend.fusion.layout import Layout, Shape, merged, remembered
from scratchnmt.backend.fusion.trace import Instruction, View


@remembered
def aligned(shape: Shape, layout: Layout, size: int, groups: int) -> int:
    """Into how many groups the first axes of a formula cut a buffer of `groups`. At least 1."""
    strides = (0,) * (len(shape) - len(layout.shape)) + layout.strides
    counts = itertools.accumulate(shape, operator.mul)
    fitting = (
        count
        for axes, count in enumerate(counts, 1)
        if groups % count == 0 and merged(shape[:axes], strides) == ((count, size // count),)
    )
    return max(fitting, default=1)


def groups_of(instruction: Instruction) -> int:
    """The same for an instruction's inputs, which it passes on to its result."""
    (out,), found = instruction.results, 1
    if type(instruction.operator) is str:  # a product
        found = out.layout.shape[0]
    elif instruction.operator.indexed != "scatter":
        shape = out.layout.shape + (1,) * bool(instruction.operator.reduction)
        for x in instruction.arguments[instruction.operator.indexed == "gather" :]:
            if isinstance(x, View) and x.buffer.groups > 1:
                found = max(found, aligned(shape, x.layout, x.buffer.size, x.buffer.groups))
    own = aligned(out.layout.shape, out.layout, out.buffer.size, found)
    out.buffer.groups = math.gcd(out.buffer.groups, own)
    return found if out.layout.dtype.kind == "f" else 1  # a wrong integer could become an index

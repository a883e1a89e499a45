"""One step of a search's self-attention, with heads. Derivation: derivations/32-cache.md."""

from scratchnmt.backend import Array


def cache_step(
    q: Array,  # (R, d) for the new position of each of R hypotheses
    k: Array,  # (R, d)
    v: Array,  # (R, d)
    keys: Array,  # (room, R, d), whose rows before t are filled
    values: Array,  # (room, R, d)
    ancestors: Array,  # (R, room) integers, whose columns before t are filled
    t: int,
    heads: int,  # head a has the columns from a n up to (a + 1) n, where n = d / heads
    parents: Array,  # (R,) what the search chooses after this step
) -> tuple[Array, Array, Array, Array]:
    """Return the keys and the values, the contexts (R, d), and the ancestors for the next step.

    You may write into the three tables. Leave what lies beyond step t as it is.

    keys: (32.1)
    values: (32.1)
    contexts: (32.2), in each head
    ancestors: (32.1), then (32.3)
    """
    raise NotImplementedError

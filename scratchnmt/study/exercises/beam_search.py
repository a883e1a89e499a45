"""Beam search for one sentence. Derivation: derivations/10-beam-search.md."""

from collections.abc import Callable

from scratchnmt.backend import Array

END = 2  # the id of </s>


def beam_search(
    log_probabilities: Callable[[list[int]], Array],
    beam_size: int,
    max_length: int,
    length_penalty: float,
) -> tuple[list[list[int]], list[float]]:
    """Return the finished hypotheses, best first and without END, and a list of their scores.

    `log_probabilities(pieces)` is the model. Given the ids written so far, an empty list at first,
    it returns log P for every id. That is minus infinity for those that are never written.

    The first piece may not be END, and after `max_length` pieces the next must be. A hypothesis
    that finishes takes its slot with it. Search until none is live.

    hypotheses: (10.1) and (10.2), ranked by (10.3)
    scores: (10.1) and (10.3)
    """
    raise NotImplementedError

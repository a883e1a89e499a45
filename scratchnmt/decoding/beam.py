"""Batched beam search. Derivation: derivations/10-beam-search.md.

The device extends every hypothesis and chooses the next beam, in a step that it can trace. Every
few steps the host reads what was chosen, to remember the tree and to see who has finished.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend import Array, current, fixed_weights
from scratchnmt.decoding.choices import MAX_RESERVED
from scratchnmt.decoding.frontier import Frontier, Level
from scratchnmt.decoding.stepper import Stepper
from scratchnmt.layers.hooks import show
from scratchnmt.models import EncoderDecoder
from scratchnmt.text.batches import Ids
from scratchnmt.text.ids import BOS, EOS, PAD


class Hypothesis(NamedTuple):
    ids: list[int]  # without <s> and </s>
    log_probability: float  # of the ids and </s>
    score: float  # the log-probability after the length penalty


class Ending(NamedTuple):
    score: float
    total: float
    length: int
    slot: int


def required_pieces(
    sources: Sequence[Ids], limits: Sequence[int], reserved: Sequence[int]
) -> tuple[Array, Array]:
    """The bits of the reserved ids in each source, and limits that leave room to write them."""
    if len(reserved) > MAX_RESERVED:
        raise ValueError(f"At most {MAX_RESERVED} ids can be reserved.")
    bits = {piece: 1 << bit for bit, piece in enumerate(reserved)}
    held = [bits.keys() & set(source) for source in sources]
    owed = [sum(bits[piece] for piece in pieces) for pieces in held]
    return np.array(owed), np.maximum(limits, [max(1, len(pieces)) for pieces in held])


@dataclass
class BeamSearch:
    """Keeps the `size` best hypotheses of each sentence. One that ends takes its slot with it.

    A `reserved` id is written exactly once if the source has it, and never otherwise. `derived`
    is where a device may keep what it computes from the weights, for later searches.
    """

    models: Sequence[EncoderDecoder]
    size: int = 5
    length_penalty: float = 0.0
    n_best: int = 1
    banned: Sequence[int] = (PAD, BOS)
    reserved: Sequence[int] = ()
    no_repeat_ngram: int = 0  # no run of so many pieces occurs twice; 0 allows any
    derived: dict[Any, Any] | None = field(default=None, repr=False)

    def run(self, sources: Sequence[Ids], limits: Sequence[int]) -> list[list[Hypothesis]]:
        """The `n_best` translations of each source, best first, of at most `limits` pieces."""
        return self.run_with_tree(sources, limits)[0]

    def run_with_tree(
        self, sources: Sequence[Ids], limits: Sequence[int]
    ) -> tuple[list[list[Hypothesis]], list[Level]]:
        owed, limit = required_pieces(sources, limits, self.reserved)
        going = np.ones(len(sources), bool)
        to_beat = np.full(len(sources), -np.inf)  # the score that gets into the n best
        longest = (limit + 1.0) ** self.length_penalty
        ended: list[list[Ending]] = [[] for _ in sources]
        levels: list[Level] = []

        with fixed_weights(current().cached(self.derived, *self.models)):
            stepper = Stepper(self.models, sources, self.size)
            frontier = Frontier(
                stepper, self.banned, self.reserved, owed, limit, self.no_repeat_ngram
            )
            for newest in frontier.levels(going):
                for level in newest:
                    levels.append(level)
                    for row, slot in zip(*(level.pieces == EOS).nonzero()):
                        sentence, total = level.sentences[row], level.totals.item(row, slot)
                        score = total / len(levels) ** self.length_penalty  # (10.3)
                        ended[sentence].append(Ending(score, total, len(levels), slot))
                        if len(ended[sentence]) >= self.n_best:
                            to_beat[sentence] = sorted(ended[sentence])[-self.n_best].score

                best_live = np.where(level.pieces == EOS, -np.inf, level.totals).max(axis=1)
                upper_bound = best_live / longest[level.sentences]  # (10.4)
                going[level.sentences] &= upper_bound > to_beat[level.sentences]

        show("search", levels=levels)
        best = [sorted(own, key=lambda end: -end.score)[: self.n_best] for own in ended]
        return [[read_back(levels, n, end) for end in own] for n, own in enumerate(best)], levels


def read_back(levels: list[Level], sentence: int, end: Ending) -> Hypothesis:
    """Follow the parents of a finished hypothesis back to the root."""
    ids, slot = [], end.slot
    for level in reversed(levels[: end.length]):
        row = bisect_left(level.sentences, sentence)
        ids.append(level.pieces.item(row, slot))
        slot = level.parents.item(row, slot)
    return Hypothesis(ids[:0:-1], end.total, end.score)  # in order, and without </s>

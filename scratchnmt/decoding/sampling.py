"""Drawing a translation at random from the model. Derivation: derivations/10-beam-search.md."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from scratchnmt.backend import Array, current, fixed_weights
from scratchnmt.decoding.beam import Hypothesis, required_pieces
from scratchnmt.decoding.choices import forbid
from scratchnmt.decoding.stepper import Stepper
from scratchnmt.models import EncoderDecoder
from scratchnmt.text.batches import Ids
from scratchnmt.text.ids import BOS, EOS, PAD


def draw(log_p: Array, temperature: float, top_p: float, uniform: Array) -> Array:
    """One piece for each row of log_p (N, V), by where a number in [0, 1) falls among them."""
    weights = np.exp((log_p - log_p.max(axis=1, keepdims=True)) / temperature)  # (10.6)
    if top_p < 1:
        falling = -np.sort(-weights, axis=1)
        sums = falling.cumsum(axis=1)
        last = (sums < top_p * sums[:, -1:]).sum(axis=1, keepdims=True)
        weights[weights < np.take_along_axis(falling, last, axis=1)] = 0  # (10.7)
    sums = weights.cumsum(axis=1)
    return (sums <= uniform[:, None] * sums[:, -1:]).sum(axis=1)


@dataclass
class Sampler:
    models: Sequence[EncoderDecoder]
    temperature: float = 1.0
    top_p: float = 1.0
    banned: Sequence[int] = (PAD, BOS)
    reserved: Sequence[int] = ()  # this and the next are as in `BeamSearch`
    derived: dict[Any, Any] | None = field(default=None, repr=False)

    def run(
        self, sources: Sequence[Ids], limits: Sequence[int], rngs: Sequence[np.random.Generator]
    ) -> list[list[Hypothesis]]:
        """One sample for each source. Each has its own generator, so its batch does not matter."""
        banned, reserved = np.array(self.banned, int), np.array(self.reserved, int)
        owed, limit = required_pieces(sources, limits, self.reserved)
        ids: list[list[int]] = [[] for _ in sources]
        totals = np.zeros(len(sources))
        sentences, pieces, length = np.arange(len(sources)), np.full(len(sources), BOS), 0
        with fixed_weights(current().cached(self.derived, *self.models)):
            stepper = Stepper(self.models, sources, slots=1)
            while len(sentences):
                stepper.make_room(length + 1)
                log_p = current().to_host(stepper.advance(stepper.ids(pieces))).astype(np.float64)
                written = np.full(len(sentences), length)
                forbid(log_p, banned, reserved, owed[sentences], written, limit[sentences])
                uniform = np.array([rngs[sentence].random() for sentence in sentences.tolist()])
                pieces = draw(log_p, self.temperature, self.top_p, uniform)
                pieces[length >= limit[sentences]] = EOS  # even if no probability is a number
                totals[sentences] += log_p[np.arange(len(pieces)), pieces]
                owed[sentences] &= ~((pieces[:, None] == reserved) @ 2 ** np.arange(len(reserved)))
                going = np.flatnonzero(pieces != EOS)
                sentences, pieces, length = sentences[going], pieces[going], length + 1
                for sentence, piece in zip(sentences.tolist(), pieces.tolist()):
                    ids[sentence].append(piece)
                if 0 < len(going) < len(log_p):
                    stepper.keep(going)
        return [[Hypothesis(drawn, total, total)] for drawn, total in zip(ids, totals.tolist())]

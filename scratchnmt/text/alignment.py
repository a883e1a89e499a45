"""Which words of a pair translate each other, by IBM Model 1 in both directions.

Derivation: derivations/23-kept-spans.md.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scratchnmt.text.encoded import Ints, Sentences

ROUNDS = 5
NOTHING = 0.003
"""The weight of a word's having no translation in the other sentence."""
SMOOTHING = 2.0
"""Added to every word's count, so that a rare word cannot claim all of its sentence."""

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


class Links(NamedTuple):
    """Runs of words that translate each other. Each row is a start and an end in its side's ids."""

    source: Ints  # (N, 2)
    target: Ints  # (N, 2)


def align(source: Sentences, target: Sentences) -> Links:
    """The links on which both directions agree, in the order of the source. None overlap."""
    s, t = _cells(source, target)
    types, entry = np.unique(
        source.ids[s].astype(np.int64) << 32 | target.ids[t], return_inverse=True
    )
    s_from_t = _posteriors(s, entry, types & 0xFFFFFFFF)
    t_from_s = _posteriors(t, entry, types >> 32)
    forward = _runs(t, s, s_from_t, t_from_s)[:, [2, 3, 0, 1]]
    backward = _runs(s, t, t_from_s, s_from_t)
    rows, ways = np.unique(np.vstack([forward, backward]), axis=0, return_counts=True)
    one_to_one = (rows[:, 1] - rows[:, 0] == 1) & (rows[:, 3] - rows[:, 2] == 1)
    rows = rows[(ways == 2) | ~one_to_one]
    rows = rows[_alone(rows[:, :2]) & _alone(rows[:, 2:])]
    return Links(rows[:, :2], rows[:, 2:])


def _cells(source: Sentences, target: Sentences) -> tuple[Ints, Ints]:
    """The places of every source word with every target word of its pair."""
    pair = np.repeat(np.arange(len(source), dtype=np.int32), source.lengths)
    widths = target.lengths[pair]
    s = np.repeat(np.arange(len(pair), dtype=np.int32), widths)
    shift = (target.offsets[pair] - (np.cumsum(widths) - widths)).astype(np.int32)
    return s, np.arange(len(s), dtype=np.int32) + shift[s]


def _posteriors(place: Ints, entry: Ints, origin: Ints) -> Floats:
    """For each cell, the probability that the word at `place` comes from the cell's other word.

    `entry` is the cell's pair of word types, and `origin` the other word of each such pair.
    """
    table = np.ones(len(origin))
    for _ in range(ROUNDS):
        posterior = table[entry]
        posterior /= (np.bincount(place, posterior) + NOTHING)[place]  # (23.2)
        counts = np.bincount(entry, posterior)
        table = counts / (np.bincount(origin, counts) + SMOOTHING)[origin]  # (23.3)
    return posterior


def _runs(head: Ints, other: Ints, other_from_head: Floats, head_from_other: Floats) -> Ints:
    """Rows (N, 4) of a word and the unbroken run of words that come from it, as starts and ends.

    In Boston and 波士顿, each character comes from the name, and the name from one of the three.
    """
    sure = other_from_head > 0.5
    cells = np.flatnonzero(sure)[np.argsort(head[sure], kind="stable")]
    head, other, back = head[cells], other[cells], head_from_other[cells]
    words, first, counts = np.unique(head, return_index=True, return_counts=True)
    start, end = other[first], other[first + counts - 1] + 1
    agreed = np.add.reduceat(back, first) > 0.5  # (23.4)
    return np.stack([words, words + 1, start, end], axis=1)[agreed & (end - start == counts)]


def _alone(runs: Ints) -> Flags:
    """Which of the runs (N, 2) share no word with another."""
    starts, ends = np.sort(runs, axis=0).T
    return starts.searchsorted(runs[:, 1]) - ends.searchsorted(runs[:, 0], side="right") == 1

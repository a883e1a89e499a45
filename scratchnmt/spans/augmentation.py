"""Seeded changes to the training text, which teach a model its slots and untidy sentences.

Derivation: derivations/23-kept-spans.md.
"""

from __future__ import annotations

import numpy as np
import regex

from scratchnmt.spans.lexicon import Lexicon
from scratchnmt.text.alignment import Flags, Floats
from scratchnmt.text.conventions import learn_conventions
from scratchnmt.text.encoded import EncodedPairs, Ints, Sentences
from scratchnmt.text.pairs import Pairs
from scratchnmt.text.slots import Kind, SlotTokenizer
from scratchnmt.text.tokenizer_base import SPACE, Tokenizer

# The share of the pairs that, in each epoch,
WITH_WORDS = 0.15  # may have words replaced by slots;
WITH_NAMES = 0.3  # have their names replaced, if they hold any;
WITH_NUMBERS = 0.6  # have their numbers replaced;
WITH_MARKS = 0.05  # may have marks put round words;
WITHOUT_STOP = 0.15  # lose the source's final stop.
SINGLE_WORDS = 0.1  # As a share of the pairs, this many single words are added.
ENOUGH_LINKS = 200
"""A corpus with fewer names, or fewer numbers, teaches their slots with some of its words."""

_STOP = regex.compile(rf"{SPACE}?\p{{Sentence_Terminal}}")
_NOTHING = -1


def with_slots(source: Tokenizer, target: Tokenizer, text: Pairs) -> tuple[Tokenizer, Tokenizer]:
    """The tokenizers of a model that will keep spans."""
    conventions = learn_conventions(text)
    return SlotTokenizer(source, conventions), SlotTokenizer(target, conventions)


class SlotAugmentation:
    """Aligns the corpus once, and then gives each epoch its own changed copy."""

    def __init__(self, pairs: EncodedPairs, source: Tokenizer, target: Tokenizer) -> None:
        assert isinstance(source, SlotTokenizer)
        self.pairs, self.lexicon = pairs, Lexicon(pairs, source, target)
        is_stop = np.array([bool(_STOP.fullmatch(p)) for p in source.pieces(range(len(source)))])
        last = pairs.source.offsets[1:] - 1
        # One or two pieces without a stop are to be taken for a word, not for a sentence.
        self.stops = last[is_stop[pairs.source.ids[last]] & (pairs.source.lengths > 3)]

    def apply(self, rng: np.random.Generator) -> EncodedPairs:
        lexicon = self.lexicon

        def pairs_with(share: float) -> Flags:
            """Whether each link's pair is drawn. Only a sample of a large corpus has links."""
            return (rng.random(len(self.pairs)) < min(share / lexicon.share, 0.8))[lexicon.pair]

        def each_with(chance: float | Floats) -> Flags:
            return rng.random(len(lexicon.pair)) < chance

        words = pairs_with(WITH_WORDS) & each_with(0.7 * lexicon.weight)
        chosen = {
            Kind.NAME: pairs_with(WITH_NAMES) & lexicon.is_name,
            Kind.NUMBER: pairs_with(WITH_NUMBERS) & lexicon.is_number,
        }
        words &= ~(lexicon.is_name | lexicon.is_number)
        for kind, links in (Kind.NAME, lexicon.is_name), (Kind.NUMBER, lexicon.is_number):
            lent = words & each_with(0.2 * (links.sum() < ENOUGH_LINKS))
            chosen[kind], words = chosen[kind] | lent, words & ~lent
        marked = pairs_with(WITH_MARKS) & each_with(lexicon.weight)

        drafts = _Draft(self.pairs.source), _Draft(self.pairs.target)
        for kind, links in (chosen | {Kind.WORD: words}).items():
            rows, slots = _number(np.flatnonzero(links), lexicon.pair, kind, rng)
            for draft, runs in zip(drafts, lexicon.links):
                draft.replace(runs[rows], slots)
        # A mark goes after a link and mostly before it too, as a pair of tags does.
        marks = np.flatnonzero(np.column_stack([marked & each_with(0.7), marked]))
        marks, slots = _number(marks, lexicon.pair.repeat(2), Kind.MARK, rng)
        rows, after = divmod(marks, 2)
        for draft, runs in zip(drafts, lexicon.links):
            draft.cells[runs[rows, after] - after, 2 * after] = slots
        drafts[0].cells[self.stops[rng.random(len(self.stops)) < WITHOUT_STOP], 1] = _NOTHING

        shares = np.sqrt(lexicon.entry_counts)
        count = int(SINGLE_WORDS * len(self.pairs) * lexicon.share)
        drawn = rng.choice(len(shares), count, p=shares / shares.sum()) if len(shares) else shares
        single = (Sentences.of([lexicon.entries[n][side] for n in drawn]) for side in (0, 1))
        return EncodedPairs(*(draft.finish() + extra for draft, extra in zip(drafts, single)))


class _Draft:
    """One side of the corpus, with an empty cell before and after each piece."""

    def __init__(self, sentences: Sentences) -> None:
        self.offsets = sentences.offsets
        self.cells = np.full((len(sentences.ids), 3), _NOTHING, sentences.ids.dtype)
        self.cells[:, 1] = sentences.ids

    def replace(self, runs: Ints, ids: Ints) -> None:
        """Put one id in place of each run (N, 2) of pieces."""
        starts, ends = runs.T
        self.cells[starts, 1] = ids
        for step in range(1, (ends - starts).max(initial=0)):
            self.cells[starts[starts + step < ends] + step, 1] = _NOTHING

    def finish(self) -> Sentences:
        filled = self.cells.ravel() != _NOTHING
        lengths = np.add.reduceat(filled, 3 * self.offsets[:-1].astype(np.int64), dtype=np.int32)
        return Sentences.cut(self.cells.ravel()[filled], lengths)


def _number(rows: Ints, pair: Ints, kind: Kind, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Give each pair's rows one slot after another. Returns those that got one, and their slots.

    Half of the pairs start from the first slot, as a real sentence does, and the rest anywhere.
    """
    _, first, group = np.unique(pair[rows], return_index=True, return_inverse=True)
    rank, count = np.arange(len(rows)) - first[group], len(kind.value)
    start = rng.integers(count, size=len(first)) * rng.integers(2, size=len(first))
    slots = kind.value.start + (start[group] + rank) % count
    return rows[rank < count], slots[rank < count]

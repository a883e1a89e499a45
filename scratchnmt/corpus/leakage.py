"""Keeping the sentences of dev and test out of what is added to a corpus. Rules: docs/data.md."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import regex

from scratchnmt.corpus.files import Table
from scratchnmt.corpus.reading import all_pairs, read_split
from scratchnmt.corpus.spec import DataSpec
from scratchnmt.text.pairs import Pairs
from scratchnmt.text.privacy import wording

NO_PAIRS = Pairs([], [])

_BETWEEN_SENTENCES = regex.compile(r"\p{Sentence_Terminal}(?!\d)\W*")


class History(NamedTuple):
    """The pairs of the models from which a run is fine-tuned."""

    train: Pairs = NO_PAIRS
    dev: Pairs = NO_PAIRS
    test: Pairs = NO_PAIRS


class Reserved:
    """The sentences of these pairs, on whichever side and however they are punctuated."""

    def __init__(self, pairs: Pairs) -> None:
        lines = [line for row in pairs.rows() for line in row if line.strip()]
        self.lines = set(map(wording, lines))
        self.sentences = self.lines | {part for line in lines for part in _parts(line)}

    def __contains__(self, line: str) -> bool:
        """Also if the line is one sentence of a reserved line, or the other way round."""
        return wording(line) in self.sentences or not self.lines.isdisjoint(_parts(line))

    def taken_from(self, pairs: Pairs, dropped: Counter[str], reason: str) -> Pairs:
        """The pairs that hold none of them. The others are counted in `dropped`."""
        if not self.lines:
            return pairs
        free = [source not in self and target not in self for source, target in pairs.rows()]
        dropped += Counter({reason: free.count(False)})
        return pairs.take(np.flatnonzero(free).tolist())


def held_out_splits(spec: DataSpec, languages: tuple[str, str]) -> list[Pairs]:
    """For each corpus, its dev and test splits together."""

    def tables(corpus: DataSpec) -> list[Table]:
        return read_split(corpus, "dev", languages) + read_split(corpus, "test", languages)

    return [all_pairs(tables(corpus)) for corpus in spec.corpora()]


def _parts(line: str) -> list[str]:
    parts = list(filter(None, _BETWEEN_SENTENCES.split(line)))
    return list(map(wording, parts)) if len(parts) > 1 else []

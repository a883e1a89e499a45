"""The words of a corpus that translate each other, and which of them a slot may replace."""

from __future__ import annotations

from collections import Counter
from itertools import compress, pairwise
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray

from scratchnmt.text.alignment import Flags, Links, align
from scratchnmt.text.encoded import EncodedPairs, Ints, Sentences
from scratchnmt.text.slots import SlotTokenizer
from scratchnmt.text.tokenizer_base import BYTE_PIECES, SPACE, Tokenizer

MOST_CELLS = 5_000_000
"""Source pieces times target pieces, over the pairs that are aligned. It bounds time and memory."""
RARE_LINKS = 0.25
"""This share of the links counts as rare. A commoner word is replaced less often."""

_OTHER, _LETTER, _NUMERAL, _BLANK = range(4)
_LETTERS = regex.compile(r"[\p{L}\p{M} ]+")


class Words:
    """One side of the chosen pairs, as words. In a script without spaces, a piece is a word."""

    def __init__(self, side: Sentences, pairs: Ints, tokenizer: Tokenizer, spaced: bool) -> None:
        lengths = side.lengths[pairs]
        first = np.cumsum(lengths) - lengths
        places = np.arange(lengths.sum()) + np.repeat(side.offsets[pairs] - first, lengths)
        ids = side.ids[places]
        begins = _word_beginnings(ids, tokenizer, spaced)
        begins[first] = True
        bounds = [*np.flatnonzero(begins).tolist(), len(ids)]
        self.starts, self.ends = places[bounds[:-1]], places[np.array(bounds[1:]) - 1] + 1

        pieces, spellings = ids.tolist(), dict[tuple[int, ...], int]()
        runs = (tuple(pieces[start:end]) for start, end in pairwise(bounds))
        self.spelling = np.array([spellings.setdefault(run, len(spellings)) for run in runs])
        self.space = " " if spaced else ""
        self.texts = [tokenizer.decode(run) for run in spellings]
        types = np.unique([text.lower() for text in self.texts], return_inverse=True)[1]
        counts = np.add.reduceat(begins, first, dtype=np.int64)
        self.sentences = Sentences.cut(types[self.spelling], counts)

    def text(self, run: list[int]) -> str:
        return self.space.join(self.texts[word] for word in self.spelling[run[0] : run[1]])

    def case(self, runs: Ints) -> NDArray[Any]:
        """Above 0 where a run's first word mostly has a capital within sentences; 0 if caseless."""
        votes = np.array([_case(text) for text in self.texts])[self.spelling]
        votes[self.sentences.offsets[:-1]] = -0.01 * np.abs(votes[self.sentences.offsets[:-1]])
        return np.bincount(self.sentences.ids, votes)[self.sentences.ids[runs[:, 0]]]

    def frequency(self, runs: Ints) -> Ints:
        """For each run, how often its rarest word occurs."""
        counts = np.append(np.bincount(self.sentences.ids)[self.sentences.ids], 0)
        return np.minimum.reduceat(counts, runs.ravel())[::2]

    def in_pieces(self, runs: Ints) -> Ints:
        return np.column_stack([self.starts[runs[:, 0]], self.ends[runs[:, 1] - 1]])


def _word_beginnings(ids: Ints, tokenizer: Tokenizer, spaced: bool) -> Flags:
    pieces = tokenizer.pieces(range(len(tokenizer)))
    sort = np.array([_sort(piece.lstrip(SPACE), spaced) for piece in pieces])[ids]
    previous = np.roll(sort, 1)
    joins = (sort == previous) & ((sort == _NUMERAL) | (spaced & (sort == _LETTER)))
    joins &= ~np.array([piece.startswith(SPACE) for piece in pieces])[ids]
    continues_a_character = np.isin(pieces, BYTE_PIECES[0x80:0xC0])[ids]
    return ~(joins | continues_a_character | (previous == _BLANK))


def _sort(piece: str, spaced: bool) -> int:
    if not piece:
        return _BLANK
    if piece.isdecimal() or (not spaced and _is_numeral(piece)):
        return _NUMERAL
    return _LETTER if _LETTERS.fullmatch(piece) or piece in BYTE_PIECES[0x80:] else _OTHER


def _case(word: str) -> float:
    if word.lower() == word.upper():
        return 0.0
    return 1.0 if word.istitle() and len(word) > 1 else -1.0  # the pronoun I is no name


def _is_numeral(text: str) -> bool:
    return text.replace("两", "二").replace("兩", "二").isnumeric()  # older Pythons lack these two


class Lexicon:
    """The links of a corpus, as runs of pieces. Each array has a row for each link."""

    def __init__(self, pairs: EncodedPairs, source: SlotTokenizer, target: Tokenizer) -> None:
        conventions, chosen = source.conventions, _affordable(pairs)
        self.share = len(chosen) / len(pairs)
        left = Words(pairs.source, chosen, source, conventions.source_spaced)
        right = Words(pairs.target, chosen, target, conventions.target_spaced)
        s, t = align(left.sentences, right.sentences)
        self.links = Links(left.in_pieces(s), right.in_pieces(t))
        self.pair = pairs.source.offsets.searchsorted(self.links.source[:, 0], side="right") - 1

        texts = list(zip(map(left.text, s.tolist()), map(right.text, t.tolist())))
        lettered = np.array([all(map(_LETTERS.fullmatch, both)) for both in texts], bool)
        counts = np.maximum(left.frequency(s), right.frequency(t))
        rare = np.minimum(1, np.quantile([*counts[lettered], 1], RARE_LINKS) / counts)  # (23.5)
        case = np.array([left.case(s), right.case(t)])
        self.is_number = np.array([_are_numbers(*both) for both in texts], bool)
        self.is_name = (case.min(axis=0) >= 0) & (case.max(axis=0) > 0) & lettered & ~self.is_number
        self.weight = lettered * rare

        found = _dictionary(list(compress(texts, lettered)))
        self.entries = [
            (source.encode(conventions.as_sentence(a)), target.encode(b)) for a, b in found
        ]
        self.entry_counts = np.array(list(found.values()))


def _affordable(pairs: EncodedPairs) -> Ints:
    """The pairs to align: all, or a fixed sample that favours the short ones, which align best."""
    cells = pairs.source.lengths.astype(np.int64) * pairs.target.lengths
    order = np.argsort(cells * np.random.default_rng(0).random(len(cells)), kind="stable")
    return np.sort(order[: np.cumsum(cells[order]).searchsorted(MOST_CELLS) + 1])


def _are_numbers(*texts: str) -> bool:
    """Whether one is a numeral, such as 37 or 三十, and the other that or a word in lower case."""
    if "一" in texts or not all(_is_numeral(text) or text.islower() for text in texts):
        return False  # 一 is more often an article
    return any(map(_is_numeral, texts)) and not any(" " in text for text in texts)


def _dictionary(links: list[tuple[str, str]]) -> dict[tuple[str, str], int]:
    """Each word with its commonest translation, and their count, unless they seldom go together."""
    best, totals = dict[str, tuple[str, int]](), Counter(target.lower() for _, target in links)
    for (word, translation), count in Counter(links).most_common():
        if count > max(1, totals[translation.lower()] / 8):
            best.setdefault(word, (translation, count))
    return {(word, translation): count for word, (translation, count) in best.items()}

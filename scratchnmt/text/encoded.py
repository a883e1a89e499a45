"""A corpus as ids: one flat array a side, which can be saved and memory-mapped."""

from __future__ import annotations

from array import array as Growing
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scratchnmt.text.lines import StrPath
from scratchnmt.text.pairs import Pairs
from scratchnmt.text.tokenizers import Tokenizer

Ints = NDArray[np.signedinteger[Any]]

_PAIRS_AT_A_TIME = 5000
_SIDES = ("source", "target")


@dataclass(frozen=True, eq=False)
class Sentences:
    """Sentence i is `ids[offsets[i] : offsets[i + 1]]`, without BOS or EOS."""

    ids: Ints
    offsets: Ints

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, i: int) -> Ints:
        i = range(len(self))[i]
        return self.ids[self.offsets[i] : self.offsets[i + 1]]

    def __add__(self, other: Sentences) -> Sentences:
        ids = np.concatenate([self.ids, other.ids], dtype=self.ids.dtype)
        return Sentences.cut(ids, np.concatenate([self.lengths, other.lengths]))

    def decoded(self, tokenizer: Tokenizer) -> list[str]:
        return [tokenizer.decode(self[i].tolist()) for i in range(len(self))]

    @classmethod
    def cut(cls, ids: Ints, lengths: Ints) -> Sentences:
        offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        return cls(ids, offsets.astype(np.int32) if offsets[-1] < 2**30 else offsets)

    @classmethod
    def of(cls, sentences: Sequence[Sequence[int]]) -> Sentences:
        ids = np.fromiter(chain.from_iterable(sentences), np.int32)
        return cls.cut(ids, np.fromiter(map(len, sentences), np.int64))


@dataclass(frozen=True, eq=False)
class EncodedPairs:
    source: Sentences
    target: Sentences

    def __len__(self) -> int:
        return len(self.source)


def encode_pairs(
    pairs: Pairs, src_tok: Tokenizer, tgt_tok: Tokenizer, max_length: int
) -> tuple[EncodedPairs, Counter[str]]:
    """Encode the pairs that have 1 to `max_length` pieces a side; count the others by reason."""
    dropped: Counter[str] = Counter()
    # These grow in place, and take two bytes an id if the vocabulary allows it.
    ids = [Growing("h" if len(tokenizer) <= 2**15 else "i") for tokenizer in (src_tok, tgt_tok)]
    lengths = [Growing("i"), Growing("i")]
    for start in range(0, len(pairs), _PAIRS_AT_A_TIME):
        part = slice(start, start + _PAIRS_AT_A_TIME)
        for s, t in zip(
            src_tok.encode_all(pairs.source[part]), tgt_tok.encode_all(pairs.target[part])
        ):
            if not s or not t:
                dropped["no pieces"] += 1
            elif len(s) > max_length or len(t) > max_length:
                dropped[f"over {max_length} pieces (--max-train-length)"] += 1
            else:
                for side, sentence in enumerate((s, t)):
                    ids[side].fromlist(sentence)
                    lengths[side].append(len(sentence))
    sides = (Sentences.cut(np.asarray(i), np.asarray(n)) for i, n in zip(ids, lengths))
    return EncodedPairs(*sides), dropped


def resample(
    pairs: EncodedPairs, src_tok: Tokenizer, tgt_tok: Tokenizer, rate: float, seed: int
) -> EncodedPairs:
    """The same text cut differently: with probability `rate`, a piece becomes two that spell it.

    Like BPE-dropout, this shows the model the parts of words. A sentence at most doubles in length.
    """
    rng = np.random.default_rng(seed)
    source = _split_pieces(pairs.source, src_tok, rate, rng)
    return EncodedPairs(source, _split_pieces(pairs.target, tgt_tok, rate, rng))


def _split_pieces(
    sentences: Sentences, tokenizer: Tokenizer, rate: float, rng: np.random.Generator
) -> Sentences:
    starts, halves = tokenizer.splits
    ways = np.diff(starts)  # (V,)
    ids = np.asarray(sentences.ids)
    places = np.flatnonzero((rng.random(len(ids), np.float32) < rate) & (ways > 0)[ids])
    pieces = ids[places]
    left, right = halves[starts[pieces] + rng.integers(ways[pieces])].T
    ids = np.insert(ids, places, left)
    ids[places + np.arange(1, len(places) + 1)] = right  # each insertion moves the rest along
    offsets = sentences.offsets + np.searchsorted(places, sentences.offsets)
    return Sentences.cut(ids, np.diff(offsets))


def save_encoded(pairs: EncodedPairs, folder: StrPath, name: str) -> None:
    """Write four `.npy` files."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for side, sentences in zip(_SIDES, (pairs.source, pairs.target)):
        for path, array in zip(_paths(folder, name, side), (sentences.ids, sentences.offsets)):
            np.save(path, array, allow_pickle=False)


def load_encoded(folder: StrPath, name: str) -> EncodedPairs:
    """Map what `save_encoded` wrote. Raises OSError or ValueError if it is missing or damaged."""
    source, target = (_load_side(*_paths(folder, name, side)) for side in _SIDES)
    if len(source) != len(target):
        raise ValueError(f"the two sides of {name} differ in length")
    return EncodedPairs(source, target)


def _paths(folder: StrPath, name: str, side: str) -> tuple[Path, Path]:
    return Path(folder, f"{name}.{side}.ids.npy"), Path(folder, f"{name}.{side}.offsets.npy")


def _load_side(ids_path: Path, offsets_path: Path) -> Sentences:
    ids, offsets = _map(ids_path), _map(offsets_path)
    in_order = len(offsets) > 0 and offsets[0] == 0 and np.all(offsets[1:] >= offsets[:-1])
    if not in_order or offsets[-1] != len(ids) or ids.min(initial=0) < 0:
        raise ValueError(f"{offsets_path} does not describe {ids_path}")
    return Sentences(ids, offsets)


def _map(path: Path) -> Ints:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (EOFError, SyntaxError, TokenError, TypeError, OverflowError) as error:
        raise ValueError(f"{path} is damaged") from error
    if array.ndim != 1 or array.dtype not in (np.int16, np.int32, np.int64):
        raise ValueError(f"{path} is not a list of integers")
    return np.asarray(array)  # a plain view: slicing an np.memmap is several times slower

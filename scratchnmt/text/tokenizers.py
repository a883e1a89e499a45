"""Learn a tokenizer from a corpus.

A source tokenizer folds variant forms together (NFKC) and reads what it does not know as UNK.
A target tokenizer is lossless: it changes nothing but spacing, and spells the unknown in bytes.
"""

from __future__ import annotations

import logging
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from scratchnmt.errors import UserError
from scratchnmt.text.published import PublishedTokenizer
from scratchnmt.text.slots import SlotTokenizer
from scratchnmt.text.subwords import CourseTokenizer, SubwordTokenizer, train_subwords
from scratchnmt.text.tokenizer_base import BYTE_PIECES, SPACE, SPECIAL_PIECES, Tokenizer, one_line
from scratchnmt.text.words import ListTokenizer, train_list

__all__ = [
    "KINDS",
    "CourseTokenizer",
    "ListTokenizer",
    "PublishedTokenizer",
    "SlotTokenizer",
    "SubwordTokenizer",
    "Tokenizer",
    "smallest_size",
    "train_tokenizer",
]

KINDS = ("unigram", "bpe", "char", "word")
SAMPLE_LINES = 200_000
SAMPLE_CHARS = 4_000_000
_LINE_CHARS = 1000  # SentencePiece silently skips lines over 4,192 bytes
_SMALLEST_ALPHABET = 32
_AMPLE_TEXT = 100_000  # characters
_RESERVED_BY_SENTENCEPIECE = "▅"  # it skips every line that holds one

log = logging.getLogger("scratchnmt")


def train_tokenizer(
    lines: Iterable[str],
    kind: str,
    size: int,
    *,
    role: Literal["source", "target"] = "source",
    seed: int = 0,
    other_side: Sequence[str] = (),
) -> Tokenizer:
    """A tokenizer of `size` pieces, or of the nearest size that the text allows, with a notice.

    A joint vocabulary has an `other_side`. Unless the pieces are words, none is rare on both sides.
    """
    if kind not in KINDS:
        raise UserError(f"There is no tokenizer {kind!r}. Choose from {', '.join(KINDS)}.")
    lossless = role == "target"
    sample = _sample([*lines, *other_side], seed)
    if not lossless:
        sample = [unicodedata.normalize("NFKC", line)[:_LINE_CHARS] for line in sample]
    if not any(line.strip() for line in sample):
        raise UserError(f"The {role} side has no text to learn a vocabulary from. Check the files.")

    # The 256 bytes count towards the size, unless they would take more than half of it.
    n_bytes = len(BYTE_PIECES) if lossless else 0
    room = max(size - n_bytes, min(size, n_bytes)) - len(SPECIAL_PIECES)
    room = max(room, _SMALLEST_ALPHABET)
    total = len(SPECIAL_PIECES) + n_bytes + room

    tokenizer: Tokenizer
    if kind in ("char", "word"):
        tokenizer = train_list(sample, kind, total, lossless)
    else:
        others = {one_line(line[:_LINE_CHARS]) for line in other_side}
        sides = [[line for line in sample if (line in others) == second] for second in (0, 1)]
        sample = _limit_alphabet(sample, room - len(SPACE), role)
        # SentencePiece's time grows with the size asked for, and no text has this many pieces.
        total = min(total, 1000 + 16 * sum(map(len, sample)))
        tokenizer = train_subwords(sample, kind, total, lossless).without_private_pieces(sides)

    if len(tokenizer) < size:
        log.info(f"The {role} text fills a vocabulary of {len(tokenizer):,}, not {size:,}.")
    elif len(tokenizer) > size:
        needs = "its alphabet and the 256 bytes" if lossless else "its alphabet"
        log.info(f"The {role} vocabulary grows from {size:,} to {len(tokenizer):,} for {needs}.")
    return tokenizer


def _sample(lines: Sequence[str], seed: int) -> list[str]:
    """A bounded, seeded choice of distinct lines. All of a small corpus, whatever the seed."""
    chosen: dict[str, None] = {}
    chars = 0
    for i in np.random.default_rng(seed).permutation(len(lines)):
        line = one_line(lines[i][:_LINE_CHARS])
        if line not in chosen:
            chosen[line] = None
            chars += len(line)
            if len(chosen) >= SAMPLE_LINES or chars >= SAMPLE_CHARS:
                break
    return sorted(chosen)


def smallest_size(lines: Sequence[str], role: Literal["source", "target"]) -> int:
    """Of a vocabulary that has a piece for each character of the alphabet, and for nothing more."""
    text = "".join(lines)
    counts = Counter(text if role == "target" else unicodedata.normalize("NFKC", text))
    n_bytes = len(BYTE_PIECES) if role == "target" else 0
    return len(SPECIAL_PIECES) + n_bytes + len(SPACE) + len(_alphabet(counts, role))


def _alphabet(counts: Counter[str], role: str) -> list[str]:
    """The characters that deserve a piece, the commonest first."""
    # In a source, those seen once become UNK, so that the model learns what to do with one.
    fewest = 2 if role == "source" and counts.total() > _AMPLE_TEXT else 1
    return [char for char, count in counts.most_common() if count >= fewest]


def _limit_alphabet(lines: list[str], room: int, role: str) -> list[str]:
    """Blank out the rarest characters: SentencePiece fails unless each of the rest has a piece."""
    counts = Counter("".join(lines))
    for char in (" ", SPACE, _RESERVED_BY_SENTENCEPIECE):
        del counts[char]
    alphabet = _alphabet(counts, role)
    if len(alphabet) > room:
        fate = "spelt in bytes" if role == "target" else "read as unknown"
        log.warning(
            f"The {role} text has {len(alphabet):,} different characters and the vocabulary has "
            f"room for {room:,}; the rarest are {fate}. Raise --vocab-size to keep them."
        )
    rare = counts.keys() - alphabet[:room] | {_RESERVED_BY_SENTENCEPIECE}
    blanks = dict.fromkeys(map(ord, rare), " ")
    return [line if rare.isdisjoint(line) else line.translate(blanks) for line in lines]

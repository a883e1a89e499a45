"""Each epoch's variations on a small corpus: made-up words to copy, and pairs joined in twos.

A few thousand short pairs teach a model neither what to do with a word that it has never seen nor
how to go on past the length of its examples.
"""

import numpy as np

from scratchnmt.options import Options
from scratchnmt.storage.folder import Metadata
from scratchnmt.text.encoded import EncodedPairs, Sentences
from scratchnmt.text.tokenizer_base import SPACE, Tokenizer

Row = tuple[list[int], list[int]]  # a source and its target

SENTENCE_PIECES = 6  # anything shorter may be a name, which is rightly the same on both sides
JOINED_PIECES = 48
"""Joining stops at this length, beyond which it would only slow training down."""


def augment(
    pairs: EncodedPairs, metadata: Metadata, options: Options, rng: np.random.Generator
) -> EncodedPairs:
    if not options.copy_words and not options.join_pairs:
        return pairs
    rows = [(pairs.source[i].tolist(), pairs.target[i].tolist()) for i in range(len(pairs))]
    if options.copy_words:
        # Beside words to copy, untranslated pairs would teach the model to copy whole sentences.
        rows = [row for row in rows if row[0] != row[1] or len(row[0]) < SENTENCE_PIECES] or rows
        rows = with_words_to_copy(rows, metadata.target, options.copy_words, rng)
    if options.join_pairs:
        rows = joined(rows, options.join_pairs, min(JOINED_PIECES, options.max_train_length), rng)
    return EncodedPairs(
        *(Sentences(np.concatenate(side), np.cumsum([0, *map(len, side)])) for side in zip(*rows))
    )


def with_words_to_copy(
    rows: list[Row], tokenizer: Tokenizer, chance: float, rng: np.random.Generator
) -> list[Row]:
    """Put the same new word into both sides of a pair, at the same share of their lengths.

    It begins as one source word and ends as another, so it looks like a name or a rare word. After
    each, another follows with the same chance. Both sides must use this one tokenizer.
    """
    pieces = tokenizer.pieces(range(len(tokenizer)))
    begins = [piece.startswith(SPACE) for piece in pieces]
    spells = [piece.removeprefix(SPACE).isalnum() or piece == SPACE for piece in pieces]

    def starts(ids: list[int]) -> list[int]:
        return [place for place, piece in enumerate(ids) if begins[piece]] or [len(ids)]

    seen: set[tuple[int, ...]] = set()
    for source, _ in rows:
        at = starts(source)
        seen.update(tuple(p for p in source[a:b] if spells[p]) for a, b in zip(at, [*at[1:], None]))
    words = sorted(word for word in seen if len(word) > 1 and begins[word[0]])
    changed = []
    for source, target in rows:
        while words and rng.random() < chance:
            head, tail = (words[index] for index in rng.integers(len(words), size=2))
            word = [*head[: rng.integers(len(head)) + 1], *tail[rng.integers(1, len(tail)) :]]
            share = rng.random()
            s, t = (at[int(share * len(at))] for at in (starts(source), starts(target)))
            source, target = source[:s] + word + source[s:], target[:t] + word + target[t:]
        changed.append((source, target))
    return changed


def joined(rows: list[Row], chance: float, most: int, rng: np.random.Generator) -> list[Row]:
    """The rows in a random order, each with this chance added to the end of the one before."""
    result: list[Row] = []
    for index in rng.permutation(len(rows)):
        source, target = rows[index]
        if result and rng.random() < chance:
            longer = result[-1][0] + source, result[-1][1] + target
            if max(map(len, longer)) <= most:
                result[-1] = longer
                continue
        result.append((source, target))
    return result

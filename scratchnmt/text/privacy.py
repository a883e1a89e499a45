"""Which pieces and words are so common in a corpus that a model may list them.

Whoever has a model can read its vocabularies. Rules: docs/model-folder.md.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable

import regex

from scratchnmt.text.characters import UNSPACED
from scratchnmt.text.tokenizer_base import SPACE

COMMON = 5
"""A piece or a word is kept only if this many different sentences of one side hold it."""
COMMON_SENTENCE = 50
"""The same for a piece that is also a whole sentence, as "Hello" may be."""
LONGEST_PIECE = 16
"""In letters. One of a script without spaces counts as two, and a hanzi as four."""

_UNSPACED, _HAN = regex.compile(f"[{UNSPACED}]"), regex.compile(r"\p{Han}")
_PUNCTUATION = regex.compile(rf"[\p{{P}}\p{{C}}\s{SPACE}]+")


def wording(line: str) -> str:
    """What two lines share if they differ only in case, spacing, punctuation or Unicode form."""
    folded = unicodedata.normalize("NFKC", line).casefold()
    return _PUNCTUATION.sub("", folded) or folded.strip()


def sentences_by_word(
    lines: Iterable[str], words_of: Callable[[str], Iterable[str]], most: int = COMMON
) -> dict[str, set[str]]:
    """For each word, the `wording` of up to `most` sentences that hold it."""
    found = defaultdict[str, set[str]](set)
    for line in lines:
        sentence = wording(line)
        for word in words_of(line):
            if len(seen := found[word]) < most:
                seen.add(sentence)
    return found


def common_words(lines: Iterable[str], words_of: Callable[[str], Iterable[str]]) -> set[str]:
    found = sentences_by_word(lines, words_of)
    return {word for word, sentences in found.items() if len(sentences) >= COMMON}


def private_pieces(pieces: Iterable[str], sides: Iterable[Iterable[str]]) -> set[str]:
    """Those of several characters that are long, or are common in none of the `sides`."""
    several = {piece for piece in pieces if len(piece.removeprefix(SPACE)) > 1}
    short = set(filter(_is_short, several))
    starts = {piece[:end] for piece in short for end in range(1, len(piece) + 1)}
    common, whole = defaultdict[str, int](int), set[str]()
    for lines in map(list, sides):
        whole.update(map(wording, lines))
        holders = defaultdict[str, set[str]](set)
        for word, sentences in sentences_by_word(lines, _spaced_words, COMMON_SENTENCE).items():
            for start in range(len(word)):
                for end in range(start + 1, len(word) + 1):
                    if (piece := word[start:end]) not in starts:
                        break
                    if piece in short and len(holders[piece]) < COMMON_SENTENCE:
                        holders[piece] |= sentences
        for piece, sentences in holders.items():
            common[piece] = max(common[piece], len(sentences))
    return {p for p in several if common[p] < (COMMON_SENTENCE if wording(p) in whole else COMMON)}


def _spaced_words(line: str) -> list[str]:
    return [SPACE + word for word in line.replace(SPACE, " ").split(" ") if word]


def _is_short(piece: str) -> bool:
    length = len(piece.removeprefix(SPACE)) + len(_UNSPACED.findall(piece))
    return length + 2 * len(_HAN.findall(piece)) <= LONGEST_PIECE

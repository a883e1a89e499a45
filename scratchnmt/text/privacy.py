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
    lines: Iterable[str], words_of: Callable[[str], Iterable[str]]
) -> dict[str, set[str]]:
    """For each word, the `wording` of up to COMMON sentences that hold it."""
    found, common = defaultdict[str, set[str]](set), set[str]()
    for line in lines:
        if words := set(words_of(line)) - common:
            sentence = wording(line)
            for word in words:
                found[word].add(sentence)
                if len(found[word]) == COMMON:
                    common.add(word)
    return found


def common_words(lines: Iterable[str], words_of: Callable[[str], Iterable[str]]) -> set[str]:
    found = sentences_by_word(lines, words_of)
    return {word for word, sentences in found.items() if len(sentences) >= COMMON}


def private_pieces(pieces: Iterable[str], sides: Iterable[Iterable[str]]) -> set[str]:
    """Those of several characters that are long, or are common in none of the `sides`."""
    several = {piece for piece in pieces if len(piece.removeprefix(SPACE)) > 1}
    short = set(filter(_is_short, several))
    texts = [[" " + line.replace(SPACE, " ") for line in side] for side in sides]
    common = {piece for lines in texts for piece in _common_pieces(short, lines)}
    whole = {wording(line) for lines in texts for line in lines if len(line) < 2 * LONGEST_PIECE}
    doubtful = (piece for piece in common if wording(piece) in whole)
    joined = ["\n".join([*lines, ""]) for lines in texts]
    rare = {piece for piece in doubtful if not any(_is_very_common(piece, text) for text in joined)}
    return several - (common - rare)


def _common_pieces(pieces: set[str], lines: list[str]) -> set[str]:
    starts = {piece[:end] for piece in pieces for end in range(1, len(piece) + 1)}
    holders = defaultdict[str, set[str]](set)
    for word, sentences in sentences_by_word(lines, lambda line: line.split(" ")).items():
        word = SPACE + word
        for start in range(len(word)):
            for end in range(start + 1, len(word) + 1):
                if (piece := word[start:end]) not in starts:
                    break
                if piece in pieces and len(holders[piece]) < COMMON:
                    holders[piece] |= sentences
    return {piece for piece, sentences in holders.items() if len(sentences) >= COMMON}


def _is_very_common(piece: str, text: str) -> bool:
    wanted, sentences, end = piece.replace(SPACE, " "), set[str](), 0
    while len(sentences) < COMMON_SENTENCE and (place := text.find(wanted, end)) >= 0:
        end = text.index("\n", place)
        sentences.add(wording(text[text.rfind("\n", 0, place) + 1 : end]))
    return len(sentences) == COMMON_SENTENCE


def _is_short(piece: str) -> bool:
    length = len(piece.removeprefix(SPACE)) + len(_UNSPACED.findall(piece))
    return length + 2 * len(_HAN.findall(piece)) <= LONGEST_PIECE

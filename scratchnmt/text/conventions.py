"""What a training text is like, so that other text can be brought into the same form."""

from __future__ import annotations

import unicodedata
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import regex

from scratchnmt.text.characters import INNER_STOP, UNSPACED
from scratchnmt.text.pairs import Pairs
from scratchnmt.text.privacy import common_words

SAMPLE_PAIRS = 200_000
MOST_WORDS = 100_000
FAMILIAR = 3
"""A symbol that was seen fewer times than this has not been learnt."""

CASED_WORD = regex.compile(r"\p{Cased}[\p{Cased}\p{M}]*")
_INNER_WORD = regex.compile(rf"(?<=[\w,] ){CASED_WORD.pattern}")  # not the first of a sentence


@dataclass(frozen=True)
class Conventions:
    """All but `target_spaced` describes the source side."""

    scripts: list[str]  # those with at least 2% of the letters
    symbols: str  # the common characters that are neither letters nor digits
    words: list[int]  # a CRC-32 of each word that is common to many sentences, in its usual case
    knows_most_words: bool  # so that a new word is more likely a name than an unseen inflection
    capitalises_sentences: bool
    capitalises_nouns: bool  # as German does, so that a capital does not mark a name
    single_sentences: bool
    source_spaced: bool
    target_spaced: bool
    decomposed: bool = False  # whether accents are characters of their own

    @cached_property
    def _words(self) -> frozenset[int]:
        return frozenset(self.words)

    def usual_case(self, word: str) -> str | None:
        """The word as the training text writes it within a sentence, if it is familiar."""
        forms = word, word.lower(), word.capitalize(), word.upper()
        return next((form for form in forms if _checksum(form) in self._words), None)

    def as_sentence(self, text: str) -> str:
        """The text with a capital at its start, if the training sentences have one."""
        return text[:1].upper() + text[1:] if self.capitalises_sentences else text

    def foreign_letters(self, text: str) -> set[str]:
        own = "", *self.scripts
        return {char for char in set(text) if script(char) not in own}


@cache
def script(char: str) -> str:
    """The first word of a letter's Unicode name, such as LATIN or CJK. Empty for any other."""
    char = unicodedata.normalize("NFKC", char)[0]
    if unicodedata.category(char) not in ("Lu", "Ll", "Lt", "Lo"):
        return ""
    return unicodedata.name(char, "").partition(" ")[0]


def learn_conventions(pairs: Pairs) -> Conventions:
    pairs = pairs.take(range(0, len(pairs), -(-len(pairs) // SAMPLE_PAIRS)))
    lines = [unicodedata.normalize("NFC", line) for line in pairs.source]
    original, text = "\n".join(pairs.source), "\n".join(lines)
    chars, common = Counter(text), max(FAMILIAR, len(lines) // 1000)
    inner = Counter(_INNER_WORD.findall(text))
    capitals = sum(count for word, count in inner.items() if word.istitle() and len(word) > 1)
    # The share of words seen once estimates that of new words in new text (Good and Turing).
    seen_once = sum(count == 1 and word.islower() for word, count in inner.items())
    return Conventions(
        scripts=_scripts(chars, 0.02),
        symbols="".join(sorted(c for c, n in chars.items() if n >= common and not c.isalnum())),
        words=sorted(map(_checksum, _familiar_words(lines, inner))),
        knows_most_words=seen_once < 0.03 * inner.total(),
        capitalises_sentences=sum(line[:1].isupper() for line in lines) > len(lines) / 2,
        capitalises_nouns=capitals > 0.17 * inner.total(),
        single_sentences=sum(bool(INNER_STOP.search(line)) for line in lines) < len(lines) / 5,
        source_spaced=_is_spaced(lines),
        target_spaced=_is_spaced(pairs.target),
        decomposed=original != text and unicodedata.is_normalized("NFD", original),
    )


def rare_words(conventions: Conventions, source: Sequence[str]) -> int:
    """How many of the words that `conventions` records are not common in this text."""
    common = common_words(source, _lower_case_words)
    forms = set(CASED_WORD.findall(unicodedata.normalize("NFC", "\n".join(source))))
    allowed = {_checksum(form) for form in forms if form.lower() in common}
    return len(set(conventions.words) - allowed)


def guess_conventions(pieces: list[str]) -> Conventions:
    """For a model that has no record of them: what its source vocabulary shows."""
    chars = Counter("".join(piece for piece in pieces if not piece.startswith("<")))
    symbols = "".join(char for char in chars if not char.isalnum())
    return Conventions(_scripts(chars, 0.1), symbols, [], False, False, True, True, True, True)


def _scripts(chars: Counter[str], share: float) -> list[str]:
    scripts = Counter[str]()
    for char, count in chars.items():
        scripts[script(char)] += count
    del scripts[""]
    return sorted(name for name, count in scripts.items() if count >= share * scripts.total())


def _checksum(word: str) -> int:
    return zlib.crc32(word.encode())


def _is_spaced(lines: Sequence[str]) -> bool:
    """Whether spaces part the words. Chinese has none, and Thai has them between phrases."""
    text = "".join(lines[:10_000])
    return len(regex.findall(f"[{UNSPACED}]", text)) <= 4 * text.count(" ")


def _familiar_words(lines: Sequence[str], inner: Counter[str]) -> list[str]:
    """Each common word, in the form that is commonest within sentences."""
    common, forms = common_words(lines, _lower_case_words), defaultdict(list)
    for word, _ in Counter(CASED_WORD.findall("\n".join(lines))).most_common(MOST_WORDS):
        if word.lower() in common:
            forms[word.lower()].append(word)
    return [max(seen, key=lambda form: (inner[form], form.islower())) for seen in forms.values()]


def _lower_case_words(line: str) -> list[str]:
    return list(map(str.lower, CASED_WORD.findall(unicodedata.normalize("NFC", line))))

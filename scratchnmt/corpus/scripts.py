"""Writing systems and Unicode forms, by the names and tables of `unicodedata`."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Literal

Form = Literal["NFC", "NFD"]

_SAMPLE_LINES = 2000
_LETTERS_FOR = {"CJK": 3, "KANA": 2, "HANGUL": 2}  # one of these says as much as several letters
_SAME = {"HIRAGANA": "KANA", "KATAKANA": "KANA", "IDEOGRAPHIC": "CJK", "MODIFIER": ""}


@cache
def script_of(char: str) -> str:
    """Such as LATIN, CYRILLIC, CJK or KANA. Empty for what is not a letter."""
    name = unicodedata.name(unicodedata.normalize("NFKC", char)[0], "") if char.isalpha() else ""
    script = name.replace("-", " ").partition(" ")[0]
    return _SAME.get(script, script)


def script_shares(text: str) -> dict[str, float]:
    """The share of the text's letters that each script has."""
    counts: Counter[str] = Counter()
    for char, count in Counter(text).items():
        if script := script_of(char):
            counts[script] += count * _LETTERS_FOR.get(script, 1)
    return {script: count / counts.total() for script, count in counts.most_common()}


def sample_of(lines: Sequence[str]) -> str:
    """Text from all parts of the lines, enough to judge them by."""
    return " ".join(line[:1000] for line in lines[:: len(lines) // _SAMPLE_LINES + 1])


def is_decomposed(line: str) -> bool:
    """Whether it is not in NFC, which is mostly because an accent follows its letter."""
    return not unicodedata.is_normalized("NFC", line)


def usual_form(lines: Sequence[str]) -> Form:
    """The form in which to have all of these lines: NFC, unless they are in NFD throughout."""
    return "NFD" if any(map(is_decomposed, lines)) and not any(map(is_composed, lines)) else "NFC"


def in_form(lines: Sequence[str], form: Form) -> list[str]:
    return [unicodedata.normalize(form, line) for line in lines]


def in_one_form(
    translations: Sequence[str], references: Sequence[str]
) -> tuple[list[str], list[str]]:
    """An accent that is a character of its own looks the same, and would match nothing."""
    form = usual_form(references)
    return in_form(translations, form), in_form(references, form)


def is_composed(line: str) -> bool:
    return not unicodedata.is_normalized("NFD", line)

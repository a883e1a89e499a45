"""Numbers in words, in the languages for which CLDR has rules to spell them.

unicode-rbnf spells the numbers up to a hundred, and the hundreds. A larger one is a run of those
and of multipliers, whether its language writes it as one word or as many.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cache, lru_cache
from itertools import pairwise

import regex
from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

from scratchnmt.spans.numbers.notation import Notation
from scratchnmt.spans.numbers.quantity import Form, Need, Quantity

MOST_WORDS = 20
AND = {"and", "und", "en", "og", "och", "e", "y"}  # after a multiplier, as in a hundred and one

_WORD = regex.compile(r"[\p{L}\p{M}]+")
_GAP = regex.compile(r"[\s\-\u00ad\u200b]+")


class Spelling:
    def __init__(self, engine: RbnfEngine, notation: Notation) -> None:
        def forms(n: int | Decimal, purpose: FormatPurpose = FormatPurpose.CARDINAL) -> list[str]:
            try:
                return [
                    t.lower() for t in engine.format_number(n, purpose).text_by_ruleset.values()
                ]
            except (RbnfError, ValueError):
                return []

        def spelt(purpose: FormatPurpose, numbers: list[int]) -> dict[str, int]:
            found = ((_GAP.sub("", text), n) for n in numbers for text in forms(n, purpose))
            return {text: n for text, n in found if _WORD.fullmatch(text)}

        self.values = spelt(FormatPurpose.CARDINAL, [*range(100), *range(100, 1001, 100)])
        ones = [text for text, n in self.values.items() if n == 1]
        for text, n in list(self.values.items()):  # "hundred" from "one hundred"
            self.values |= {text.removeprefix(one): n for one in ones if n in (100, 1000)}
        self.values |= {_GAP.sub("", word): size for word, size in notation.multipliers.items()}
        ordinals = spelt(FormatPurpose.ORDINAL, list(range(1, 100)))
        self.ordinals = ordinals.keys() - self.values.keys()
        self.values |= {text: ordinals[text] for text in self.ordinals}
        self.values.pop("", None)
        self.point = {text.split()[1] for text in forms(Decimal("1.5")) if text.count(" ") == 2}
        self.run = regex.compile(r"(?:(\L<words>)\+?)+", words=[*self.values])
        self.value = lru_cache(10_000)(self._value)
        self.is_number = lru_cache(10_000)(self._is_number)

    def _is_number(self, word: str) -> bool:
        return len(word) <= 200 and self._value(word.lower()) is not None

    def _value(self, letters: str) -> int | None:
        """Of words without their spaces, and with + for "and". None if they make no number."""
        if not (found := self.run.fullmatch(letters)) or letters.endswith("+"):
            return None
        parts = found.captures(1)
        if self.ordinals.intersection(parts[:-1]):
            return None
        total = group = 0  # the group is what the next multiplier will multiply
        for part, end in zip(parts, found.ends(1)):
            n = self.values[part]
            if n >= 1000 and (group or not total) and total % (1000 * n) == 0:
                total, group = total + (group or 1) * n, 0
            elif n == 100 and 0 < group < 100:
                group *= 100
            elif (
                n < 1000 and (n or len(parts) == 1) and (group % 100 == 0 if n < 100 else not group)
            ):
                group += n
            else:
                return None
            if letters.startswith("+", end) and n < 100:
                return None
        return total + group


@cache
def spelling(notation: Notation) -> Spelling | None:
    """None for a language without rules, or one whose numbers cannot be read in this way."""
    joined = notation.code in ("zh", "yue", "ja", "ko", "th", "lo", "km", "my")
    if joined or notation.code not in RbnfEngine.get_supported_languages():
        return None
    rules = Spelling(engine := RbnfEngine.for_language(notation.code), notation)
    # A language that builds its numbers in another way would be misread.
    tried = {n: _GAP.split(engine.format_number(n).text.lower()) for n in (42, 350, 1999, 25_000)}
    return rules if all(_longest(run, rules)[0] == n for n, run in tried.items()) else None


def in_words(text: str, notation: Notation, least: Callable[[], int]) -> Iterator[Quantity]:
    """Those below `least()` need not arrive, since they double as other words, as "one" does."""
    if not (rules := spelling(notation)):
        return
    if not any(map(rules.is_number, _WORD.findall(text))):  # as in most lines
        return
    words, done = list(_WORD.finditer(text)), 0
    for first, word in enumerate(words):
        if first < done or not rules.is_number(word[0]):
            continue
        run = [word[0].lower()]
        for before, after in pairwise(words[first : first + MOST_WORDS]):
            if not _GAP.fullmatch(text, before.end(), after.start()):
                break
            run.append(after[0].lower())
        value, count = _longest(run, rules)
        done, last = first + count, run[count - 1]
        counts = value >= (11 if last in rules.ordinals else least()) or value % 1
        place = word.start(), words[done - 1].end()
        need, scale = Need.CHECKED if counts else Need.NONE, notation.multipliers.get(last, 1)
        yield Quantity(*place, Form.AMOUNT, (value,), need, scale)


def _longest(run: list[str], rules: Spelling) -> tuple[Decimal, int]:
    """The value of the most words that make a number, and how many they are."""
    for count in range(len(run), 0, -1):
        words = run[:count]
        value = rules.value("".join(words))
        # In "two hundred and three hundred" the "and" is not within a number.
        if value is None and rules.values.get("".join(run[count : count + 1]), 0) < 100:
            value = rules.value("".join("+" if word in AND else word for word in words))
        if value is not None:
            break
    digits = ""
    for word in run[count + 1 :] if rules.point.intersection(run[count : count + 1]) else ():
        if rules.values.get(word, 10) > 9:
            break
        digits += str(rules.values[word])
    return Decimal(f"{value or 0}.{digits}"), count + len(digits) + bool(digits)

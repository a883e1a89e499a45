"""A number keeps its value: it is read as the source language means it, and written anew."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache

import regex

from scratchnmt.spans.numbers import amounts, dates, han, words
from scratchnmt.spans.numbers.notation import DECADES, Notation
from scratchnmt.spans.numbers.quantity import Form, Need, Quantity

__all__ = ["Form", "Need", "Numbers", "Quantity"]

_notation = cache(Notation)
_SPACES = str.maketrans("\u00a0\u202f\u2009", "   ")
_HAN_NUMERAL = regex.compile(han.NUMERAL)
# What a model adds to a number's slot, which a time or a decade already says.
_SAID = {
    Form.CLOCK: regex.compile(r" ?o'clock| ?[点點][钟鐘]?|時"),
    Form.TIME: regex.compile(r" ?(?:o'clock|[ap]\.m\.(?=.)|[ap]\.m)| ?[点點][钟鐘]?|時| Uhr"),
    Form.DECADE: regex.compile(r"'?s\b| years?(?: old)?\b|年代?"),
    Form.DATE: regex.compile(r" years?(?: old)?\b|年|月份?|[日号號]"),
}


class Numbers:
    """For one pair of languages."""

    def __init__(self, source: str, target: str) -> None:
        self.source, self.target = _notation(source), _notation(target)

    def least(self) -> int:
        """The least number in words that is checked. Italian's six is also "you are"."""
        readable = self.target.code in ("zh", "ja") or words.spelling(self.target)
        return 3 if readable and self.source.code in ("en", "de", "es") else 11

    def find(self, text: str, dated: bool) -> list[Quantity]:
        """The `dated` quantities of a source text, or else its other ones."""
        text = text.translate(_SPACES)
        if not dated:
            return _amounts(
                text, self.source, self.least, self.source.point == "." != self.target.point
            )
        known = self.target.code in DECADES
        return [
            each._replace(unsure=True) if each.form is Form.DECADE and not known else each
            for each in _dates(text, self.source)
        ]

    def write(self, quantity: Quantity, source: str) -> str:
        return self.target.write(quantity, source)

    def stated(self, translation: str) -> Counter[object]:
        """The `facts` of a translation."""
        translation = translation.translate(_SPACES)
        found = _apart([*_dates(translation, self.target), *_amounts(translation, self.target)])
        return Counter(fact for each in found for fact in each.facts())


def without_repeat(quantity: Quantity, following: str) -> str:
    """The text after a slot, less a unit that the quantity's own form has."""
    found = _SAID[quantity.form].match(following) if quantity.form in _SAID else None
    return following[found.end() :] if found else following


def _dates(text: str, notation: Notation) -> list[Quantity]:
    in_han = notation.code in ("zh", "yue", "ja", "ko") and _HAN_NUMERAL.search(text)
    lettered = notation.months or dates.DIGIT.search(text)
    return _apart(
        [
            *(dates.in_han(text, notation) if in_han else ()),
            *(dates.in_letters(text, notation) if lettered else ()),
        ]
    )


def _amounts(
    text: str, notation: Notation, least: Callable[[], int] = int, may_be_version: bool = False
) -> list[Quantity]:
    found = _apart(
        [
            *(() if text.isascii() else han.numerals(text, notation.code == "ja")),
            *words.in_words(text, notation, least),
        ]
    )
    if dates.DIGIT.search(text):
        sure = [each for each in found if each.values]
        hidden = list(text)  # so that the 3 of 3-5万 is found alone
        for each in sure:
            hidden[each.start : each.end] = "X" * (each.end - each.start)
        found += amounts.in_digits("".join(hidden), notation, may_be_version)
    if not found:
        return []
    found = list(amounts.multiplied(text, sorted(found, key=lambda each: each.start), notation))
    return amounts.ranged(text, dates.spoken(text, found) if notation.code == "en" else found)


def _apart(found: Iterable[Quantity]) -> list[Quantity]:
    """In the text's order, without any that overlaps one that was given before it."""
    taken, kept = set[int](), []
    for each in found:
        if taken.isdisjoint(places := range(each.start, each.end)):
            taken.update(places)
            kept.append(each)
    return sorted(kept, key=lambda each: each.start)

"""Numbers in digits, the multipliers of any number, and ranges."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import cache

import regex

from scratchnmt.spans import patterns
from scratchnmt.spans.numbers.notation import Notation, plain_digits
from scratchnmt.spans.numbers.quantity import Form, Need, Quantity

_PARTS = regex.compile(r"([\-−+]?)([^\-–]+?)(?:[\-–]([^\-–]+?))?(%?)")
# A leading zero, a telephone's number, and an address on a network.
_IDENTIFIER = regex.compile(
    r"(?:.*[\-–+])?0\d.*|\d{3}([ \-])\d+\1?\d{3}(?<!000)|\d+(?:\.\d+){3}(?<!000)"
)
_VERSION = regex.compile(r"(?:\b[Vv]ersion|\b[Ss]ection|§|\S \p{Lu}\w*) ", regex.REVERSE)
_ABBREVIATED = regex.compile(r"(?<=\p{Sc}[\d.,]+)(?:k|m|mn|b|bn|tn)\b", regex.IGNORECASE)
_IN_ENGLISH = {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9, "tn": 10**12}
_DASH = regex.compile(r"\s?[\-–—~～〜到至]\s?| (?:to|bis|à|tot) ")
_UP_TO = regex.compile(r"\s?(?:或|から)\s?| (?:or|and|oder|und|et|a|y) ")
_FROM = regex.compile(r"(?i)\b(?:from|von|de|van) \p{Sc}?|[从從由自]", regex.REVERSE)  # a change
_HALF = regex.compile(r" and a half\b")
_ARTICLE = regex.compile(r"(?i)\b(?P<half>half[ \-])?(?:an?|eine?|une?|uma?|een) ", regex.REVERSE)


def in_digits(text: str, notation: Notation, may_be_version: bool) -> Iterator[Quantity]:
    for found in patterns.NUMBER.finditer(text):
        digits, (start, end) = plain_digits(found[0]), found.span()
        groups = tuple(int(group[:30]) for group in regex.findall(r"\d+", digits))
        copied = Quantity(start, end, Form.VERBATIM, groups)
        parts = _PARTS.fullmatch(digits)
        version = may_be_version and "." in digits and _VERSION.match(text, 0, start)
        if not parts or version or not notation.locale or _IDENTIFIER.fullmatch(digits):
            yield copied
            continue
        ends, doubts = zip(*(notation.read(each) for each in parts.group(2, 3) if each))
        if None in ends or (len(ends) == 2 and ends[0] >= ends[1]):
            yield copied._replace(unsure=any(doubts))
            continue
        values = (-ends[0], *ends[1:]) if parts[1] in ("-", "−") else ends
        yield Quantity(
            start, end, Form.PERCENT if parts[4] else Form.AMOUNT, values, unsure=any(doubts)
        )


def multiplied(text: str, found: Iterable[Quantity], notation: Notation) -> Iterator[Quantity]:
    """Amounts joined with what multiplies them: 2.5 million, two dozen, £5m, half a million."""
    words, suffix = _multipliers(notation)
    done = 0
    for each in found:
        if each.start < done:
            continue
        if each.form is Form.AMOUNT and each.values and notation.code not in ("zh", "ja"):
            if (bare := suffix.match(text, each.start)) and text[each.start].isalpha():
                each = _with_article(text, each, words.get(bare[1].lower(), 1), notation)
            each = _with_suffixes(text, each, suffix, words)
        elif each.form is Form.VERBATIM and suffix.match(text, each.end):
            each = each._replace(unsure=True)
        done = each.end
        yield each


@cache
def _multipliers(notation: Notation) -> tuple[dict[str, int], regex.Pattern[str]]:
    words = notation.multipliers | ({"hundred": 100, "dozen": 12} if notation.code == "en" else {})
    pattern = r"(?iV1)[ \u00a0\-]?(\L<words>)(?![\p{L}--\p{Hangul}])"
    return words, regex.compile(pattern, words=[*words, "\0"])


def _with_article(text: str, bare: Quantity, size: int, notation: Notation) -> Quantity:
    """A million is a number, and several million are not."""
    if article := _ARTICLE.match(text, 0, bare.start):
        value = Decimal(bare.values[0]) / (2 if article["half"] else 1)
        return bare._replace(start=article.start(), values=(value,))
    if size > 1000 or notation.code == "en" or bare.values[0] == size:
        return bare._replace(need=Need.NONE, unsure=size > 1000)
    return bare


def _with_suffixes(
    text: str, amount: Quantity, suffix: regex.Pattern[str], words: dict[str, int]
) -> Quantity:
    half = _HALF.match(text, amount.end)
    if half and suffix.match(text, half.end()):
        amount = amount._replace(end=half.end(), values=(amount.values[0] + Decimal("0.5"),))
    for _ in range(2):  # 3 hundred million
        if found := suffix.match(text, amount.end):
            size = words.get(found[1].lower(), 1)
        elif found := _ABBREVIATED.match(text, amount.end):
            size = _IN_ENGLISH[found[0].lower()]
        else:
            break
        values = tuple(value * size for value in amount.values)
        need = max(amount.need, Need.CHECKED)
        amount = amount._replace(end=found.end(), values=values, scale=size, need=need)
    return amount


def ranged(text: str, found: Iterable[Quantity]) -> list[Quantity]:
    """In 3到5万 and "3 to 5 million" the multiplier belongs to both ends."""
    result: list[Quantity] = []
    for high in found:
        low = result[-1] if result else high
        single = all(q.form is Form.AMOUNT and len(q.values) == 1 for q in (low, high))
        dash = _DASH.fullmatch(text, low.end, high.start)
        if low is not high and single and (dash or _UP_TO.fullmatch(text, low.end, high.start)):
            scaled = low.values[0] * high.scale
            if low.scale < high.scale and high.values[0] / 100 < scaled < high.values[0]:
                result[-1] = low = low._replace(values=(scaled,), scale=high.scale, need=high.need)
            if (
                dash
                and high.need
                and low.values < high.values
                and not _FROM.match(text, 0, low.start)
            ):
                high = high._replace(start=result.pop().start, values=low.values + high.values)
        result.append(high)
    return result

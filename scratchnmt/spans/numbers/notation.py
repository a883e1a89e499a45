"""How a language writes numbers and dates in digits, from Unicode's CLDR by way of Babel."""

from __future__ import annotations

import datetime
import unicodedata
from contextlib import suppress
from decimal import Decimal
from functools import cached_property

import regex
from babel import Locale, UnknownLocaleError, dates, numbers

from scratchnmt.corpus.languages import find_language
from scratchnmt.spans.numbers.quantity import Form, Quantity

MOST_DIGITS = 24
DECADES = {"en": "the {}s", "de": "{}er", "zh": "{}年代", "ja": "{}年代", "ko": "{}년대"}
"""CLDR has no pattern for these."""

_SPACES = " \u00a0\u202f\u2009"


def plain_digits(text: str) -> str:
    return "".join(str(int(c)) if c.isdecimal() else c for c in unicodedata.normalize("NFKC", text))


class Notation:
    """For a language that CLDR lacks, `locale` is None, and separators are as in English."""

    def __init__(self, language: str) -> None:
        found = find_language(language)
        self.code, self.locale = str(found.language) if found else "", None
        for tag in (found.to_tag(), self.code) if found else ():
            with suppress(UnknownLocaleError, ValueError):
                self.locale = self.locale or Locale.parse(tag, sep="-")
        self.point = numbers.get_decimal_symbol(self.locale or "en")
        self.group = numbers.get_group_symbol(self.locale or "en")

    @cached_property
    def multipliers(self) -> dict[str, int]:
        """Such as million, Milliarden and Mrd., in lower case."""
        found = {}
        for length, forms in self.locale.compact_decimal_formats.items() if self.locale else ():
            for magnitude, form in (each for plural in forms.values() for each in plural.items()):
                word = form.pattern.partition(";")[0].replace("'", "").lstrip("0")
                zeros, word = form.pattern.partition(";")[0].count("0"), word.strip().lower()
                if form.pattern[0] == "0" and word and (length == "long" or len(word) > 3):
                    found[" ".join(word.split())] = int(magnitude) // 10 ** (zeros - 1)
        return found

    @cached_property
    def months(self) -> dict[str, int]:
        """Those that have names, and not numbers as in Chinese."""
        named = self.locale and self.code not in ("zh", "yue", "ja", "ko", "vi")
        kinds = self.locale.months.values() if self.locale and named else ()
        return {name: n for kind in kinds for n, name in kind["wide"].items()}

    def read(self, digits: str) -> tuple[Decimal | None, bool]:
        """The value of digits with separators, if they have one, and whether that is unsure.

        The language's own way is tried first, and then any other that cannot be mistaken.
        """
        if len(digits) > MOST_DIGITS:
            return None, False
        other = "," if self.point == "." else "."
        own_groups = f"{_SPACES}'’" + other * (self.group == other)
        for point, groups in (self.point, own_groups), (other, _SPACES + self.point):
            whole = rf"[1-9]\d{{0,2}}(?P<g>[{groups}])(?:\d\d(?P=g))*\d{{3}}(?:(?P=g)\d{{3}})*"
            whole += r"|\d+" * (point == self.point)
            if found := regex.fullmatch(rf"({whole}|)(?:\{point}(?P<part>\d+))?", digits):
                if point == other and not found[1]:
                    break
                value = Decimal(regex.sub(r"\D", "", found[1]) + "." + (found["part"] or ""))
                return value, bool(regex.fullmatch(rf"[1-9]\d?\d?\{self.point}\d{{3}}", digits))
        return None, bool(regex.fullmatch(r"\d+,\d{1,2}", digits))

    def write(self, quantity: Quantity, source: str) -> str:
        """`source` is the text that it was read from."""
        form, values = quantity.form, quantity.values
        if form is Form.VERBATIM or (form is Form.CLOCK and regex.fullmatch(r"\d+:\d+", source)):
            return plain_digits(source)
        if form in (Form.AMOUNT, Form.PERCENT):
            grouped = bool(regex.search(r"\d\D\d{3}", source))
            ends = [self.amount(Decimal(value), quantity.scale > 1, grouped) for value in values]
            if len(ends) == 2:  # 3-5 million
                ends[0] = ends[0].removesuffix(
                    ends[1].lstrip("0123456789" + self.point + self.group)
                )
            return (
                "+" * (source[0] in "+＋")
                + "-".join(ends)
                + "%" * (form is Form.PERCENT)
                + "+" * quantity.over
            )
        if form is Form.DATE:
            return self.date(*map(int, values))
        if form is Form.TIME:
            return self.time(*map(int, values))
        forms = {Form.FRACTION: "{}/{}", Form.CLOCK: "{}:{:02}", Form.DIGITS: "{}"}
        return forms.get(form, DECADES.get(self.code, "{}")).format(*values)

    def amount(self, value: Decimal, short: bool, grouped: bool) -> str:
        """If `short`, with a multiplier above a thousand where that loses no digit."""
        fitting = [size for size in self.multipliers.values() if 1000 < size <= abs(value)]
        if short and fitting and value * 1000 % max(fitting) == 0:
            text = numbers.format_compact_decimal(
                value, format_type="long", locale=self.locale, fraction_digits=3
            )
            return text.replace("\xa0", " ")
        value = value.quantize(1) if short and value % 1 == 0 else value
        text = f"{value:,f}" if grouped or short or abs(value) >= 10_000 else f"{value:f}"
        return text.translate({ord(","): self.group, ord("."): self.point})

    def date(self, year: int, month: int, day: int) -> str:
        if not (month and self.locale):
            return "-".join(f"{n:02}" for n in (year, month, day) if n)
        when = datetime.date(year or 2000, month, day or 1)
        if year and day:
            return dates.format_date(when, "long", self.locale)
        if year or day:
            return dates.format_skeleton("yMMMM" if year else "MMMMd", when, locale=self.locale)
        return self.locale.months["stand-alone"]["wide" if self.months else "abbreviated"][month]

    def time(self, hour: int, minute: int) -> str:
        when, locale = datetime.datetime(2000, 1, 1, hour, minute), self.locale
        if locale and self.code in ("zh", "ja", "ko"):
            return dates.format_skeleton("Bhm" if self.code == "zh" else "hm", when, locale=locale)
        return " ".join(dates.format_time(when, "short", locale=locale or "en_GB").split())

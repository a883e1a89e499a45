"""Dates, times of day and decades, whose numbers a model would take for counts."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Iterator
from functools import cache

import regex

from scratchnmt.spans.numbers.han import DIGITS, NUMERAL, WEEKDAY, whole
from scratchnmt.spans.numbers.notation import DECADES, Notation
from scratchnmt.spans.numbers.quantity import Form, Need, Quantity

DIGIT = regex.compile(r"\d")
_SMALL = rf"(?:\d\d?|[二三四五六七八九]?十[{DIGITS}]?|[零〇]?[{DIGITS}])"
_YEAR = rf"(?:(?:1\d|20)\d\d|[一二][{DIGITS}]{{3}})"
_BEGINS = (
    rf"(?<![.,第\p{{Cased}}]|{NUMERAL}(?<!(?:星期|礼拜|禮拜|[周週]).))"
    rf"(?={NUMERAL})(?:{WEEKDAY}|(?=\d))"
)
_HAN_DECADE = regex.compile(
    rf"{_BEGINS}(?:(?P<century>{_SMALL})世[纪紀]的?)?(?P<year>{_YEAR}|{_SMALL}) ?(?:年代|년대)"
)
_HAN_DATE = regex.compile(
    rf"{_BEGINS}(?:(?P<year>{_YEAR}) ?[年년](?![前]) ?)?"
    rf"(?:(?P<month>{_SMALL}) ?[月월]份?(?: ?(?P<day>{_SMALL}) ?[日号號일])?)?"
)
_HAN_CLOCK = (
    rf"(?:(?P<period>\L<periods>) ?)?{_BEGINS}(?<![有这這那](?=一))(?P<hour>{_SMALL})"
    r"(?: ?[点點時时시] ?(?:(?P<half>半|반)(?![点點])|(?P<quarters>[一三])刻"
    rf"|(?P<minute>{_SMALL}) ?[分분](?![钟鐘])"
    rf"|(?<=[点點])(?P<minute>\d\d|[二三四五]?十[{DIGITS}]?|零[{DIGITS}])(?!{NUMERAL}))"
    r"|(?(period)[:：](?P<minute>\d\d)(?![:\d])|(*FAIL)))"
)
_CLOCK = regex.compile(
    r"(?i)(?<![\p{Cased}\d_.:,]|\d[\-–])(?P<hour>\d\d?)"
    r"(?:(?:[:.](?P<minute>\d\d))? ?(?P<half>[ap])\.?m(?!\p{Cased})(?:(?<=\.m)\.(?=.))?"
    r"|[:.](?P<minute>\d\d) Uhr\b| Uhr (?P<minute>\d\d)\b"
    r"|[:h](?P<minute>\d\d)(?![\p{Cased}\d]|[:.\-–]\d))"
)
_DECADE = regex.compile(
    r"(?i)(?:(?P<the>\bthe )|(?<![\w.,]))"
    r"(?:(?P<year>(?:1\d|20)\d0)|(?:['’]|(?(the)|(*FAIL)))(?P<year>\d0))"
    r"(?:['’]?s|er(?: Jahren?)?)\b"
)
_DECADE_NAMES = "twenties thirties forties fifties sixties seventies eighties nineties"
_NAMED_DECADE = regex.compile(rf"(?i)\bthe (?:{_DECADE_NAMES.replace(' ', '|')})\b")
_PAST = regex.compile(
    r"(?i)\b(?:(?P<half>half)|(?:a )?(?P<quarter>quarter)) (?P<way>past|to) ", regex.REVERSE
)
_NAME = regex.compile(r"^|\b\p{Lu}(?:\w\w+|\p{Lu}) |\p{P} ?", regex.REVERSE)
_AT = regex.compile(r"(?i)\b(?:at|by|until|is|it's) ", regex.REVERSE)


def in_han(text: str, notation: Notation) -> Iterator[Quantity]:
    """The likelier readings come first, where two overlap."""
    unit = "년" if notation.code == "ko" else "年"  # after which a model writes "in"
    for found in _HAN_DECADE.finditer(text):
        year, century = whole(found["year"]), whole(found["century"])
        if year and year % 10 == 0:
            year += 100 * (century - 1) if century and year < 100 else 0
            yield _at(found, Form.DECADE, year)._replace(reads=unit)
    for found in _HAN_DATE.finditer(text):
        year, month, day = (whole(found[part]) for part in ("year", "month", "day"))
        if _is_date(year, month, day) and (month or not found["month"]):
            yield _at(found, Form.DATE, year, month, day)._replace(reads="" if day else unit)
    periods = _periods(notation)
    for found in _clock_pattern(notation).finditer(text):
        hour = whole(found["hour"])
        minute = 30 if found["half"] else 15 * whole(found["quarters"]) or whole(found["minute"])
        if hour < 25 and minute < 60:
            if middle := periods.get(found["period"]):
                hours = hour % 12, hour % 12 + 12
                hour = min(hours, key=lambda h: min((h - middle) % 24, (middle - h) % 24))
            clock = _at(found, Form.TIME if middle else Form.CLOCK, hour, minute)
            yield clock._replace(reads={"ja": "時", "ko": "시"}.get(notation.code, "点"))


@cache
def _clock_pattern(notation: Notation) -> regex.Pattern[str]:
    return regex.compile(_HAN_CLOCK, periods=[*_periods(notation), "\0"])


@cache
def _periods(notation: Notation) -> dict[str, float]:
    """Words such as 下午, each with the hour at the middle of its time."""
    if not notation.locale:
        return {}
    middles = {"am": 5.9, "pm": 17.9}
    for name, (rule, *_) in notation.locale.day_period_rules.get(None, {}).items():
        if "from" in rule:
            middles[name] = (rule["from"] + (rule["before"] - rule["from"]) % 86400 / 2) / 3600
    widths = notation.locale.day_periods["format"].values()
    return {
        word: middles[name] for each in widths for name, word in each.items() if name in middles
    }


def in_letters(text: str, notation: Notation) -> Iterator[Quantity]:
    has_digit = DIGIT.search(text)  # most lines have none, and are spared the slower patterns
    for found in _CLOCK.finditer(text) if has_digit else ():
        hour, minute = int(found["hour"]), int(found["minute"] or 0)
        if found["half"] and notation.code == "de":  # um 5 am Bahnhof
            continue
        if found["half"] and 0 < hour < 13 and minute < 60:
            yield _at(found, Form.TIME, hour % 12 + 12 * (found["half"] in "pP"), minute)
        elif hour < 25 and minute < 60 and not found["half"]:
            yield _at(found, Form.CLOCK, hour, minute)
    if notation.code in DECADES:
        for found in _DECADE.finditer(text) if has_digit else ():
            yield _at(found, Form.DECADE, int(found["year"]))
        for found in _NAMED_DECADE.finditer(text):
            yield _at(
                found, Form.DECADE, 20 + 10 * _DECADE_NAMES.split().index(found[0][4:].lower())
            )
    has_month = any(map(text.__contains__, _months(notation)))
    for found in _date_pattern(notation).finditer(text) if has_month else ():
        date = int(found["year"] or 0), _months(notation)[found["month"]], int(found["day"] or 0)
        if _is_date(*date) and (date[0] or date[2] or found["month"] in notation.months):
            # "May I" and "Theresa May" name no month.
            named = _NAME.match(text, 0, found.start())
            doubtful = named and not (date[0] or date[2]) and notation.code == "en"
            month = _at(found, Form.DATE, *date)
            yield month._replace(need=Need.NONE) if doubtful else month


@cache
def _months(notation: Notation) -> dict[str, int]:
    """With those short forms that have a capital, and so are no common word."""
    short = (
        notation.locale.months["format"]["abbreviated"]
        if notation.locale and notation.months
        else {}
    )
    named = {name.rstrip("."): n for n, name in short.items() if name[0].isupper()}
    return named | ({"Sept": 9} if "Sep" in named else {}) | notation.months


@cache
def _date_pattern(notation: Notation) -> regex.Pattern[str]:
    month = r"(?P<month>\L<months>)\b(?:(?<!\L<whole>)\.(?= \d))?"
    day = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
    return regex.compile(
        rf"(?<![\w.,:\-–])(?:{day}\.? (?:of |de )?{month}"
        rf"|{month}(?: {day}(?!\w|[.,:\-–]\d))?)"
        r"(?:,? (?:of |de )?(?P<year>(?:1\d|20)\d\d)(?!\w|[.,]\d))?",
        whole=[*notation.months, "\0"],
        months=[*_months(notation), "\0"],
    )


def spoken(text: str, found: Iterable[Quantity]) -> list[Quantity]:
    """English years and times in words: nineteen ninety, at seven fifteen, half past six."""
    result: list[Quantity] = []
    for each in found:
        if each.form is Form.AMOUNT and len(each.values) == 1 and not each.values[0] % 1:
            value, last = int(each.values[0]), result[-1] if result else each
            gap = text[last.end : each.start] if last.form is Form.AMOUNT and last.values else ""
            first, form = int(last.values[0]) if gap else 0, None
            values: tuple[int, ...] = ()
            if 0 < value < 13 and (past := _PAST.match(text, 0, each.start)):
                minutes = 60 * value + (30 if past["half"] else 15) * (
                    -1 if past["way"] == "to" else 1
                )
                values = minutes // 60 or 12, minutes % 60
                result.append(Quantity(past.start(), each.end, Form.CLOCK, values, Need.CHECKED))
                continue
            if gap in (" past ", " minutes past ") and 0 < value < 13 and first < 60:
                form, values = Form.CLOCK, (value, first)
            elif gap in (" ", "-") and each.need is Need.CHECKED and last.need < Need.CARRIED:
                if 0 < first < 13 and 9 < value < 60 and _AT.match(text, 0, last.start):
                    form, values = Form.CLOCK, (first, value)
                elif 14 < first < 21 and 9 < value < 100:
                    form, values = Form.DIGITS, (100 * first + value,)
            if form:
                each = Quantity(result.pop().start, each.end, form, values, Need.CHECKED)
        result.append(each)
    return result


def _is_date(year: int, month: int, day: int) -> bool:
    try:
        datetime.date(year or 2000, month or 1, day or 1)
    except ValueError:
        return False
    return bool(year or month)


def _at(found: regex.Match[str], form: Form, *values: int) -> Quantity:
    """A month alone is a word that the model may know, and so is whatever has no digits."""
    known = not regex.search(r"\d", found[0]) or (form is Form.DATE and sum(values) == values[1])
    return Quantity(
        found.start(), found.end(), form, values, Need.CHECKED if known else Need.CARRIED
    )

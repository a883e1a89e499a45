"""Numerals in Chinese characters, alone or with digits. Unicode knows each character's value.

The grammar is strict, since an idiom such as 千万别 or 七七八八 is known by its breaking it.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator
from decimal import Decimal

import regex

from scratchnmt.spans.numbers.notation import MOST_DIGITS, plain_digits
from scratchnmt.spans.numbers.quantity import Form, Need, Quantity

DIGITS = "〇零一二两兩三四五六七八九"
UNITS = "亿億万萬千百十"  # the largest first
NUMERAL = rf"[\d{DIGITS}{UNITS}]"
WEEKDAY = r"(?<!星期|礼拜|禮拜|[周週])"

# In 三十一起 the 一 begins the next word. Nor is a weekday part of the number after it.
_ONE = r"(?!一[起定直样樣般些切共边邊])"
_RUN = (
    rf"(?:{_ONE}(?:{WEEKDAY}|(?=\d)){NUMERAL})"
    rf"(?:{_ONE}{NUMERAL}|(?<=\d)[.,．](?=\d)|(?<=\d) (?=[{UNITS}])|[多余餘](?=[万萬亿億])"
    rf"|(?<!(?<!{NUMERAL})一)[点點](?={_ONE}[{DIGITS}]++(?![十分刻点點]))){{0,{MOST_DIGITS}}}+"
)
_MINUS = regex.compile(rf"(?<![\d{UNITS}\p{{Cased}}])[\-−]|零下|(?<=^|[是为為到])[负負]")
_NUMBER = regex.compile(
    rf"(?:百分之(?P<percent>{_RUN})|(?P<below>{_RUN})分之(?P<above>{_RUN})"
    rf"|(?<![\d.,])(?P<sign>{_MINUS.pattern})?(?P<run>{_RUN}))"
)
_COUNTED = regex.compile(
    r"[个個本只隻条條张張岁歲年天次点點块塊元人位名件台辆輛杯瓶封把支层層楼樓号號周週倍]"
    r"|分[钟鐘]|小[时時]|秒|公[里斤]|英[里尺]|美元|米"
)
_NEIGHBOURS = regex.compile(rf"(.*?)(?<![{DIGITS}])([{DIGITS[2:]}])([{DIGITS[3:]}])([{UNITS}]*)")
_VAGUE = regex.compile(r"[几幾数數上成]")
_IDIOM = regex.compile(
    r"十万火急|十萬火急|十万八千里|三十六[计計]|三十而立|十八般|十二分(?![钟鐘])|二百五(?!十)"
)


def _numeric(char: str) -> int:
    return 2 if char in "两兩" else int(unicodedata.numeric(char))  # older Pythons lack these two


def value(text: str, japanese: bool = False) -> Decimal | None:
    """None if it is no well-formed number. 两万五 is 25,000, but in Japanese 二万五 is 20,005."""
    for unit in UNITS:
        left, found, right = text.rpartition(unit)
        if not found:
            continue
        size = _numeric(unit)
        alone = size == 10 or (japanese and size < 10_000)
        times = value(left, japanese) if left else Decimal(1) if alone else None
        rest = value(right.lstrip("零〇") or "零", japanese)
        if not times or rest is None or rest >= size:
            return None
        if size < 10_000 and times >= 10 and (right or not (left.isascii() or size == 1000)):
            return None
        if len(right) == 1 and right not in UNITS and not japanese:
            rest *= size // 10
        return times * size + rest
    if regex.fullmatch(r"\d+(?:,\d{3})*(?:\.\d+)?", text):
        return Decimal(text.replace(",", ""))
    if regex.fullmatch(rf"[{DIGITS}](?:[点點][{DIGITS}]+)?", text):
        return Decimal("".join("." if c in "点點" else str(_numeric(c)) for c in text))
    return None


def whole(text: str | None) -> int:
    """A part of a date or a time, such as 07, 十五 or 一九九〇. It is 0 if it is missing or ill."""
    text = plain_digits(text or "")
    if regex.fullmatch(rf"[{DIGITS}]+", text):
        return int("".join(str(_numeric(char)) for char in text))
    return int(value(text) or 0)


def numerals(text: str, japanese: bool) -> Iterator[Quantity]:
    """Those with at least one character in them."""
    for found in _NUMBER.finditer(text):
        start, end = found.span()
        run = plain_digits(found["run"] or "").replace(" ", "")
        need = Need.CARRIED if regex.search(r"\d", found[0]) else Need.CHECKED
        if not run:
            names = ["percent"] if found["percent"] else ["above", "below"]
            parts = (plain_digits(found[name]) for name in names)
            values = [value("一" * (part in tuple("百千万萬")) + part) for part in parts]
            if all(values):
                form = Form.PERCENT if found["percent"] else Form.FRACTION
                yield Quantity(start, end, form, tuple(filter(None, values)), need)
        elif regex.search(r"\p{Han}", found[0]) and not _IDIOM.match(text, start):
            yield from _amount(text, Quantity(start, end, Form.AMOUNT, (), need), run, japanese)


def _amount(text: str, place: Quantity, run: str, japanese: bool) -> Iterator[Quantity]:
    run, over = regex.subn("[多余餘]", "", run)
    scale = _numeric(run[-1]) if run[-1] in UNITS[:5] else 1
    readings = [run]
    # 三四百 is from 300 to 400.
    pair = _NEIGHBOURS.fullmatch(run)
    if pair and _numeric(pair[3]) == _numeric(pair[2]) + 1:
        readings = [pair[1] + pair[n] + pair[4] for n in (2, 3)]
    values = [
        each for each in (value(reading, japanese) for reading in readings) if each is not None
    ]
    vague = place.start and _VAGUE.match(text, place.start - 1) and run[0] in UNITS
    vague = vague or (text[place.end : place.end + 1] in ("几", "幾") and run[-1] in UNITS)
    if len(values) == len(readings) and not vague:
        sign = -1 if _MINUS.match(text, place.start) else 1
        counts = values[0] > 2 and len(values) == 1 and _COUNTED.match(text, place.end)
        sure = place.need is Need.CARRIED or values[0] > 10 or values[0] % 1 or counts or sign < 0
        yield place._replace(
            values=tuple(sign * each for each in values),
            need=place.need if sure else Need.NONE,
            scale=scale,
            over=bool(over),
        )
    elif regex.fullmatch(rf"[{DIGITS[2:]}][{DIGITS}]{{2,}}", run) and (
        len(run) > 4 or regex.search("[零〇]", run)
    ):
        yield place._replace(form=Form.DIGITS, values=(whole(run),))
    elif place.need is Need.CARRIED or len(run) > 4 or (vague and len(run) > 1 and scale > 1000):
        yield place._replace(need=Need.NONE, unsure=True)

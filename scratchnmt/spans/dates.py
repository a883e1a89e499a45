"""Dates such as 2024年3月5日, whose numbers a model would take for counts of years and days."""

from collections.abc import Iterator

import regex

from scratchnmt.text.conventions import Conventions

_DATE = regex.compile(
    r"(?<![\d.,第])(?=\d)(?:(?P<year>(?:1\d|20)\d\d)年(?![代前]))?"  # 第 begins an ordinal
    r"(?:(?P<month>\d\d?)(?P<unit>[月월])(?:(?P<day>\d\d?)[日号號])?)?"
)


def dates(text: str, conventions: Conventions) -> Iterator[tuple[int, int, str]]:
    """The start, the end and the translation of each date, if the target has no such units."""
    for found in _DATE.finditer(text) if conventions.target_spaced else ():
        year, month, day = (found[part] and int(found[part]) for part in ("year", "month", "day"))
        if name := conventions.named_numbers.get(f"{month}{found['unit']}"):
            yield found.start(), found.end(), " ".join(str(n) for n in (day, name, year) if n)
        elif year:
            yield found.start(), found.end(), "-".join(f"{n:02}" for n in (year, month, day) if n)

"""Read pairs from one table of any format, by the rules that docs/data.md states."""

from __future__ import annotations

import logging
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from scratchnmt.corpus.columns import ROW_NUMBERS, SENTENCE, Two, Wanted, languages_in, words_of
from scratchnmt.corpus.delimited import QUOTINGS, Row, first_rows, split_rows
from scratchnmt.corpus.files import TextFile
from scratchnmt.corpus.formats import READERS
from scratchnmt.corpus.languages import UNNAMED
from scratchnmt.corpus.names import languages_by_name, tatoeba_code
from scratchnmt.errors import UserError
from scratchnmt.text.lines import MAX_LINE_CHARS
from scratchnmt.text.pairs import Pairs

_HEAD_ROWS = 200

log = logging.getLogger("scratchnmt")


@dataclass(frozen=True)
class Table:
    pairs: Pairs
    languages: Two
    name: str
    lines: Sequence[int]  # where each pair is in the file
    skipped: Counter[str] = field(default_factory=Counter)


def read_table(
    file: TextFile,
    languages: Two | None,
    columns: str | None = None,
    encoding: str | None = None,
    quoting: str | None = None,
) -> Table:
    if quoting not in (None, *QUOTINGS):
        raise UserError(f"There is no --quoting {quoting}. Choose from {', '.join(QUOTINGS)}.")
    names = [name.strip() for name in columns.split(",")] if columns else []
    if columns and (len(names) != 2 or not all(names) or names[0].lower() == names[1].lower()):
        raise UserError(f"--columns {columns} is not two different columns, as in zh,en or 2,1.")
    numbers = [int(name) - 1 for name in names] if all(map(str.isdecimal, names)) else []
    wanted = Wanted(languages, (names[0], names[1]) if names and not numbers else None)
    rows: Iterable[Row]
    if reader := READERS.get(file.suffix):
        filled = (row for row in reader(file, encoding) if "".join(row[1]).strip())
        rows = chain(head := list(islice(filled, _HEAD_ROWS)), filled)
    else:
        mark, head = first_rows(file, list(islice(file.lines(encoding), _HEAD_ROWS)), wanted.header)
        as_published = file.member and tatoeba_code(file, head, languages)
        rows = split_rows(file, encoding, mark, quoting or ("none" if as_published else None))
    if not head:
        raise UserError(f"{file} holds no text. Check the file.")
    header = wanted.header(head)
    chosen, languages = _choose(file, head, header, wanted, numbers)
    return _collect(file, rows, header[0] if header else 0, chosen, languages or UNNAMED)


def _choose(
    file: TextFile, head: list[Row], header: Row | None, wanted: Wanted, numbers: list[int]
) -> tuple[Sequence[int], Two | None]:
    """The source and target columns, and their languages."""
    languages, cells = wanted.languages, header[1] if header else []
    width = max(len(row[1]) for row in head)
    if not languages and len(named := languages_in(cells)) == 2:
        places = numbers or wanted.named_in(cells) or list(named)
        if named.keys() == set(places):
            return places, (named[places[0]], named[places[1]])
    if numbers and 0 <= min(numbers) <= max(numbers) < width:
        return numbers, languages
    found = None if numbers else wanted.named_in(cells)
    if not (header or numbers or wanted.columns):
        found, languages = languages_by_name(file, head, languages) or ((0, 1), languages)
        if all(words_of(c) != SENTENCE for c in head[0][1]) and _only(head[1:], 1, r".*\W"):
            log.warning(f"{file}: if line {head[0][0]} is a header, name its cells in --columns.")
    unnamed = [p for p in found or () if not header or words_of(cells[p]) in ROW_NUMBERS]
    if found and not (width > 2 and any(_only(head[1:], p, r"\d+") for p in unnamed)):
        return found, languages
    what = " and ".join(wanted.columns or [str(n + 1) for n in numbers] or languages or UNNAMED)
    shown = "; ".join(" | ".join(f"{c:.30}" for c in row[1][:8]) for row in head[:3])
    raise UserError(
        f"{file}: cannot tell which columns are {what}. It begins: {' '.join(shown.split())}\n"
        "Check --pair, or give --columns SRC,TGT: two of the header's names, or numbers from 1."
    )


def _only(rows: list[Row], column: int, pattern: str) -> bool:
    cells = [row[1][column].strip() for row in rows if len(row[1]) > column]
    return len(cells) > 1 and all(re.fullmatch(pattern, cell) for cell in cells)


def _collect(
    file: TextFile, rows: Iterable[Row], header: int, columns: Sequence[int], languages: Two
) -> Table:
    source, target, lines, widths = [], [], array("l"), set()
    skipped: dict[str, list[int]] = {}
    for number, cells in rows:
        if number == header or not (text := "".join(cells)).strip():
            continue
        if number < header:
            skipped.setdefault("row above the header", []).append(number)
        elif len(text) + len(cells) > MAX_LINE_CHARS:
            skipped.setdefault("overlong line", []).append(number)
        elif len(cells) <= max(columns):
            skipped.setdefault("too few cells", []).append(number)
        else:
            source.append(cells[columns[0]].strip())
            target.append(cells[columns[1]].strip())
            lines.append(number)
            widths.add(len(cells))
    for reason, (first, *others) in skipped.items():
        more = f" and {len(others):,} more" if others else ""
        log.warning(f"{file}: skipped line {first}{more} ({reason}).")
    if len(widths) > 1:
        log.warning(
            f"{file}: rows have from {min(widths)} to {max(widths)} cells. "
            "If a sentence holds the separator, put it in double quotes."
        )
    counts = Counter({reason: len(numbers) for reason, numbers in skipped.items()})
    return Table(Pairs(source, target), languages, str(file), lines, counts)

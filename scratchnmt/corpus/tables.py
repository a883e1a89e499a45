"""Read pairs from one table, by the rules that docs/data.md states."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from scratchnmt.corpus.files import TextFile
from scratchnmt.corpus.languages import UNNAMED, is_language, language_code
from scratchnmt.corpus.quoting import QUOTINGS, Row, find_quoting, loose_rows, split_rows
from scratchnmt.errors import UserError
from scratchnmt.text.lines import MAX_LINE_CHARS
from scratchnmt.text.pairs import Pairs

_DELIMITERS = ("\t", ";", ",")  # the least likely in a sentence first, to win a tie
_HEAD_LINES = 200
_HEADER_WITHIN = 10  # rows
_TATOEBA_CREDIT = "CC-BY 2.0 (France) Attribution: tatoeba.org"  # begins the third cell
_ROLE_NAMES = (("source", "target"), ("src", "tgt"), ("src", "trg"))

log = logging.getLogger("scratchnmt")


@dataclass(frozen=True)
class Table:
    pairs: Pairs
    languages: tuple[str, str]
    skipped: Counter[str]


@dataclass(frozen=True)
class _Layout:
    columns: tuple[int, int]
    languages: tuple[str, str]
    header_line: int = 0


def read_table(
    file: TextFile,
    languages: tuple[str, str] | None,
    columns: str | None,
    encoding: str | None,
    quoting: str | None,
) -> Table:
    if quoting not in (None, *QUOTINGS):
        raise UserError(f"There is no --quoting {quoting}. Choose from {', '.join(QUOTINGS)}.")
    if file.name.endswith((".xlsx", ".xls", ".ods", ".json", ".jsonl", ".parquet", ".tmx")):
        raise UserError(f"{file} is not a table in plain text. Save it as CSV or TSV.")
    wanted = _parse_columns(columns) if columns else None
    head = list(islice(file.lines(encoding), _HEAD_LINES))
    delimiter = _find_delimiter(file, head, languages, wanted)
    rows = loose_rows(head, delimiter)

    layout = _find_header(rows, languages, wanted)
    if wanted and not layout:
        layout = _Layout(_column_numbers(file, wanted, rows), languages or UNNAMED)
    if code := _tatoeba_code(file, rows, languages):
        layout = layout or _tatoeba_layout(file, code, languages)
        quoting = quoting or ("none" if file.member else None)
    layout = layout or _first_two_columns(file, rows, languages)

    quoting = quoting or find_quoting(file.lines(encoding), delimiter, str(file))
    return _collect(file, split_rows(file.lines(encoding), delimiter, quoting, str(file)), layout)


def _collect(file: TextFile, rows: Iterable[Row], layout: _Layout) -> Table:
    source, target = [], []
    skipped: Counter[str] = Counter()
    first_skipped: dict[str, int] = {}
    widths: Counter[int] = Counter()
    s, t = layout.columns
    for number, cells in rows:
        text = "".join(cells)
        if number == layout.header_line or not text.strip():
            continue
        if number < layout.header_line:
            reason = "row above the header"
        elif len(text) + len(cells) > MAX_LINE_CHARS:
            reason = "overlong line"
        elif len(cells) <= max(s, t):
            reason = "too few cells"
        else:
            source.append(cells[s].strip())
            target.append(cells[t].strip())
            widths[len(cells)] += 1
            continue
        skipped[reason] += 1
        first_skipped.setdefault(reason, number)
    for reason, number in first_skipped.items():
        more = f" and {skipped[reason] - 1:,} more" if skipped[reason] > 1 else ""
        log.warning(f"{file}: skipped line {number}{more} ({reason}).")
    if len(widths) > 1:
        log.warning(
            f"{file}: rows have from {min(widths)} to {max(widths)} cells. "
            "If a sentence holds the separator, put it in double quotes."
        )
    for column, side in zip(layout.columns, (source, target)):
        if len(side) > 2 and all(map(str.isdecimal, side[1:_HEAD_LINES])):
            log.warning(f"{file}: column {column + 1} holds numbers. Choose others with --columns.")
    return Table(Pairs(source, target), layout.languages, skipped)


def _parse_columns(columns: str) -> tuple[str, str]:
    names = [name.strip() for name in columns.split(",")]
    if len(names) != 2 or not all(names) or _fold(names[0]) == _fold(names[1]):
        raise UserError(
            f"--columns {columns} is not two different columns. "
            "Give names or numbers, source first, as in zh,en or 2,1."
        )
    return names[0], names[1]


def _find_delimiter(
    file: TextFile,
    head: list[str],
    languages: tuple[str, str] | None,
    wanted: tuple[str, str] | None,
) -> str:
    """The one that reveals a header, else the one that gives most rows the same number of cells."""
    agreement = {}
    for delimiter in _DELIMITERS:
        rows = [row for row in loose_rows(head, delimiter) if "".join(row[1]).strip()]
        if _find_header(rows, languages, wanted):
            return delimiter
        widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
        agreement[delimiter] = max(widths.values(), default=0) / max(len(rows), 1)
    best = max(_DELIMITERS, key=agreement.__getitem__)
    if file.name.endswith(".csv"):
        if agreement[best]:
            return best
    elif any("\t" in line for line in head):
        return "\t"
    elif agreement[best] == 1:
        return best
    if not "".join(head).strip():
        raise UserError(f"{file} holds no text. Check the file.")
    raise UserError(
        f"{file} is not a table: its rows do not have two cells (parted by tabs or, in a .csv "
        "file, by commas or semicolons).\nFor two aligned files, use --train SRC TGT."
    )


def _fold(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def _find_header(
    rows: list[Row], languages: tuple[str, str] | None, wanted: tuple[str, str] | None
) -> _Layout | None:
    """The row near the top that names the columns, the pair's languages, or source and target."""
    filled = (row for row in rows if "".join(row[1]).strip())
    for number, cells in islice(filled, _HEADER_WITHIN):
        found = None
        if wanted and not all(name.isdecimal() for name in wanted):
            found = _positions(map(_fold, cells), map(_fold, wanted))
        else:
            if languages:
                found = _positions(map(_fold, cells), map(_fold, languages))
                found = found or _positions(
                    map(language_code, cells), map(language_code, languages)
                )
            for names in _ROLE_NAMES:
                found = found or _positions(map(_fold, cells), names)
            if found and wanted and min(map(int, wanted)) > 0:
                found = int(wanted[0]) - 1, int(wanted[1]) - 1
        if found:
            return _Layout(found, languages or UNNAMED, number)
    return None


def _positions(cells: Iterable[str], names: Iterable[str]) -> tuple[int, int] | None:
    """Where the two names are. They may be the same name, which must then come twice."""
    row = list(cells)
    first, second = names
    try:
        source = row.index(first)
        return source, row.index(second, source + 1 if first == second else 0)
    except ValueError:
        return None


def _first_full_row(rows: list[Row]) -> Row:
    return next((row for row in rows if sum(bool(c.strip()) for c in row[1]) > 1), rows[0])


def _column_numbers(file: TextFile, wanted: tuple[str, str], rows: list[Row]) -> tuple[int, int]:
    width = max(len(cells) for _, cells in rows)
    if all(name.isdecimal() and 1 <= int(name) <= width for name in wanted):
        return int(wanted[0]) - 1, int(wanted[1]) - 1
    seen = ", ".join(repr(cell[:30]) for cell in _first_full_row(rows)[1][:8])
    raise UserError(
        f"{file} has no columns {wanted[0]} and {wanted[1]}: its first row is {seen}.\n"
        f"Give --columns two of its header's names, or two numbers from 1 to {width}."
    )


def _first_two_columns(
    file: TextFile, rows: list[Row], languages: tuple[str, str] | None
) -> _Layout:
    number, cells = _first_full_row(rows)
    named = list(dict.fromkeys(language_code(cell) for cell in cells if is_language(cell)))
    if len(named) > 2 and "id" in named:  # a row's number, more often than Indonesian
        named.remove("id")
    if len(named) < 2:
        return _Layout((0, 1), languages or UNNAMED)
    if languages:
        raise UserError(
            f"{file}, line {number}: the header names {', '.join(named)}, not "
            f"{' and '.join(languages)}. Change --pair, or choose with --columns."
        )
    layout = _find_header(rows, (named[0], named[1]), None)
    return layout or _Layout((0, 1), UNNAMED)


def _tatoeba_code(file: TextFile, rows: list[Row], languages: tuple[str, str] | None) -> str | None:
    """The other language's code, if this is a file from manythings.org, zipped or not."""
    named = re.fullmatch(r"([a-z]{3})\.txt", file.name)
    if named and re.match(r"[a-z]{3}-eng\b", file.path.name.lower()):
        return named[1]
    if any("".join(cells[2:]).startswith(_TATOEBA_CREDIT) for _, cells in rows[:_HEADER_WITHIN]):
        return named[1] if named else "other"
    codes = {language_code(language) for language in languages or ()}
    return named[1] if named and codes == {"en", language_code(named[1])} else None


def _tatoeba_layout(file: TextFile, code: str, languages: tuple[str, str] | None) -> _Layout:
    """English is in the first column. Without a pair, the direction is into English."""
    other = language_code(code)
    languages = languages or (other, "en")
    codes = [language_code(language) for language in languages]
    stranger = is_language(other) and other not in codes and all(map(is_language, codes))
    if codes.count("en") != 1 or stranger:
        raise UserError(f"{file} pairs {other} with English. Use --pair {other}-en or en-{other}.")
    return _Layout((0, 1) if codes[0] == "en" else (1, 0), languages)

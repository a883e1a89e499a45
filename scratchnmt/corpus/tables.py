"""Read pairs from one table of any format, by the rules that docs/data.md states."""

import logging
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from statistics import mode

from scratchnmt.corpus import columns as rules
from scratchnmt.corpus.delimited import QUOTINGS, Row, first_rows, split_rows
from scratchnmt.corpus.files import Table, TextFile
from scratchnmt.corpus.formats import READERS
from scratchnmt.corpus.formulas import unescaped, was_escaped
from scratchnmt.corpus.languages import UNNAMED, Two
from scratchnmt.errors import UserError
from scratchnmt.text.lines import MAX_LINE_CHARS
from scratchnmt.text.pairs import Pairs

_HEAD_ROWS = 200

log = logging.getLogger("scratchnmt")


def read_table(
    file: TextFile, pair: Two | None, columns: str | None, encoding: str | None, quoting: str | None
) -> Table:
    if quoting not in (None, *QUOTINGS):
        raise UserError(f"There is no --quoting {quoting}. Choose from {', '.join(QUOTINGS)}.")
    names = [name.strip() for name in columns.split(",")] if columns else []
    if columns and (len(names) != 2 or not all(names) or names[0].lower() == names[1].lower()):
        raise UserError(f"--columns {columns} is not two different columns, as in zh,en or 2,1.")

    def find(rows: list[Row]) -> Sequence[int]:
        if "".join(names).isdecimal():  # which count the outermost fields
            return []
        return rules.find_columns(file, rows, rules.find_header(rows, pair, names), pair, names)[0]

    rows: Iterable[Row]
    mark = ""
    if reader := READERS.get(file.suffix):
        filled = (row for row in reader(file, encoding, find) if "".join(row[1]).strip())
        rows = chain(head := list(islice(filled, _HEAD_ROWS)), filled)
    else:
        lines = list(islice(file.lines(encoding), _HEAD_ROWS))
        mark, head = first_rows(file, lines, lambda rows: rules.find_header(rows, pair, names))
        as_published = file.member and rules.tatoeba_language(file, head, pair)
        rows = split_rows(file, encoding, mark, quoting or ("none" if as_published else None))
    if not head:
        raise UserError(f"{file} holds no text. Check the file.")
    header = rules.find_header(head, pair, names)
    places, languages = rules.find_columns(file, head, header, pair, names)
    if not places:
        shown = "; ".join(" | ".join(f"{c:.30}" for c in row[1][:8]) for row in head[:3])
        raise UserError(
            f"{file}: cannot tell which columns are {' and '.join(names or pair or UNNAMED)}. "
            f"It begins: {' '.join(shown.split())}\nCheck --pair, or give --columns SRC,TGT: "
            "two of the header's names, or two numbers from 1."
        )
    if not header and rules.stands_out(head):
        log.warning(f"{file}: if line {head[0][0]} is a header, name its cells in --columns.")
    # A comma in a sentence that lacks its quotes moves the rest of the row along.
    usual = mode(sorted(len(cells) for _, cells in head))
    width = max(usual, len(header[1]) if header else 0) if mark in (",", ";") else None
    return _collect(file, rows, header[0] if header else 0, places, width, languages or UNNAMED)


def _collect(
    file: TextFile,
    rows: Iterable[Row],
    header: int,
    columns: Sequence[int],
    width: int | None,
    languages: Two,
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
        elif width and "".join(cells[width:]).strip():
            skipped.setdefault("too many cells: quote the sentences", []).append(number)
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
    if header and was_escaped(chain(source, target)):
        source, target = list(map(unescaped, source)), list(map(unescaped, target))
    return Table(Pairs(source, target), languages, str(file), lines, counts)

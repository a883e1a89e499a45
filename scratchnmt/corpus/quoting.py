"""Cut a table's lines into cells, and tell a spreadsheet's quotes from a sentence's."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator

from scratchnmt.errors import UserError

QUOTINGS = ("none", "csv")

Row = tuple[int, list[str]]  # the number of its first line, and its cells


def split_rows(lines: Iterable[str], delimiter: str, quoting: str, name: str) -> Iterator[Row]:
    if quoting == "none":
        for number, line in enumerate(lines, 1):
            yield number, line.split(delimiter)
        return
    for number, _, cells in _records(lines, delimiter):
        if cells is None:
            raise UserError(
                f"{name}, line {number}: a quoted cell is not closed properly. Mend it, or pass "
                "--quoting none if the quotation marks belong to the sentences."
            )
        yield number, [cell.replace("\n", " ") for cell in cells]


def loose_rows(lines: Iterable[str], delimiter: str) -> list[Row]:
    """The rows before the quoting is known: unquoted where that works, else cut as they are."""
    records = _records(lines, delimiter)
    return [(number, cells or raw.split(delimiter)) for number, raw, cells in records]


def find_quoting(lines: Iterable[str], delimiter: str, name: str) -> str:
    """Which of QUOTINGS the whole file shows. Raises UserError if it could be either."""
    quoted_cell = re.compile(rf'(?:^|(?<={delimiter})) *"((?:[^"]|"")*)"(?={delimiter}|$)')
    # The first line with each kind of evidence, or 0.
    broken = bare = wrapped = doubled = needed = unquoted = 0
    quoted_rows = 0
    for number, raw, cells in _records(lines, delimiter):
        if cells is None:
            broken = broken or number  # "Hi," he said.
            continue
        inner = quoted_cell.findall(raw) if '"' in raw else []
        if sum(bool(cell.strip()) and not cell.isdigit() for cell in cells) > max(len(inner), 1):
            unquoted = unquoted or number
        quoted_rows += bool(inner)
        if '"' in raw and '"' in quoted_cell.sub("", raw):
            bare = bare or number  # He said "hi".
        for cell in inner:
            wrapped = wrapped or number  # "Hi."
            if '""' in cell and re.search(r'^""|\s""|""$', cell):
                doubled = doubled or number  # "He said ""hi""."
            if (delimiter in cell) != ("\n" in cell) and len(cells) > 1:
                needed = needed or number  # the quotes keep one cell together

    if not wrapped:
        return "none"
    if delimiter != "\t":
        if not broken:
            return "csv"
    elif broken or bare:
        if not doubled:
            return "none"
    elif doubled or needed or (not unquoted and quoted_rows > 1):
        return "csv"
    raise UserError(
        f"{name}, line {broken or doubled or wrapped}: cannot tell whether the quotation marks "
        "belong to the sentence.\nPass --quoting none to keep them, or --quoting csv if a "
        "spreadsheet added them."
    )


def _records(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, str, list[str] | None]]:
    """Each CSV record's first line number, raw text and cells (None if it is malformed)."""
    raw: list[str] = []

    def feed() -> Iterator[str]:
        for line in lines:
            raw.append(line)
            yield line.replace("\r", " ").replace("\0", " ") + "\n"

    reader = csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=True)
    while True:
        number = reader.line_num + 1
        cells: list[str] | None
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
        yield number, "\n".join(raw), cells
        raw.clear()

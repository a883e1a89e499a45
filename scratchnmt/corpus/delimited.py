"""Cut the lines of a TSV or CSV into cells, and tell a spreadsheet's quotes from a sentence's."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from scratchnmt.corpus.files import TextFile
from scratchnmt.errors import UserError

QUOTINGS = ("none", "csv")
_DELIMITERS = ("\t", ";", ",")  # the least likely in a sentence first, to win a tie

Row = tuple[int, list[str]]  # the number of its first line, and its cells

log = logging.getLogger("scratchnmt")


def first_rows(
    file: TextFile, head: list[str], has_header: Callable[[list[Row]], object]
) -> tuple[str, list[Row]]:
    """The delimiter, and the rows that it gives before the quoting is known."""
    rows, agreement = {}, {}
    for mark in _DELIMITERS:
        loose = ((n, cells or raw.split(mark)) for n, raw, cells in _records(head, mark))
        rows[mark] = [row for row in loose if "".join(row[1]).strip()]
        if not rows[mark] or has_header(rows[mark]):
            return mark, rows[mark]
        widths = Counter(len(cells) for _, cells in rows[mark] if len(cells) > 1)
        agreement[mark] = max(widths.values(), default=0) / len(rows[mark])
    best = max(_DELIMITERS, key=agreement.__getitem__)
    if file.suffix != "csv" and "\t" in "".join(head):
        return "\t", rows["\t"]
    if agreement[best] == 1 or (agreement[best] and file.suffix == "csv"):
        return best, rows[best]
    raise UserError(
        f"{file} is not a table: its rows do not have two cells (parted by tabs or, in a .csv "
        "file, by commas or semicolons).\nFor two aligned files, use --train SRC TGT."
    )


def split_rows(file: TextFile, encoding: str | None, mark: str, how: str | None) -> Iterator[Row]:
    if (how or _find_quoting(file, encoding, mark)) == "none":
        yield from enumerate((line.split(mark) for line in file.lines(encoding)), 1)
        return
    for number, raw, cells in _records(file.lines(encoding), mark):
        cure = "Mend it, or pass --quoting none if the quotation marks belong to the sentences."
        if cells is None:
            raise UserError(f"{file}, line {number}: a quoted cell is not closed properly. {cure}")
        if "\n" in raw and all(mark in line for line in raw.split("\n") if line):
            lines = f"lines {number} to {number + raw.count(chr(10))}"
            log.warning(f"{file}, {lines}: a quotation mark joins these into one row. {cure}")
        yield number, [cell.replace("\n", " ") for cell in cells]


def _find_quoting(file: TextFile, encoding: str | None, mark: str) -> str:
    """Which of QUOTINGS the whole file shows. Raises UserError if it could be either."""
    quoted_cell = re.compile(rf'(?:^|(?<={mark})) *"((?:[^"]|"")*)"(?={mark}|$)')
    seen: dict[str, int] = {}  # the first line with each sign
    for number, raw, cells in _records(file.lines(encoding), mark):
        inner = quoted_cell.findall(raw) if cells and '"' in raw else []
        texts = sum(bool(cell.strip()) and not cell.isdigit() for cell in cells or ())
        signs = {"broken": cells is None, "unquoted": texts > max(len(inner), 1)}  # "Hi," he said.
        if '"' in raw:
            signs |= {"wrapped": bool(inner), "wrapped again": bool(inner) and "wrapped" in seen}
            signs["bare"] = '"' in quoted_cell.sub("", raw)  # He said "hi".
            signs["doubled"] = any(re.search(r'^""|\s""|""$', cell) for cell in inner)
            signs["needed"] = len(cells or ()) > 1 and any(
                (mark in c) != ("\n" in c) for c in inner
            )
        seen = {sign: number for sign, shown in signs.items() if shown} | seen
    literal = "broken" in seen or (mark == "\t" and "bare" in seen)
    throughout = "wrapped again" in seen and "unquoted" not in seen
    if "wrapped" not in seen or (mark == "\t" and literal and "doubled" not in seen):
        return "none"
    if not literal and (mark != "\t" or throughout or seen.keys() & {"doubled", "needed"}):
        return "csv"
    raise UserError(
        f"{file}, line {seen.get('broken') or seen.get('doubled') or seen['wrapped']}: cannot tell "
        "whether the quotation marks belong to the sentence.\nPass --quoting none to keep them, "
        "or --quoting csv if a spreadsheet added them."
    )


def _records(lines: Iterable[str], mark: str) -> Iterator[tuple[int, str, list[str] | None]]:
    """Each CSV record's first line number, raw text and cells (None if it is malformed)."""
    raw: list[str] = []

    def feed() -> Iterator[str]:
        for line in lines:
            raw.append(line)
            yield line.replace("\r", " ").replace("\0", " ") + "\n"

    reader = csv.reader(feed(), delimiter=mark, strict=True, skipinitialspace=True)
    while True:
        try:
            cells = next(reader, None)
        except csv.Error:
            cells = None
        if not raw:
            return
        yield reader.line_num - len(raw) + 1, "\n".join(raw), cells
        raw.clear()

"""JSON, TMX, Parquet and workbooks, each read by its library into the rows of a table."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

import webencodings

from scratchnmt.corpus import tmx
from scratchnmt.corpus.delimited import Row
from scratchnmt.corpus.files import TextFile
from scratchnmt.corpus.records import FindColumns, as_rows, as_text, rows_of
from scratchnmt.errors import UserError
from scratchnmt.text.lines import MAX_LINE_CHARS

_ARRAY_OF_RECORDS = r"\s*\[\s*[\[{]"

Values = Iterator[tuple[int, Any]]  # each with its line or its number
Reader = Callable[[TextFile, str | None, FindColumns], Iterator[Row]]

log = logging.getLogger("scratchnmt")


def _json(file: TextFile, encoding: str | None) -> Values:
    """One value on each line, or one array or object in all."""
    number = 0
    try:
        with file.open() as stream:
            if _is_one_value(start := stream.read(MAX_LINE_CHARS), encoding):
                text, _ = webencodings.decode(start + stream.read(), encoding or "utf-8", "strict")
                yield from _values(text)
                return
        for number, line in enumerate(file.lines(encoding), 1):
            if line.strip():
                yield number, json.loads(line)
    except (UnicodeError, LookupError) as error:
        raise UserError(f"Cannot read {file} ({error}). Check --encoding.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(
            f"{file}, line {number or getattr(error, 'lineno', 1)}: not valid JSON "
            f"({getattr(error, 'msg', error)}). Give one object on each line, or one array of them."
        ) from None


def _is_one_value(start: bytes, encoding: str | None) -> bool:
    """Or may be: a very long first line is cut short here, and so is no value either."""
    text, _ = webencodings.decode(start, encoding or "utf-8", "replace")
    try:
        json.loads(text.lstrip().partition("\n")[0] or "{}")
    except ValueError:
        return True
    return re.match(_ARRAY_OF_RECORDS, text) is not None


def _values(text: str) -> Values:
    try:
        whole = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        decoder, blank, place, line = json.JSONDecoder(), re.compile(r"\s*"), 0, 1
        while (found := blank.match(text, place)) and (start := found.end()) < len(text):
            line += text.count("\n", place, start)
            value, place = decoder.raw_decode(text, start)
            yield line, value
            line += text.count("\n", start, place)
    else:
        yield from enumerate(whole if isinstance(whole, list) else [whole], 1)


def _parquet(file: TextFile, encoding: str | None) -> Values:
    arrow, parquet = _library(file, "pyarrow"), _library(file, "pyarrow.parquet")
    with file.open() as stream:
        try:
            batches = parquet.ParquetFile(stream).iter_batches(4096, use_threads=False)
            yield from enumerate((row for b in batches for row in b.to_pylist()), 1)
        except (arrow.ArrowException, OSError, ValueError) as error:
            raise UserError(
                f"{file} is damaged or not Parquet ({error}). Fetch it again."
            ) from None


def _workbook(file: TextFile, *_: object) -> Iterator[Row]:
    calamine = _library(file, "python_calamine")
    with file.open() as stream:
        try:
            book = calamine.CalamineWorkbook.from_filelike(stream)
            sheets = [s for s in map(book.get_sheet_by_name, book.sheet_names) if s.width > 1]
        except calamine.CalamineError as error:
            raise UserError(f"{file} is damaged or locked ({error}). Save it again.") from None
    if not sheets:
        raise UserError(f"{file} has no sheet with two columns. Check the file.")
    sheet = max(sheets, key=lambda sheet: sheet.height)
    if len(sheets) > 1:
        log.warning(f"{file}: of its {len(sheets)} tables only the longest, {sheet.name}, is read.")
    for number, cells in enumerate(sheet.to_python(), sheet.start[0] + 1):
        yield number, list(map(as_text, cells))


def _library(file: TextFile, name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise UserError(
            f"Reading {file} needs the extra [tables]: pip install pyarrow python-calamine. "
            "Or save it as CSV."
        ) from None


def _nested(read: Callable[[TextFile, str | None], Values]) -> Reader:
    return lambda file, encoding, find: rows_of(read(file, encoding), str(file), find)


READERS: dict[str, Reader] = {
    **dict.fromkeys(("json", "jsonl", "ndjson"), _nested(_json)),
    "tmx": lambda file, *_: as_rows(tmx.units(file)),
    "parquet": _nested(_parquet),
    **dict.fromkeys(("xlsx", "xlsm", "xls", "ods"), _workbook),
}
"""By the suffix of a file's name. Any other table is delimited text."""

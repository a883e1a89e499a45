"""JSON, TMX, Parquet and workbooks, each read by its library into the rows of a table.

Where a format names its fields, the names come first, as a header in row 0.
"""

from __future__ import annotations

import json
import logging
import math
import re
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import chain, islice
from typing import Any

import webencodings

from scratchnmt.corpus.delimited import Row
from scratchnmt.corpus.files import TextFile
from scratchnmt.corpus.spec import without_surrogates
from scratchnmt.errors import UserError

_RECORDS_WITH_THE_FIELDS = 1000
_ARRAY_OF_RECORDS = rb"[^\w{\[]*\[[\s\0]*[\[{]"  # after any byte-order mark, in UTF-8 or UTF-16
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_TMX_MARKUP = "{*}bpt", "{*}ept", "{*}it", "{*}ph", "{*}ut"  # the original document's own tags

Record = tuple[int, dict[str, str]]  # its line or its number, and the text of each field

log = logging.getLogger("scratchnmt")


def _rows(records: Iterator[Record]) -> Iterator[Row]:
    head = list(islice(records, _RECORDS_WITH_THE_FIELDS))
    names = list({name: None for _, fields in head for name in fields})
    if not "".join(names).isdecimal():  # lists have no header
        yield 0, names
    for number, fields in chain(head, records):
        yield number, [fields.get(name, "") for name in names]


def _text(value: object) -> str:
    if isinstance(value, float):  # a workbook stores 3 as 3.0, and pandas an empty cell as NaN
        value = None if math.isnan(value) else int(value) if value.is_integer() else value
    if isinstance(value, bytes):
        value = value.decode()
    return "" if value is None else str(value).replace("\n", " ")


def _fields(value: Any, path: str = "") -> dict[str, str]:
    """Nested fields get names such as `translation.en`, and a list's items `1`, `2` and so on."""
    if not isinstance(value, dict | list | tuple):
        return {path[1:]: without_surrogates(_text(value))}
    items = value.items() if isinstance(value, dict) else enumerate(value, 1)
    return {k: text for key, item in items for k, text in _fields(item, f"{path}.{key}").items()}


def _json(file: TextFile, encoding: str | None) -> Iterator[Record]:
    """One value on each line, or one array of them all."""
    number = 0
    try:
        with file.open() as stream:
            if re.match(_ARRAY_OF_RECORDS, start := stream.read(256)):
                text, _ = webencodings.decode(start + stream.read(), encoding or "utf-8", "strict")
                yield from enumerate(map(_fields, json.loads(text)), 1)
                return
        for number, line in enumerate(file.lines(encoding), 1):
            if line.strip():
                yield number, _fields(json.loads(line))
    except (UnicodeError, LookupError) as error:
        raise UserError(f"Cannot read {file} ({error}). Check --encoding.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(
            f"{file}, line {number or getattr(error, 'lineno', 1)}: not valid JSON "
            f"({getattr(error, 'msg', error)}). Give one object on each line, or one array of them."
        ) from None


def _languages_of(unit: Any, source: str) -> dict[str, str]:
    """The text under each tag, and under its bare code if the unit has no other form of it.

    Merged memories tag some units `en` and others `en-US`. The source language comes first.
    """
    tagged = {
        (side.get(_XML_LANG) or side.get("lang", "")).lower(): _text("".join(segment.itertext()))
        for side in unit.iterchildren("{*}tuv")
        for segment in side.iterchildren("{*}seg")
    }
    codes = [tag.partition("-")[0] for tag in tagged]
    bare = {code: text for code, text in zip(codes, tagged.values()) if codes.count(code) == 1}
    return ({source: ""} if source in bare else {}) | bare | tagged


def _tmx(file: TextFile, encoding: str | None) -> Iterator[Record]:
    """Unit by unit, so that the tree never grows. No entity is expanded and no DTD is read."""
    from lxml import etree

    with file.open() as stream:
        inert = {"resolve_entities": False, "load_dtd": False, "no_network": True}
        units = etree.iterparse(
            stream, tag=("{*}header", "{*}tu"), remove_comments=True, remove_pis=True, **inert
        )
        try:
            source = ""
            for _, unit in units:
                if next(unit.iter(etree.Entity), None) is not None:
                    raise UserError(
                        f"{file}, line {unit.sourceline}: an XML entity is never expanded, since "
                        "one can read other files. Write its text in its place."
                    )
                source = source or unit.get("srclang", "").lower().partition("-")[0]
                etree.strip_elements(unit, *_TMX_MARKUP, with_tail=False)
                if fields := _languages_of(unit, source):
                    yield unit.sourceline, fields
                unit.clear()
                while unit.getprevious() is not None:
                    del unit.getparent()[0]
        except etree.XMLSyntaxError as error:
            raise UserError(
                f"{file} is not valid XML ({error.msg}). Mend it, or fetch it again."
            ) from None


def _parquet(file: TextFile, encoding: str | None) -> Iterator[Record]:
    arrow, parquet = _library(file, "pyarrow"), _library(file, "pyarrow.parquet")
    with file.open() as stream:
        try:
            batches = parquet.ParquetFile(stream).iter_batches(4096, use_threads=False)
            yield from enumerate((_fields(row) for b in batches for row in b.to_pylist()), 1)
        except (arrow.ArrowException, OSError, ValueError) as error:
            raise UserError(
                f"{file} is damaged or not Parquet ({error}). Fetch it again."
            ) from None


def _workbook(file: TextFile, encoding: str | None) -> Iterator[Row]:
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
        yield number, list(map(_text, cells))


def _library(file: TextFile, name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise UserError(
            f'Reading {file} needs an extra: pip install "scratchnmt[tables]". Or save it as CSV.'
        ) from None


READERS: dict[str, Callable[[TextFile, str | None], Iterator[Row]]] = {
    **dict.fromkeys(("json", "jsonl", "ndjson"), lambda *file: _rows(_json(*file))),
    "tmx": lambda *file: _rows(_tmx(*file)),
    "parquet": lambda *file: _rows(_parquet(*file)),
    **dict.fromkeys(("xlsx", "xlsm", "xls", "ods"), _workbook),
}
"""By the suffix of a file's name. Any other table is delimited text."""

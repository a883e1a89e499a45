"""From the nested values of JSON or Parquet to the rows of a table. Rules: docs/data.md.

Where fields have names, the names come first, as a header in row 0.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from scratchnmt.corpus.delimited import Row
from scratchnmt.corpus.spec import without_surrogates
from scratchnmt.errors import UserError

Fields = dict[str, str]
Record = tuple[int, Fields]  # with its line or its number
FindColumns = Callable[[list[Row]], Sequence[int]]  # the two that are meant, or none

_HEAD_RECORDS, _HEAD_OBJECTS = 1000, 20_000  # from which the columns are chosen
_MOST_SHAPES, _MOST_FIELDS = 20, 1000
_HELD_OUT = {"dev", "valid", "val", "validation", "test"}

log = logging.getLogger("scratchnmt")


class _Object(NamedTuple):
    fields: Fields
    zipped: bool = False  # made of one item from each of several lists


class _Reading(NamedTuple):
    """One way to read the head of a file."""

    names: list[str]
    chosen: list[str]  # the source's and the target's, or none
    size: int  # the characters under those, or else under all the names


def as_rows(records: Iterable[Record], names: list[str] | None = None) -> Iterator[Row]:
    rest = iter(records)
    head = list(islice(rest, _HEAD_RECORDS))
    names = names or list({name: None for _, fields in head for name in fields})
    if not "".join(names).isdecimal():  # lists have no header
        yield 0, names
    for number, fields in chain(head, rest):
        yield number, [fields.get(name, "") for name in names]


def rows_of(values: Iterator[tuple[int, Any]], file: str, find: FindColumns) -> Iterator[Row]:
    """A row for each value or, where they hold more of the text, for each object within them."""
    head = list(islice(values, _HEAD_RECORDS))
    values, alone = chain(head, values), len(head) == 1
    inner = _inner_reading([value for _, value in head], find)
    if not inner:
        return as_rows((number, fields_of(value)) for number, value in values)
    if alone and isinstance(top := head[0][1], dict) and (others := top.keys() - _keys(top)):
        log.warning(f"{file}: {' and '.join(sorted(others))} are not read. Save each as a file.")

    def records() -> Iterator[Record]:
        wanted = inner.chosen or inner.names
        found = (
            (n, o) for n, v in values for o in _within(v) if any(w in o.fields for w in wanted)
        )
        for count, (number, each) in enumerate(found, 1):
            if each.zipped and not all(name in each.fields for name in inner.chosen):
                raise UserError(
                    f"{file}, record {number}: the lists {' and '.join(wanted)} differ in length. "
                    "Each item of one must be a sentence that translates that item of the other."
                )
            yield count if alone else number, each.fields

    return as_rows(records(), inner.names)


def as_text(value: object) -> str:
    if isinstance(value, float):  # a workbook stores 3 as 3.0, and pandas an empty cell as NaN
        value = None if math.isnan(value) else int(value) if value.is_integer() else value
    if isinstance(value, bytes):
        value = value.decode()
    return "" if value is None else str(value).replace("\n", " ")


def fields_of(value: Any, lists: bool = True, path: str = "") -> Fields:
    """Nested fields get names such as `translation.en`, and a list's items `1`, `2` and so on."""
    if not isinstance(value, dict | list | tuple):
        return {path[1:]: without_surrogates(as_text(value))}
    items = value.items() if isinstance(value, dict) else enumerate(value if lists else (), 1)
    return {k: v for key, item in items for k, v in fields_of(item, lists, f"{path}.{key}").items()}


def _inner_reading(head: list[Any], find: FindColumns) -> _Reading | None:
    """The best reading of the objects within these values, unless the values' own is as good."""

    def reading(records: list[Fields]) -> _Reading:
        names = list({name: None for fields in records for name in fields})
        rows = as_rows(enumerate(records[:200], 1), names)
        places = find(list(rows)) if 1 < len(names) < _MOST_FIELDS else ()
        chosen = [names[place] for place in places]
        return _Reading(names, chosen, _size(records, chosen))

    shapes = defaultdict[tuple[str, ...], list[Fields]](list)
    objects = [o.fields for o in islice(chain.from_iterable(map(_within, head)), _HEAD_OBJECTS)]
    for fields in objects:
        if 1 < len(fields) < _MOST_FIELDS:
            shapes[tuple(fields)].append(fields)
    if not shapes:
        return None
    largest = sorted(shapes.values(), key=_size, reverse=True)[:_MOST_SHAPES]
    readings, records = list(map(reading, largest)), list(map(fields_of, head))
    outer = reading(records)
    named = [r for r in readings if r.chosen and not "".join(r.names).isdecimal()]
    if named:
        best = max(named, key=lambda each: _size(objects, each.chosen))
        of_one_item = any(part.isdecimal() for name in outer.chosen for part in name.split("."))
        holds_more = _size(objects, best.chosen) > outer.size
        return best if not outer.chosen or of_one_item or holds_more else None
    # Pairs without names, or else the objects that a message about the columns should show.
    unnamed = readings[0].chosen and 2 * readings[0].size > outer.size
    return readings[0] if not outer.chosen and (unnamed or len(outer.names) > 50) else None


def _size(records: list[Fields], names: Sequence[str] = ()) -> int:
    return sum(len(fields.get(name, "")) for fields in records for name in names or fields)


def _within(value: Any) -> Iterator[_Object]:
    """Every object at any depth, every list of texts in a list, and lists that stand abreast."""
    if isinstance(value, dict):
        items = [value[key] for key in _keys(value)]
        lists = {key: found for key in _keys(value) if (found := _as_list(value[key]))}
        for row in zip_longest(*lists.values(), fillvalue=[]) if len(lists) > 1 else ():
            yield _Object(fields_of(dict(zip(lists, row)), lists=False), zipped=True)
    else:
        items = value if isinstance(value, list) else []
    for item in items:
        if isinstance(item, dict):
            yield _Object(fields_of(item, lists=False))
        elif items is value and isinstance(item, list) and all(isinstance(x, str) for x in item):
            yield _Object(fields_of(item))
        if isinstance(item, dict | list):
            yield from _within(item)


def _keys(value: dict[str, Any]) -> list[str]:
    """Without those of the other splits, if there is one for training."""
    return [key for key in value if "train" not in value or key not in _HELD_OUT]


def _as_list(value: Any) -> list[Any]:
    """pandas writes a column as an object whose keys are the numbers of the rows."""
    if isinstance(value, dict) and all(map(str.isdecimal, value)):
        return list(value.values())
    return value if isinstance(value, list) else []

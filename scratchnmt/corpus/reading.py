"""One split of each corpus, as it is in its files: with line numbers, and with nothing dropped."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

from scratchnmt.corpus import demo
from scratchnmt.corpus.files import Table, TextFile, single_file
from scratchnmt.corpus.languages import UNNAMED, is_language, language_code
from scratchnmt.corpus.locate import locate, stated_languages
from scratchnmt.corpus.spec import DataSpec
from scratchnmt.corpus.tables import read_table
from scratchnmt.errors import UserError
from scratchnmt.text.lines import StrPath
from scratchnmt.text.pairs import Pairs

log = logging.getLogger("scratchnmt")


def read_split(spec: DataSpec, split: str, languages: tuple[str, str] | None = None) -> list[Table]:
    """A table for each part. Without --pair, the first to name its languages sets the direction."""
    corpora, tables = spec.corpora(), list[Table]()
    if split == "dev" and spec.dev:
        corpora = corpora[:1]
    if split == "train" and spec.columns:
        parts = [files for corpus in corpora for files in locate(corpus, split)]
        if 1 not in map(len, parts):
            raise UserError(
                f"--columns applies to a table, and {spec.name} is not one. Leave it out."
            )
    for index, corpus in enumerate(corpora):
        for table in _read_parts(corpus, split, None if languages == UNNAMED else languages):
            if languages in (None, UNNAMED):
                languages = table.languages
            elif _differ(languages, table.languages):
                raise UserError(
                    f"{table.name} is {' to '.join(table.languages)}, but an earlier corpus is "
                    f"{' to '.join(languages)}. Give each --train as SRC TGT, or add --pair."
                )
            tables.append(replace(table, corpus=index))
    return tables


def all_pairs(tables: Sequence[Table]) -> Pairs:
    source = [line for table in tables for line in table.pairs.source]
    return Pairs(source, [line for table in tables for line in table.pairs.target])


def read_aligned(src: StrPath, tgt: StrPath, encoding: str | None = None) -> Pairs:
    """Two files, line for line. Nothing is dropped."""
    return _read_aligned(single_file(src), single_file(tgt), encoding)


def _differ(first: tuple[str, str], second: tuple[str, str]) -> bool:
    codes = [list(map(language_code, languages)) for languages in (first, second)]
    return all(map(is_language, first + second)) and codes[0] != codes[1]


def _read_parts(spec: DataSpec, split: str, earlier: tuple[str, str] | None) -> Iterator[Table]:
    def numbered(pairs: Pairs, name: str) -> Table:
        return Table(pairs, languages or UNNAMED, name, range(1, len(pairs) + 1))

    languages = stated_languages(spec) or earlier
    parts = locate(spec, split)
    for files in parts:
        if len(files) == 1:
            yield read_table(files[0], languages, spec.columns, spec.encoding, spec.quoting)
        else:
            yield numbered(_read_aligned(files[0], files[1], spec.encoding), str(files[0]))
    if spec.is_demo and not parts:
        chinese, english = map(list, zip(*demo.sentences(split)))
        sides = (english, chinese) if languages == ("en", "zh") else (chinese, english)
        yield numbered(Pairs(*sides), "demo")
    if split == "train" and spec.pairs is not None:
        if isinstance(spec.pairs, str):
            raise UserError("This run was given its pairs in Python. Pass the same pairs= again.")
        yield numbered(spec.pairs, "pairs")


def _read_aligned(src: TextFile, tgt: TextFile, encoding: str | None) -> Pairs:
    source, target = list(src.lines(encoding)), list(tgt.lines(encoding))
    if len(source) != len(target):
        counts = f"{src} has {len(source)} lines but {tgt} has {len(target)}."
        if _last_filled(source) != _last_filled(target):
            raise UserError(f"{counts}\nEach line of one must translate that line of the other.")
        log.warning(f"{counts} Their text ends on the same line; the extra blank ones are ignored.")
        del source[len(target) :], target[len(source) :]
    return Pairs(source, target)


def _last_filled(lines: list[str]) -> int:
    return next((n for n in range(len(lines), 0, -1) if lines[n - 1].strip()), 0)

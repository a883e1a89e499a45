"""Which row of a table is its header, and which two columns are meant. Rules: docs/data.md."""

from __future__ import annotations

import re
from dataclasses import dataclass

from scratchnmt.corpus.delimited import Row
from scratchnmt.corpus.languages import closest, is_language, is_well_known, language_code

_ROLES = [("source", "target"), ("src", "tgt"), ("src", "trg"), ("input", "output")]
_ROLES += [("original", "translation"), ("original", "translated"), ("原文", "译文")]
_FILLER = "(sentence|sent|text|word|phrase|line|col|column|lang|language)s?[0-9]*|[ab012]"
_LABEL = "|".join([_FILLER, "question|answer|index", *(name for role in _ROLES for name in role)])
ROW_NUMBERS = "id", "no"  # more often than they are Indonesian and Norwegian
SENTENCE = "."  # stands for a cell that is too long to be a label, or is punctuated

Two = tuple[str, str]


def words_of(cell: str, without: str = "") -> str:
    """A cell's words in lower case, parted by hyphens, except those that match `without`."""
    words = re.findall(r"[^\W_]+", cell.casefold())
    if len(words) > 5 or re.search(r"[.!?。！？]\s*$|[,;\t]", cell):
        return SENTENCE
    return "-".join(word for word in words if not re.fullmatch(without, word))


def languages_in(cells: list[str]) -> dict[int, str]:
    """The language that each column is named for, as in `eng_Latn` or `French words/sentences`."""
    names = {place: words_of(cell, _LABEL) for place, cell in enumerate(cells)}
    found = {place: name for place, name in names.items() if is_language(name)}
    if len(found) > 2:
        found = {p: name for p, name in found.items() if is_well_known(name)}
    if len(found) > 2:
        found = {p: name for p, name in found.items() if name not in ROW_NUMBERS}
    return {place: language_code(name) for place, name in found.items()}


@dataclass(frozen=True)
class Wanted:
    """What the flags ask for: the languages of --pair, and the names in --columns."""

    languages: Two | None
    columns: Two | None

    def named_in(self, cells: list[str]) -> tuple[int, int] | None:
        """The source and target columns, if this row names exactly two."""
        for names in [self.columns] if self.columns else [self.languages, *_ROLES]:
            found = [_places(name, cells) for name in names or ()]
            places = list(dict.fromkeys(place for each in found for place in each))
            if len(places) == 2 and all(found):
                return places[0], places[1]
        return None

    def header(self, rows: list[Row]) -> Row | None:
        """One of the first ten rows that names the columns, or else a first row of labels."""
        if named := next((row for row in rows[:10] if self.named_in(row[1])), None):
            return named
        first = next((row for row in rows if sum(bool(c.strip()) for c in row[1]) > 1), rows[0])
        return first if first[0] == 0 or self._labels(first[1]) else None

    def _labels(self, cells: list[str]) -> bool:
        """Two different labels make a header. So does the name of one of the pair's languages."""
        words = [words_of(cell) for cell in cells]
        labels = {
            w
            for w, cell in zip(words, cells)
            if w not in ("", "a", "b") and not words_of(cell, _LABEL)
        }
        named = {words_of(cells[p], _LABEL): code for p, code in languages_in(cells).items()}
        codes = {code for name, code in named.items() if name.count("-") < 2}
        known = set(filter(is_well_known, codes))
        ours = set(map(language_code, self.languages or ()))
        by_name = [code for name, code in named.items() if len(name) > 3 and name.isalpha()]
        if sum(code in ours for code in by_name) == 1 and len(codes) == len(named):
            return True
        in_lower_case = not ours and known and "".join(cells).islower()  # such as es, shp
        return len(labels | (codes if in_lower_case else known)) > 1


def _places(name: str, cells: list[str]) -> list[int]:
    """The cells that are this name as they stand, or else once their other labels are left out."""
    found = [i for i, cell in enumerate(cells) if cell.strip().casefold() == name.casefold()]
    found = found or [
        i for i, cell in enumerate(cells) if words_of(cell) == words_of(name) != SENTENCE
    ]
    found = found or [i for i, cell in enumerate(cells) if words_of(cell, _FILLER) == name]
    return found or closest(name, [words_of(cell, _LABEL) for cell in cells])

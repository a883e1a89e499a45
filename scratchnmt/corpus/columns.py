"""Which row of a table is its header, and which two columns are meant. Rules: docs/data.md."""

import re
from collections.abc import Sequence

from scratchnmt.corpus.delimited import Row
from scratchnmt.corpus.files import TextFile
from scratchnmt.corpus.languages import Two, closest, is_language, is_well_known, language_code
from scratchnmt.corpus.names import order_in_name, spaced
from scratchnmt.errors import UserError

_ROLES = [("source", "target"), ("src", "tgt"), ("src", "trg"), ("input", "output")]
_ROLES += [("original", "translation"), ("original", "translated"), ("prompt", "completion")]
_ROLES += [("原文", "译文")]
_NOUNS = "sent(ence)?|text|word|phrase|line|segment|string|value|col(umn)?|lang(uage)?"
_FILLER = f"({_NOUNS})s?[0-9]*|[ab012]"
_LABEL = "|".join([_FILLER, "question|answer|index", *(name for role in _ROLES for name in role)])
_ROW_NUMBERS = "id", "no"  # more often than they are Indonesian and Norwegian
_IDENTIFIER = "[!-/:-~]*[0-9][!-~]*"
_TATOEBA_CREDIT = "CC-BY 2.0 (France) Attribution: tatoeba.org"  # begins the third cell
SENTENCE = "."  # stands for a cell that is too long to be a label, or is punctuated


def words_of(cell: str, without: str = "") -> str:
    """A cell's words in lower case, parted by hyphens, except those that match `without`."""
    words = re.findall(r"[^\W_]+", spaced(cell).casefold().replace("句子", ""))
    if len(words) > 5 or re.search(r"[.!?。！？]\s*$|[,;\t]", cell):
        return SENTENCE
    return "-".join(word for word in words if not re.fullmatch(without, word))


def find_header(rows: list[Row], languages: Two | None, names: Sequence[str]) -> Row | None:
    """One of the first ten rows that names the columns, or else a first row made of labels."""
    for row in rows[:10]:
        if row[0] == 0 or _named(row[1], languages, names):
            return row
    row = next((row for row in rows if sum(bool(c.strip()) for c in row[1]) > 1), rows[0])
    found = [name for name in _languages_in(row[1]).values() if name.count("-") < 2]
    labels = {words_of(c) for c in row[1] if not words_of(c, _LABEL)} - {"", "a", "b"}
    if known := set(filter(is_well_known, found)):  # beside one of these, `shp` is a code too
        labels |= set(map(language_code, found if "".join(row[1]).islower() else known))
    ours = [name for name in found if closest(name, languages or ())]
    names_one = len(ours) == 1 and (re.fullmatch(r"\w{4,}", ours[0]) or stands_out(rows))
    return row if len(labels) > 1 or names_one else None


def stands_out(rows: list[Row]) -> bool:
    """Whether the first row alone holds no sentence."""
    sentences = [SENTENCE in map(words_of, cells) or not all(cells[:2]) for _, cells in rows]
    return not sentences[0] and sum(sentences) > max(1, 0.9 * len(rows[1:]))


def find_columns(
    file: TextFile, rows: list[Row], header: Row | None, languages: Two | None, names: Sequence[str]
) -> tuple[Sequence[int], Two | None]:
    """The source and target columns, or none if they are in doubt, and their languages."""
    cells, width = header[1] if header else [], max(len(row[1]) for row in rows)
    cells = cells if names or not header else _without_row_numbers(rows, header)
    named, places = _languages_in(cells), _named(cells, languages, names)
    if names and "".join(names).isdecimal():
        places = [int(name) - 1 for name in names if 1 <= int(name) <= width]
    elif not names and not header:
        places, languages = _by_name(file, rows, languages)
    elif languages and places and not names and not all(_places(n, cells) for n in languages):
        places = _by_role(file, rows, header[1] if header else [], places, languages)
    elif not (places or names or languages):
        places = list(named)
    if len(places) != 2 or (width > 2 and not names and _hold_no_text(rows, header, places)):
        return [], languages
    if not languages and named.keys() >= set(places):
        return places, (language_code(named[places[0]]), language_code(named[places[1]]))
    return places, languages


def _without_row_numbers(rows: list[Row], header: Row) -> list[str]:
    """The header, with a blank for an `Id` or a `No` that is not Indonesian or Norwegian."""
    labels, cells = [words_of(cell.strip(" ."), _LABEL) for cell in header[1]], list(header[1])
    for i, label in enumerate(labels):
        if label in _ROW_NUMBERS:
            below = [row[i].strip() for n, row in rows if n > header[0] and len(row) > i]
            has_rival = closest(label, labels[:i] + labels[i + 1 :])
            pattern = (
                r"\S*"
                if has_rival and cells[i].strip(" .").lower() == label
                else f"({_IDENTIFIER})?"
            )
            if all(re.fullmatch(pattern, cell) for cell in below):
                cells[i] = ""
    return cells


def _named(cells: list[str], languages: Two | None, names: Sequence[str]) -> list[int]:
    """The two cells that are --columns, else the pair's languages, else source and target."""
    for wanted in [names] if names and not "".join(names).isdecimal() else [languages, *_ROLES]:
        found = [_places(name, cells) for name in wanted or ()]
        places = list(dict.fromkeys(place for each in found for place in each))
        if len(places) == 2 and all(found):
            return places
    return []


def _places(name: str, cells: list[str]) -> list[int]:
    """The cells that are this name as they stand, or else once their other labels are left out."""
    found = [i for i, cell in enumerate(cells) if cell.strip(" .").casefold() == name.casefold()]
    for without in ("", _FILLER) if words_of(name) not in ("", SENTENCE) else ():
        found = found or [i for i, c in enumerate(cells) if words_of(c, without) == words_of(name)]
    return found or closest(name, [words_of(c[:4].rstrip(".") + c[4:], _LABEL) for c in cells])


def _languages_in(cells: list[str]) -> dict[int, str]:
    """The columns that are named for a language, as `eng_Latn` and `French sentences` are."""
    found = {i: name for i, c in enumerate(cells) if is_language(name := words_of(c, _LABEL))}
    found = {i: n for i, n in found.items() if n.partition("-")[0] not in {*found.values()} - {n}}
    surer = {i: name for i, name in found.items() if is_well_known(name)}
    return found if len(found) < 3 else {i: n for i, n in surer.items() if n not in _ROW_NUMBERS}


def _hold_no_text(rows: list[Row], header: Row | None, places: Sequence[int]) -> bool:
    """Whether one of these columns repeats a few labels, or holds numbers or identifiers."""
    for i in places:
        cells = [row[1][i].strip() for row in rows[1:] if len(row[1]) > i and row is not header]
        may_count = not header or words_of(header[1][i]) in _ROW_NUMBERS
        counts = may_count and all(re.fullmatch(_IDENTIFIER, cell) for cell in cells)
        repeats = 2 * len(set(cells)) <= len(cells) + 1 and SENTENCE not in map(words_of, cells)
        if len(cells) > 1 and (counts or repeats):
            return True
    return False


def _by_role(
    file: TextFile, rows: list[Row], header: list[str], places: list[int], pair: Two
) -> list[int]:
    """The table's source may be the pair's target, as `src_lang` or the file's name can show."""
    codes = list(map(language_code, pair))
    labels = [words_of(cell, "text|sentence").removesuffix("uage") for cell in header]
    tags = [labels.index(tag) for i in places if (tag := f"{labels[i]}-lang") in labels]
    full = [cells for _, cells in rows if cells is not header and len(cells) == len(header)]
    orders = [[language_code(cells[i]) for i in tags] for cells in full if len(tags) == 2]
    orders = orders or [order_in_name(file.spelt_name, pair) or codes]
    agreed = orders.count(orders[0]) == len(orders) and sorted(orders[0]) == sorted(codes)
    return [] if not agreed else places if orders[0] == codes else places[::-1]


def _by_name(file: TextFile, rows: list[Row], pair: Two | None) -> tuple[list[int], Two | None]:
    """Without a header, source comes first unless the file is Tatoeba's or is named otherwise."""
    codes = [language_code(language) for language in pair or ()]
    if other := tatoeba_language(file, rows, pair):
        stranger = other not in codes and all(map(is_well_known, [other, *codes]))
        if pair and (codes.count("en") != 1 or stranger):
            raise UserError(f"{file} has {other} and English. Use --pair {other}-en or en-{other}.")
        return [0, 1] if codes[:1] == ["en"] else [1, 0], pair or (other, "en")
    if not (order := order_in_name(file.spelt_name, pair)):
        return [0, 1], pair
    return [1, 0] if order == codes[::-1] else [0, 1], pair or (order[0], order[1])


def tatoeba_language(file: TextFile, rows: list[Row], pair: Two | None) -> str | None:
    """If this is a file from manythings.org, the language that follows its English."""
    other = language_code(file.name[:3]) if re.fullmatch(r"[a-z]{3}\.txt", file.name) else None
    if any("".join(cells[2:]).startswith(_TATOEBA_CREDIT) for _, cells in rows[:10]):
        return other or "other"
    in_its_zip = re.match(r"[a-z]{3}-eng\b", file.path.name.lower())
    return other if in_its_zip or set(map(language_code, pair or ())) == {"en", other} else None

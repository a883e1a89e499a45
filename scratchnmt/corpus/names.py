"""What a file without a header says of its two columns: by its name, or by being Tatoeba's."""

from __future__ import annotations

import re

from scratchnmt.corpus.columns import Two
from scratchnmt.corpus.delimited import Row
from scratchnmt.corpus.files import TextFile
from scratchnmt.corpus.languages import is_well_known, language_code
from scratchnmt.errors import UserError

_TATOEBA_CREDIT = "CC-BY 2.0 (France) Attribution: tatoeba.org"  # begins the third cell


def languages_by_name(
    file: TextFile, head: list[Row], languages: Two | None
) -> tuple[tuple[int, int], Two] | None:
    """The source and target columns and their languages, if the file says which is which."""
    codes = [language_code(language) for language in languages or ()]
    if code := tatoeba_code(file, head, languages):
        other = language_code(code)
        if not languages:
            return (1, 0), (other, "en")
        stranger = is_well_known(other) and other not in codes and all(map(is_well_known, codes))
        if codes.count("en") != 1 or stranger:
            raise UserError(
                f"{file} pairs {other} with English. Use --pair {other}-en or en-{other}."
            )
        return (0, 1) if codes[0] == "en" else (1, 0), languages
    words = [w for w in re.split(r"[\W_]+|(?<=[a-z]{2})2(?=[a-z]{2})", file.name)[:-1] if w != "to"]
    for first, second in zip(map(language_code, words), map(language_code, words[1:])):
        if languages and first != second and {first, second} == set(codes):
            return (0, 1) if first == codes[0] else (1, 0), languages
        if not languages and is_well_known(first) and is_well_known(second):
            return (0, 1), (first, second)
    return None


def tatoeba_code(file: TextFile, head: list[Row], languages: Two | None) -> str | None:
    """The other language's code, if this is a file from manythings.org. English comes first."""
    named = re.fullmatch(r"([a-z]{3})\.txt", file.name)
    if named and re.match(r"[a-z]{3}-eng\b", file.path.name.lower()):
        return named[1]
    if any("".join(cells[2:]).startswith(_TATOEBA_CREDIT) for _, cells in head[:10]):
        return named[1] if named else "other"
    codes = {language_code(language) for language in languages or ()}
    return named[1] if named and codes == {"en", language_code(named[1])} else None

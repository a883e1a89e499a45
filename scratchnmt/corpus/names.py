"""The languages in a file's name, however its words are joined."""

import re

from scratchnmt.corpus.languages import Two, is_well_known, language_code


def order_in_name(name: str, pair: Two | None) -> list[str]:
    """The pair's two codes in the order in which a file's name has them, if it has both.

    Without a pair, only a name such as `eng-fra.txt` counts.
    """
    if not pair:
        match = re.fullmatch(r"([a-z]{2,3})-([a-z]{2,3})\.\w+", name.removesuffix(".gz"))
        both = match.groups() if match and all(map(is_well_known, match.groups())) else ()
        return list(map(language_code, both))
    wanted, found = set(map(language_code, pair)), list[str]()
    for word in re.findall(r"[^\W\d_]+", spaced(name)):
        halves = [language_code(half) for half in (word[: len(word) // 2], word[len(word) // 2 :])]
        found += halves if set(halves) == wanted else [language_code(word)]  # as in enfr.tsv
    found = list(dict.fromkeys(code for code in found if code in wanted))
    return found if len(found) == 2 else []


def spaced(name: str) -> str:
    """`EnglishText` as `English Text`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)

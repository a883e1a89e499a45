"""Languages by their codes and names, wherever one heads a column or is part of a file's name."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from scratchnmt.corpus.scripts import sample_of, script_shares
from scratchnmt.errors import UserError
from scratchnmt.text.pairs import Pairs

if TYPE_CHECKING:
    from langcodes import Language

Two = tuple[str, str]  # a source and a target
UNNAMED = ("source", "target")

# Each of these is some language's code, and far more often something else.
_NOT_CODES = set("src tgt trg txt tsv csv tab xml ids tok bpe spm raw hyp mul new old".split())  # noqa: SIM905
_MORE_NAMES = {"汉语": "zh", "漢語": "zh"}  # which the library lacks
_MORE_NAMES |= {"zhs": "zh-hans", "zht": "zh-hant", "ze-zh": "zh", "ze-en": "en"}  # OPUS's own
_MODIFIER = r"@\w+|[-_](?:latin|cyrillic|valencia)$"  # as in the locale sr@latin
_MODIFIED_SCRIPTS = {"latin": "-latn", "cyrillic": "-cyrl"}
_SCRIPTS = {"Latn": "LATIN", "Hans": "CJK", "Hant": "CJK", "Jpan": "KANA", "Kore": "HANGUL"}
_SUBTAGS = r"(?:[-_][a-z]{4})?(?:[-_](?:[a-z]{2}|\d{3}))?"  # a script, then a region

log = logging.getLogger("scratchnmt")


@lru_cache(maxsize=4096)
def find_language(name: str) -> Language | None:
    """The language of a code (`cmn`, `pt-BR`, `eng_Latn`) or of a name (`Swahili`, `中文`)."""
    import langcodes

    name = name.strip().casefold()
    name = re.sub(_MODIFIER, lambda found: _MODIFIED_SCRIPTS.get(found[0][1:], ""), name)
    name = re.sub(r"([-_][a-z]{2})(-latn|-cyrl)$", r"\2\1", name)  # a script precedes a region
    name = _MORE_NAMES.get(name.replace("_", "-"), name)
    if name in _NOT_CODES:
        return None
    if re.fullmatch("[a-z]{2,3}" + _SUBTAGS, name) and langcodes.tag_is_valid(name):
        found = langcodes.Language.get(name)
        return found.prefer_macrolanguage() if found.language else None
    with suppress(LookupError, ValueError):
        return langcodes.Language.get(str(langcodes.find(name))).prefer_macrolanguage()
    return None


def language_code(name: str) -> str:
    """The bare code of a known language, such as `zh` for `cmn` or `zh_CN`. Else the name."""
    found = find_language(name)
    return str(found.language) if found else name.strip().casefold()


def is_language(name: str) -> bool:
    return find_language(name) is not None


def is_well_known(name: str) -> bool:
    """Whether it has a two-letter code. Of the 8,000 others, many are spelt like common words."""
    return is_language(name) and len(language_code(name)) == 2


def closest(language: str, names: Sequence[str]) -> list[int]:
    """Which names stand for `language`: as it is written, else as the same tag, else in any form.

    So `pt-BR` finds `Brazilian Portuguese` before `pt-PT`, and `pt-PT` if there is nothing nearer.
    """
    for key in str.casefold, lambda name: find_language(name) or name, language_code:
        if found := [i for i, name in enumerate(names) if key(name) == key(language)]:
            return found
    return []


def parse_pair(pair: str) -> tuple[str, str]:
    """The source and target languages of `--pair`, each of which may hold hyphens of its own."""
    parts = pair.strip().split("-")
    cuts = [("-".join(parts[:n]), "-".join(parts[n:])) for n in range(1, len(parts))]
    if len(cuts) > 1:
        cuts = [cut for cut in cuts if all(map(_is_tag, cut))]
    if len(cuts) > 1:  # pt-BR-en, or Portuguese to Breton? A region is written in capitals.
        cuts = [cut for cut in cuts if cut[1].partition("-")[0].islower()]
    if len(cuts) != 1 or not re.fullmatch(r"[\w@]+(-[\w@]+)+", pair.strip()):
        raise UserError(
            f"--pair {pair} is not two languages. Write source-target, as in zh-en or en-pt-BR."
        )
    return cuts[0]


def _is_tag(name: str) -> bool:
    return re.fullmatch(
        r"[^\W_]+" + _SUBTAGS + r"(@\w+)?", name.casefold()
    ) is not None and is_language(name)


def warn_if_reversed(model: tuple[str, str], data: tuple[str, str]) -> None:
    source, target = map(language_code, model)
    if source != target and [target, source] == list(map(language_code, data)):
        log.warning(f"The model translates {source} to {target}, but the data goes the other way.")


def usual_script(language: str) -> str | None:
    """The script in which a language is mostly written, as `scripts.script_of` calls it."""
    found = find_language(language)
    if found is None or (usual := found.maximize()).language != found.language:
        return None
    return _SCRIPTS.get(str(usual.script)) or usual.script_name().split()[0].upper()


def warn_if_swapped(name: str, pairs: Pairs, languages: tuple[str, str]) -> None:
    """Languages with different scripts show when each is on the other's side."""
    source, target = (script_shares(sample_of(side)) for side in (pairs.source, pairs.target))
    if next(iter(source), None) == next(iter(target), None):
        return
    first, second = (usual_script(language) or "" for language in languages)
    as_named = source.get(first, 0) + target.get(second, 0)
    if source.get(second, 0) + target.get(first, 0) > as_named + 0.5:
        log.warning(
            f"{name}: the pair is {'-'.join(languages)}, but by its script the {languages[0]} text "
            "is on the other side. Swap the files, or the columns with --columns 2,1."
        )

"""Language pairs, and the names under which a language heads a column or ends a file's name."""

from __future__ import annotations

import logging
import re

from scratchnmt.errors import UserError

# The first name is the usual code and the second is Tatoeba's.
_NAMES = """
    ar ara arabic | cs ces czech | da dan danish | de deu ger german deutsch 德语 | el ell greek
    en eng english 英文 英语 英語 | es spa spanish español | fa pes persian | fi fin finnish
    fr fra fre french français 法语 | he heb hebrew | hi hin hindi | hu hun hungarian
    id ind indonesian | it ita italian italiano | ja jpn japanese 日本語 日语 | ko kor korean 한국어
    nl nld dutch nederlands | pl pol polish | pt por portuguese português | ro ron romanian
    ru rus russian русский | sv swe swedish | th tha thai | tr tur turkish | uk ukr ukrainian
    vi vie vietnamese | zh cmn zho chi chinese mandarin 中文 汉语 漢語
"""
_CODE = {name: names.split()[0] for names in re.split("[|\n]", _NAMES) for name in names.split()}
UNNAMED = ("source", "target")

log = logging.getLogger("scratchnmt")


def language_code(name: str) -> str:
    """The usual code for a known language ("Chinese", "cmn", "zh_CN"), else the name folded."""
    name = name.strip().casefold()
    regional = re.fullmatch(r"([a-z]{2})[-_](?:[a-z]{2}|han[st])", name)
    return _CODE.get(regional[1] if regional else name, name)


def is_language(name: str) -> bool:
    return language_code(name) in _CODE


def parse_pair(pair: str) -> tuple[str, str]:
    """The source and target languages of `--pair`."""
    match = re.fullmatch(r"(\w+)-(\w+)", pair.strip())
    if not match:
        raise UserError(f"--pair {pair} is not two languages. Write source-target, as in zh-en.")
    return match[1], match[2]


def warn_if_reversed(model: tuple[str, str], data: tuple[str, str]) -> None:
    source, target = map(language_code, model)
    if source != target and [target, source] == list(map(language_code, data)):
        log.warning(f"The model translates {source} to {target}, but the data goes the other way.")

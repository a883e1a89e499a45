"""The user's own terms, each with the translation that it must get."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Mapping

import regex

from scratchnmt.errors import UserError
from scratchnmt.text.characters import IGNORABLE, PLAIN_QUOTES, UNSPACED
from scratchnmt.text.lines import StrPath, read_lines

MOST_TERMS = 100_000

_IN_A_WORD = rf"[[\p{{L}}\p{{M}}\d]--[{UNSPACED}]]"
_START = regex.compile(rf"(?<!{_IN_A_WORD})|(?!{_IN_A_WORD})", regex.VERSION1)
_END = regex.compile(rf"{_START.pattern}|\p{{Hangul}}", regex.VERSION1)  # Korean adds particles
_PLAIN = str.maketrans(PLAIN_QUOTES)


class Glossary:
    """Finds terms as whole words, the longest first. A term in lower case matches in any case."""

    def __init__(self, terms: Mapping[str, str]) -> None:
        if len(terms) > MOST_TERMS:
            raise UserError(f"A glossary holds at most {MOST_TERMS:,} terms. Shorten it.")
        for pair in terms.items():
            if not all(isinstance(term, str) and term.strip() for term in pair):
                raise UserError(f"A glossary maps text to text, but it holds {pair!r}.")
        self.terms = {
            form.translate(_PLAIN): _tidy(target)
            for source, target in terms.items()
            for form in (_tidy(IGNORABLE.sub("", source)), _tidy(source))  # a line may have either
            if form
        }
        self._lengths = sorted(set(map(len, self.terms)), reverse=True)
        self._firsts = {term[0].lower() for term in self.terms}

    def find(self, text: str) -> list[tuple[int, int, str]]:
        """The start, the end and the translation of each term in `text`."""
        found, end, text = [], 0, text.translate(_PLAIN)
        for start, char in enumerate(text):
            if start < end or char.lower() not in self._firsts or not _START.match(text, start):
                continue
            for stop in (start + n for n in self._lengths if start + n <= len(text)):
                target = self.translation(text[start:stop])
                if target and _END.match(text, stop):
                    found.append((start, end := stop, target))
                    break
        return found

    def translation(self, text: str) -> str | None:
        forms = [text, text.lower(), *([text.title(), text.capitalize()] * text.isupper())]
        return next((self.terms[form] for form in forms if form in self.terms), None)


def _tidy(term: str) -> str:
    return " ".join(unicodedata.normalize("NFC", term).split())


def read_glossary(path: StrPath, encoding: str | None = None) -> Glossary:
    """Each line has a source term, a tab and a target term. Any further column is ignored."""
    terms: dict[str, str] = {}
    for number, line in enumerate(read_lines(path, encoding), 1):
        if not line.strip():
            continue
        where = f"{os.fspath(path)}, line {number}"
        source, target, *_ = (_unquoted(_tidy(cell)) for cell in [*line.split("\t"), ""])
        if not (source and target):
            raise UserError(f"{where}: expected a source term, a tab and a target term.")
        if terms.setdefault(source, target) != target:
            raise UserError(
                f"{where}: {source} is already translated as {terms[source]}. Keep one."
            )
        if len(terms) > MOST_TERMS:
            break
    return Glossary(terms)


def _unquoted(cell: str) -> str:
    """A spreadsheet puts some cells in quotation marks, and doubles those within."""
    quoted = regex.fullmatch(r'"((?:[^"]|"")*)"', cell)
    return quoted[1].replace('""', '"').strip() if quoted else cell

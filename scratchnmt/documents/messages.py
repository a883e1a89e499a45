"""A program's messages, as PO and XLIFF files hold them: lines of text with format directives."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection

import regex

from scratchnmt.corpus.languages import is_language, language_code
from scratchnmt.documents.segments import Markup, Parts, Results, Segment, written
from scratchnmt.spans import patterns
from scratchnmt.spans.directives import UNNUMBERED, numbered
from scratchnmt.spans.markup import Role

log = logging.getLogger("scratchnmt")

PRINTF = {"c", "objc", "python", "php", "perl", "awk", "javascript", "java-printf", "ruby", "lua"}
WITHOUT_POSITIONS = {"python", "lua"}
BRACES = {"python-brace", "csharp", "c++", "rust"}

_PRINTF = (
    r"%(?:\d+\$|\([^()]*\)|<\w+>)?[\-+ #0'I]*(?:\*(?:\d+\$)?|\d+)?(?:\.(?:\*(?:\d+\$)?|\d*))?"
    r"(?:hh|ll|[hlLqjzZt](?=[diouxXeEfFgGaAcsn]))?(?:<PRI\w+>|[A-Za-z@])"
)
_BRACES = r"\{(?:[^{}]|\{[^{}]*\})*+\}"
_CHOICE = r"(?=\{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,)(?P<in>\{(?:[^{}]++|(?&in))*+\})"
_BREAK = regex.compile(r"(\s*[\n\t]\s*| {2,})")


class Message:
    """`formats` are gettext's names for the syntax of its directives, such as c or python-brace."""

    def __init__(
        self, parts: Parts, start: int, formats: Collection[str] = (), wrapped: bool = False
    ) -> None:
        """In a message that is `wrapped`, a line break is only a space."""
        self.doubled = "%" * bool(PRINTF & {*formats}) + "{}" * bool(BRACES & {*formats})
        self.fixed = bool(WITHOUT_POSITIONS & {*formats})
        self.directives: list[Markup] = []
        lines: list[Parts] = [[]]
        self.breaks, depth = [""], 0
        for part in [each for given in parts for each in self.with_directives(given)]:
            if isinstance(part, Markup):
                depth += {Role.OPEN: 1, Role.CLOSE: -1}.get(part.role, 0)
            if isinstance(part, Markup) or depth or wrapped:
                lines[-1].append(part)
            else:
                first, *rest = _BREAK.split(part)
                lines[-1].append(first)
                lines += [[text] for text in rest[1::2]]
                self.breaks += rest[::2]
        self.segments = [Segment(line, start) for line in lines]
        self.kept = [part for line in lines for part in line if isinstance(part, Markup)]

    def with_directives(self, text: str | Markup) -> Parts:
        if isinstance(text, Markup):
            return [text]
        doubled = [regex.escape(2 * char) for char in self.doubled]
        own = [_PRINTF] * ("%" in self.doubled) + [_BRACES] * ("{" in self.doubled)
        usual = [_CHOICE, patterns.TAG.pattern, patterns.PLACEHOLDER.pattern]
        parts: Parts = []
        done = 0
        for found in regex.finditer("|".join([*doubled, *own, *usual]), text, regex.VERSION1):
            literal = (
                len(found[0]) == 2 and found[0] == 2 * found[0][0] and found[0][0] in self.doubled
            )
            if patterns.TAG.fullmatch(found[0]) and not UNNUMBERED.search(found[0]):
                continue  # the translator pairs tags up by itself
            parts += [
                text[done : found.start()],
                found[0][0] if literal else self.directive(found[0]),
            ]
            done = found.end()
        return [*parts, text[done:]]

    def directive(self, text: str) -> Markup:
        counts, role = patterns.COUNT.fullmatch(text), Role.NAME
        if UNNUMBERED.search(text) or (text[0] == "%" and "*" in text):
            # Only a directive that stands alone can be given a position.
            self.fixed |= not UNNUMBERED.fullmatch(text)
            role = Role.FIXED_NAME if self.fixed else role
        markup = Markup(text, Role(role + bool(counts)))
        self.directives += [markup] * bool(UNNUMBERED.fullmatch(text))
        return markup

    def write(self, results: Results, escape: Callable[[str], str]) -> str:
        """`escape` is the file format's, for the text and its directives."""
        parts: Parts = []
        for gap, segment in zip(self.breaks, self.segments):
            parts += [gap, *results[segment].parts]
        order = [part for part in parts if part in self.directives]
        own = {each: each.text for each in self.directives}
        if order != self.directives:
            own = {each: numbered(each.text, n) for n, each in enumerate(self.directives)}
        doubling = {ord(char): 2 * char for char in self.doubled}
        return "".join(
            escape(part.translate(doubling))
            if isinstance(part, str)
            else written([part] if part.name else [own.get(part, part.text)], escape)
            for part in parts
        )


def doubts(segments: Collection[Segment], results: Results) -> list[str]:
    return list(dict.fromkeys(reason for each in segments for reason in results[each].reasons))


def check_language(declared: str, language: str) -> None:
    known = is_language(declared) and is_language(language)
    if known and language_code(declared) != language_code(language):
        log.warning("The file asks for %s, but the model writes %s.", declared, language)

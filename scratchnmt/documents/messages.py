"""A program's messages, as PO and XLIFF files hold them: lines of text with format directives."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection

import regex

from scratchnmt.corpus.languages import is_language, language_code
from scratchnmt.documents.html import VOID
from scratchnmt.documents.segments import Markup, Parts, Results, Segment, unpaired, written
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
_IN_TURN = regex.compile(rf"{UNNUMBERED.pattern}|^%[^$]*\*[^$]*$")
_FIXED = {Role.NAME: Role.FIXED_NAME, Role.NUMBER: Role.FIXED_NUMBER}
_BREAK = regex.compile(r"(?<!\s)((?= *+[\r\n\t]|  )\s++)")


class Message:
    """`formats` are gettext's names for the syntax of its directives, such as c or python-brace."""

    def __init__(
        self, parts: Parts, start: int, formats: Collection[str] = (), wrapped: bool = False
    ) -> None:
        """In a message that is `wrapped`, a line break is only a space."""
        self.doubled = "%" * bool(PRINTF & {*formats}) + "{}" * bool(BRACES & {*formats})
        self.in_text = set[Markup]()  # directives and tags, which are escaped as the text is
        parts = [each for part in parts for each in self.with_directives(part)]
        self.kept = [part for part in parts if isinstance(part, Markup)]
        self.in_turn = [p for p in self.kept if p in self.in_text and _IN_TURN.search(p.text)]
        # One within a tag, or with a * for its width, cannot be given a position.
        alone = all(UNNUMBERED.fullmatch(each.text) for each in self.in_turn)
        for each in self.in_turn if WITHOUT_POSITIONS & {*formats} or not alone else ():
            each.role = _FIXED.get(each.role, each.role)
        if len(self.in_turn) > 1 and any(each.text[0] == "<" for each in self.in_turn):
            for each in self.in_text:  # so that no tag can pass a directive
                each.role = Role.FIXED_NAME
        lines: list[Parts] = [[]]
        self.breaks, depth = [""], 0
        for part in parts:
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

    def with_directives(self, text: str | Markup) -> Parts:
        if isinstance(text, Markup):
            return [text]
        doubled = [regex.escape(2 * char) for char in self.doubled]
        own = [_PRINTF] * ("%" in self.doubled) + [_BRACES] * ("{" in self.doubled)
        usual = [_CHOICE, patterns.TAG.pattern, patterns.PLACEHOLDER.pattern]
        parts: Parts = []
        done = 0
        for found in regex.finditer("|".join([*doubled, *own, *usual]), text, regex.VERSION1):
            literal = found[0] in (2 * char for char in self.doubled)
            parts += [text[done : found.start()], found[0][0] if literal else _markup(found[0])]
            done = found.end()
        for n in unpaired(parts):
            parts[n] = Markup(written(parts[n : n + 1]), Role.MARK)
        self.in_text.update(part for part in parts if isinstance(part, Markup))
        return [*parts, text[done:]]

    def write(self, results: Results, escape: Callable[[str], str]) -> str:
        """`escape` is the file format's. Directives that changed places get their positions."""
        parts: Parts = []
        for gap, segment in zip(self.breaks, self.segments):
            parts += [gap, *results[segment].parts]
        texts = {each: each.text for each in self.in_text}
        in_turn = set(self.in_turn)
        if [part for part in parts if part in in_turn] != self.in_turn:
            texts |= {each: numbered(each.text, n) for n, each in enumerate(self.in_turn)}
        doubling = {ord(char): 2 * char for char in self.doubled}

        def spelt(part: str | Markup) -> str:
            if isinstance(part, str):
                return escape(part.translate(doubling))
            return escape(texts[part]) if part in texts else part.text

        return "".join(map(spelt, parts))


def _markup(text: str) -> Markup:
    if not (tag := regex.match(r"<(/?)([\w:.\-]+).*?(/?)>$", text)):
        return Markup(text, Role.NUMBER if patterns.COUNT.fullmatch(text) else Role.NAME)
    role = Role.CLOSE if tag[1] else Role.MARK if tag[3] or tag[2].lower() in VOID else Role.OPEN
    return Markup(text, role, tag[2].lower())


def doubts(segments: Collection[Segment], results: Results) -> list[str]:
    return list(dict.fromkeys(reason for each in segments for reason in results[each].reasons))


def check_language(declared: str, language: str) -> None:
    known = is_language(declared) and is_language(language)
    if known and language_code(declared) != language_code(language):
        log.warning("The file asks for %s, but the model writes %s.", declared, language)

"""Gettext's PO files. Empty translations are filled and marked fuzzy, with doubts as comments.

polib and Babel write a whole catalogue anew, so the few rules of its grammar are followed here.
"""

from __future__ import annotations

import codecs
import gettext
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import regex
from babel import UnknownLocaleError
from babel.messages.plurals import get_plural
from babel.messages.pofile import escape

from scratchnmt.corpus.languages import language_code
from scratchnmt.documents.messages import Message, check_language, doubts
from scratchnmt.documents.segments import Place, Results, line_end, replacing
from scratchnmt.errors import UserError

NOTE = "# scratchnmt: "
MOST_FORMS = 10

_TOKEN = regex.compile(
    r"\s*+(?:(?P<comment>#[^\r\n]*)|(?P<keyword>msgctxt|msgid_plural|msgid|msgstr(?:\[\d\])?)"
    r'(?:\s*+"(?P<string>(?:[^"\\\n]|\\[abfnrtv"\'?\\0-7]|\\x[\dA-Fa-f]{2})*+)")+|\Z)'
)
_PLURAL_FORMS = regex.compile(
    r"(?m)^Plural-Forms:\s*nplurals\s*=\s*(\d+)\s*;\s*plural\s*=([^;\n]+)"
)


class Field(NamedTuple):
    start: int
    end: int
    text: str


@dataclass
class Entry:
    comments: list[Field] = field(default_factory=list)
    fields: dict[str, Field] = field(default_factory=dict)

    @property
    def targets(self) -> dict[str, Field]:
        return {name: each for name, each in self.fields.items() if name.startswith("msgstr")}

    @property
    def flags(self) -> list[str]:
        lines = (each.text[2:] for each in self.comments if each.text.startswith("#,"))
        return [flag.strip() for line in lines for flag in line.split(",")]


def entries(text: str) -> Iterator[Entry]:
    entry, done = Entry(), 0
    while True:
        token = _TOKEN.match(text, done)
        keyword = token and token["keyword"]
        if token and entry.targets and not (keyword or "").startswith("msgstr"):
            yield entry
            entry = Entry()
        ended = token and not token.lastgroup
        orphan = (keyword or "").startswith("msgstr") and "msgid" not in entry.fields
        if not token or orphan or keyword in entry.fields or (ended and entry.fields):
            line = text.count("\n", 0, len(text) - len(text[done:].lstrip())) + 1
            raise UserError(f"line {line}: this is not a PO entry. `msgfmt --check` says more.")
        if ended:
            return
        if keyword:
            value = _unescaped("".join(token.captures("string")))
            entry.fields[keyword] = Field(token.start("keyword"), token.end(), value)
        elif token["comment"].startswith("#~"):  # obsolete, and the comments above were its own
            entry = Entry()
        else:
            entry.comments.append(Field(token.start("comment"), token.end(), token["comment"]))
        done = token.end()


def _unescaped(text: str) -> str:
    return codecs.escape_decode(text.replace("\\?", "?").encode())[0].decode(errors="replace")


def places(text: str, language: str) -> Iterator[Place]:
    found, end = list(entries(text)), line_end(text)
    headers = [e for e in found if not e.fields["msgid"].text and "msgctxt" not in e.fields]
    old = next(iter(headers[0].targets.values())) if headers else Field(0, 0, "")
    header = _header(old.text, language, any("msgid_plural" in e.fields for e in found))
    if header != old.text:
        lines = end.join(['msgstr ""', *map(escape, header.splitlines(keepends=True))])
        yield replacing(old.start, old.end, lines if headers else f'msgid ""{end}{lines}{end}{end}')
    counts = _plural_counts(header)
    for entry in found:
        if entry.fields["msgid"].text and not all(each.text for each in entry.targets.values()):
            yield from _filled(entry, counts, end)


def _header(header: str, language: str, has_plurals: bool) -> str:
    """The output is in UTF-8, and a template does not yet name its language or plural forms."""
    declared = regex.search(r"(?m)^Language: *(\S+)", header)
    check_language(declared[1] if declared else "", language)

    def put(name: str, value: str) -> str:
        new, count = regex.subn(rf"(?m)^{name}:.*", f"{name}: {value}", header)
        return new if count else header + "\n" * bool(header[-1:].strip()) + f"{name}: {value}\n"

    if not regex.search(r"(?i)charset=utf-8", header):
        header = put("Content-Type", "text/plain; charset=UTF-8")
    if has_plurals and not _PLURAL_FORMS.search(header):
        try:
            header = put("Plural-Forms", get_plural(language_code(language)).plural_forms)
        except (UnknownLocaleError, ValueError):
            header = put("Plural-Forms", "nplurals=2; plural=(n != 1);")
    return header


def _plural_counts(header: str) -> list[list[int]]:
    """For each plural form, some of the counts that it serves."""
    if not (rule := _PLURAL_FORMS.search(header)):
        return []
    try:
        chosen = list(map(gettext.c2py(rule[2].strip()), range(200)))
    except (ValueError, ArithmeticError, SyntaxError):
        raise UserError(f"its header: plural={rule[2].strip()} is not a rule. Mend it.") from None
    forms = range(min(int(rule[1]), MOST_FORMS))
    return [[n for n, each in enumerate(chosen) if each == form] for form in forms]


def _filled(entry: Entry, counts: list[list[int]], end: str) -> Iterator[Place]:
    formats = [flag.removesuffix("-format") for flag in entry.flags]
    sources = [entry.fields[name] for name in ("msgid", "msgid_plural") if name in entry.fields]
    one, *others = [Message([each.text], each.start, formats) for each in sources]
    wanted = {"msgstr": one}
    if others:
        # "One file" will not do for a form that serves 21 too.
        alike = len(one.kept) == len(others[0].kept)
        wanted = {
            f"msgstr[{form}]": one
            if len(counts) > 1 and 1 in ns and (alike or ns == [1])
            else others[0]
            for form, ns in enumerate(counts)
        }
    targets = entry.targets
    if others and len(targets) > 2:  # not a template's two, so the file has them on purpose
        wanted = dict.fromkeys(targets, others[0]) | wanted
    empty = {
        name: each for name, each in wanted.items() if not (name in targets and targets[name].text)
    }
    if not empty:
        return
    segments = [each for message in dict.fromkeys(empty.values()) for each in message.segments]

    def write(results: Results) -> str:
        texts = (
            (name, empty[name].write(results, str) if name in empty else targets[name].text)
            for name in wanted
        )
        return end.join(f"{name} {escape(text)}" for name, text in texts)

    def notes(results: Results) -> str:
        return "".join(NOTE + reason + end for reason in doubts(segments, results))

    first = next(iter(entry.fields.values())).start
    top = min([first, *(each.start for each in entry.comments)])
    yield Place(top, top, (), notes)
    for comment in entry.comments:
        if comment.text.startswith(NOTE):  # of an earlier translation
            yield replacing(comment.start, comment.end + len(end), "")
    if "fuzzy" not in entry.flags:
        flags = [each.start + 2 for each in entry.comments if each.text.startswith("#,")]
        above = min([first, *(each.start for each in entry.comments if each.text.startswith("#|"))])
        yield (
            replacing(flags[0], flags[0], " fuzzy,")
            if flags
            else replacing(above, above, f"#, fuzzy{end}")
        )
    yield Place(min(targets.values()).start, max(targets.values()).end, segments, write)

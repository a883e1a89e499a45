"""Find the parts of a line that must reach its translation unchanged, and tidy the rest.

Derivation: derivations/23-kept-spans.md.
"""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple, TypeAlias

import regex

from scratchnmt.spans import markup, patterns
from scratchnmt.spans.directives import without_positions
from scratchnmt.spans.glossary import Glossary
from scratchnmt.spans.numbers import Form, Need, Numbers, Quantity
from scratchnmt.text import characters
from scratchnmt.text.conventions import CASED_WORD, Conventions
from scratchnmt.text.slots import Kind
from scratchnmt.text.tokenizer_base import one_line


class Span(NamedTuple):
    source: str  # as the line has it
    target: str  # as the translation must
    kind: Kind
    tag: str = ""  # of markup: its name, after a / if it closes
    role: markup.Role | None = None  # of a stand-in for a document's markup
    quantity: Quantity | None = None  # of a number
    hugs: bool = False  # whether it takes no space before it, although it closes nothing


Parts: TypeAlias = list[str | Span]
Found: TypeAlias = Iterable[tuple[int, int, str]]  # the start, end and translation of each span

# Without the invisible mark in it, an inert "<b" or "&lt;" would come alive.
_UNTIDY = regex.compile(
    rf"(?:{patterns.CODE.pattern}|{patterns.TAG.pattern}|{patterns.EMOJI.pattern}"
    rf"|[<&]/?[A-Za-z]{{0,20}}{characters.IGNORABLE.pattern}+)(*SKIP)(*FAIL)"
    rf"|{characters.IGNORABLE.pattern}|[{''.join(characters.PLAIN_QUOTES)}]",
    regex.VERSION1,
)
_MAYBE_UNTIDY = regex.compile(
    rf"{characters.IGNORABLE.pattern}|[{''.join(characters.PLAIN_QUOTES)}]"
)
_KINDS = {
    **dict.fromkeys((markup.Role.NAME, markup.Role.FIXED_NAME), Kind.NAME),
    **dict.fromkeys((markup.Role.NUMBER, markup.Role.FIXED_NUMBER), Kind.NUMBER),
}
_CODE = regex.compile(  # MP3, COVID-19, 5G, snake_case
    r"(?<![\p{Cased}\d_])(?:\p{Cased}+\d|\p{Lu}+-\d|\d+\p{Lu}(?!\p{Cased})|[A-Za-z]+_[A-Za-z\d])"
    r"(?:[.\-]?[\p{Cased}\d_])*"
)
_FOREIGN = "\ufdd0"  # a noncharacter, which stands for any foreign letter while words are sought
_FOREIGN_WORD = regex.compile(rf"{_FOREIGN}(?:['’.&\-]?[{_FOREIGN}\p{{M}}\p{{Lm}}\d])*(?:\+\+|#)?")
_UNUSUAL = regex.compile(r"[^\p{L}\p{M}\s.,;!?'’\"“”\-。，、！？]|\.\S")
_WITHIN = regex.compile(r"(?:^|[\w,]) ", regex.REVERSE)  # what precedes a word that is not first
_NAME = regex.compile(rf"{CASED_WORD.pattern}(?:['’\-](?=\p{{Lu}}){CASED_WORD.pattern})*")
_IN_DIGITS = regex.compile(r"(?<=\d)[.,]?\d|(?<=\d[.,])\d")
_SYMBOL = regex.compile(r"[\p{S}\p{Co}\p{No}]\p{M}*")


def tidy(line: str, conventions: Conventions) -> str:
    """The line without invisible marks and typographer's quotes that training did not have."""

    def mended(found: regex.Match[str]) -> str:
        plain = characters.PLAIN_QUOTES.get(found[0], "")
        return (
            found[0]
            if found[0] in conventions.symbols or plain not in conventions.symbols
            else plain
        )

    if _MAYBE_UNTIDY.search(line := one_line(line)):
        line = _UNTIDY.sub(mended, line)
    return unicodedata.normalize("NFC", line).strip()


def find_spans(
    line: str, conventions: Conventions, numbers: Numbers, glossary: Glossary | None = None
) -> Parts:
    """The line as spans and the text between them. Each search sees what the earlier ones left.

    Every number is a span here. `carried` gives back those that the model may try by itself.
    """

    def terms(text: str) -> Found:
        """Those that cut no address or placeholder. A term may be one, or hold one."""
        if not (glossary and (found := glossary.find(text))):
            return []
        kept = (m for p in (patterns.ADDRESS, patterns.PLACEHOLDER) for m in p.finditer(text))
        within = {place for m in kept for place in range(m.start() + 1, m.end())}
        return [term for term in found if within.isdisjoint(term[:2])]

    def foreign_words(text: str) -> Found:
        marks = dict.fromkeys(map(ord, conventions.foreign_letters(text)), _FOREIGN)
        for found in _FOREIGN_WORD.finditer(text.translate(marks)):
            start, end = found.span()
            yield start, end, text[start:end]

    def names(text: str) -> Found:
        for start, end, word in _matches(_NAME)(text):
            if not (word.islower() or all(map(conventions.usual_case, CASED_WORD.findall(word)))):
                # Where many words are new to the model, a new first word is seldom a name.
                first = word.istitle() and not _WITHIN.match(text, 0, start)
                if conventions.knows_most_words or not first:
                    yield start, end, word

    def ellipses(text: str) -> Found:
        written = "..." if conventions.target_spaced else "……"
        return ((start, end, written) for start, end, _ in _matches(patterns.ELLIPSIS)(text))

    def symbols(text: str) -> Found:
        return (
            found for found in _matches(_SYMBOL)(text) if found[2][0] not in conventions.symbols
        )

    parts = with_markup(line)
    if not (plain := is_plain(line, conventions) and not glossary):
        parts = _cut(parts, _matches(patterns.CODE), Kind.NAME)
        parts = _tagged(_cut(_cut(parts, _matches(patterns.TAG), Kind.MARK), _markdown, Kind.MARK))
        parts = _cut(parts, _matches(patterns.ACCELERATOR), Kind.MARK, hugs=True)
        parts = _cut(_cut(parts, terms), _matches(patterns.ADDRESS), Kind.NAME)
        parts = _cut(_cut(parts, _counts, Kind.NUMBER), _matches(patterns.PLACEHOLDER), Kind.NAME)
        parts = _cut(parts, _matches(patterns.EMOJI), Kind.MARK)
        parts = _cut(parts, ellipses, Kind.MARK, hugs=True)
    parts = _with_quantities(parts, numbers, dated=True)
    if not plain:
        parts = _cut(_cut(parts, _matches(_CODE), Kind.WORD), foreign_words)
    if cased := CASED_WORD.search(line):
        parts = _recased(parts, conventions)
    parts = _with_quantities(parts, numbers, dated=False)
    if cased and not conventions.capitalises_nouns:
        parts = _cut(parts, names, Kind.NAME)
    return parts if plain else _cut(parts, symbols, Kind.WORD)


def carried(parts: Parts, need: Need = Need.CARRIED) -> Parts:
    """The parts as the model is to read them. A number of less `need` becomes text again."""
    result: Parts = []
    for part in parts:
        quantity = part.quantity if isinstance(part, Span) else None
        if isinstance(part, Span) and (not quantity or quantity.need >= need):
            result.append(part)
            text = quantity.reads if quantity else ""
        else:
            text = part.source if isinstance(part, Span) else part
        if text and result and isinstance(result[-1], str):
            result[-1] += text
        elif text:
            result.append(text)
    return _merged(result)


def with_markup(line: str) -> Parts:
    """The line with only the stand-ins for a document's markup as spans."""

    def span(char: str) -> Span:
        role, name = markup.role_of(char), str(markup.number_of(char))
        tag = {markup.Role.OPEN: name, markup.Role.CLOSE: "/" + name}.get(role, "")
        return Span(
            char, char, _KINDS.get(role, Kind.MARK), tag, role, hugs=role is markup.Role.MARK
        )

    return [span(text) if n % 2 else text for n, text in enumerate(markup.split(line)) if text]


def is_plain(line: str, conventions: Conventions) -> bool:
    """Whether a line has only the source's own letters and common punctuation, as most have."""
    return not _UNUSUAL.search(line) and not conventions.foreign_letters(line)


def _matches(pattern: regex.Pattern[str]) -> Callable[[str], list[tuple[int, int, str]]]:
    return lambda text: [(*found.span(), found[0]) for found in pattern.finditer(text)]


def _markdown(text: str) -> Found:
    for found in patterns.MARKDOWN.finditer(text):
        for mark in "open", "close":
            yield found.start(mark), found.end(mark), found[mark]


def _tagged(parts: Parts) -> Parts:
    """Give each piece of markup its `tag`, by which it is paired with another."""
    counts = Counter[str]()

    def tag(text: str) -> str:
        if text in ("**", "~~"):
            counts[text] += 1
            return text if counts[text] % 2 else "/" + text
        if text[0] in "![]":
            return "/[" if text[0] == "]" else "["
        return regex.split(r"[\s.>]", text.removeprefix("<"))[0].lower()

    return [
        p._replace(tag=tag(p.target))
        if isinstance(p, Span) and p.kind is Kind.MARK and p.role is None
        else p
        for p in parts
    ]


def _counts(text: str) -> Found:
    return (f for f in _matches(patterns.PLACEHOLDER)(text) if patterns.COUNT.fullmatch(f[2]))


def _with_quantities(parts: Parts, numbers: Numbers, dated: bool) -> Parts:
    result: Parts = []
    for part in parts:
        if isinstance(part, Span):
            result.append(part)
            continue
        done = 0
        for each in numbers.find(part, dated):
            source = part[each.start : each.end]
            kind = Kind.NAME if each.form in (Form.DATE, Form.DECADE) else Kind.NUMBER
            target = numbers.write(each, source) if each.need else source
            result += [part[done : each.start], Span(source, target, kind, quantity=each)]
            done = each.end
        result.append(part[done:])
    return [part for part in result if part]


def _cut(
    parts: Parts, find: Callable[[str], Found], kind: Kind | None = None, hugs: bool = False
) -> Parts:
    """Cut what `find` finds out of each part that is still text. With no kind, its case decides."""
    result: Parts = []
    for part in parts:
        if isinstance(part, Span):
            result.append(part)
            continue
        done = 0
        for start, end, target in find(part):
            by_case = Kind.WORD if target.islower() or part[start:end].islower() else Kind.NAME
            result += [part[done:start], Span(part[start:end], target, kind or by_case, hugs=hugs)]
            done = end
        result.append(part[done:])
    return [part for part in result if part]


def _recased(parts: Parts, conventions: Conventions) -> Parts:
    """A line in capitals, in lower case or in a headline's case gets each word's usual case."""
    text = " ".join(part for part in parts if isinstance(part, str))
    words = CASED_WORD.findall(text)
    headline = len(words) > 2 and all(word[0].isupper() for word in words)
    if not (conventions.words and (text.isupper() or text.islower() or headline)):
        return parts

    def usual(word: regex.Match[str]) -> str:
        if known := conventions.usual_case(word[0]):
            return known
        if not text.isupper() or len(words) == 1:  # alone, it may well be an acronym
            return word[0]
        capital = conventions.knows_most_words or conventions.capitalises_nouns
        return word[0].capitalize() if capital else word[0].lower()

    parts = [part if isinstance(part, Span) else CASED_WORD.sub(usual, part) for part in parts]
    if isinstance(parts[0], str) and (
        conventions.usual_case(words[0]) or not conventions.knows_most_words
    ):
        parts[0] = conventions.as_sentence(parts[0])
    return parts


def _merged(parts: Parts) -> Parts:
    """Copied spans that touch become one, as in €5, and so do words with only a space between."""
    result: Parts = []
    for part in parts:
        gap = " " if result[-1:] == [" "] else ""
        last = result[-1 - len(gap)] if len(result) > len(gap) else ""
        if isinstance(part, Span) and isinstance(last, Span):
            kinds = {last.kind, part.kind}
            copied = all(s.source == s.target or s.kind is Kind.NUMBER for s in (last, part))
            copied &= last.role is None and part.role is None
            if copied and Kind.MARK not in kinds and not (gap and Kind.NUMBER in kinds):
                del result[-1 - len(gap) :]
                kind = Kind.NUMBER if Kind.NUMBER in kinds else part.kind
                part = Span(last.source + gap + part.source, last.target + gap + part.target, kind)
        result.append(part)
    return result


def lost(parts: Parts, translation: str, numbers: Numbers) -> list[Span]:
    """The spans that the translation lacks, or holds too few times. A number may have any form."""
    spans = [part for part in parts if isinstance(part, Span)]
    spans = [span for span in spans if not span.quantity or span.quantity.need]
    if not spans:
        return []
    stated = cache(lambda: numbers.stated(translation))
    texts = translation, without_positions(translation)

    def arrived(span: Span, times: int) -> bool:
        if not span.quantity:
            return any(text.count(span.target) >= times for text in texts)
        as_written = _count(span.target, translation) >= times
        return as_written or all(fact in stated() for fact in span.quantity.facts())

    wanted, distinct = Counter(s.target for s in spans), {s.target: s for s in spans}
    return [span for text, span in distinct.items() if not arrived(span, wanted[text])]


def _count(number: str, text: str) -> int:
    """How often the number stands in the text, other than as part of a longer one."""
    starts = (found.start() for found in re.finditer(re.escape(number), text))
    return sum(
        not (_IN_DIGITS.match(text, n) or _IN_DIGITS.match(text, n + len(number))) for n in starts
    )

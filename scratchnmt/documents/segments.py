"""What every format has in common: segments of text go out, and their translations come back.

A parser only finds places in the file's text. Whatever lies between them is never rewritten.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
import regex

from scratchnmt.errors import UserError
from scratchnmt.spans.markup import MOST, Role, fits, split, stand_in
from scratchnmt.text.characters import UNSPACED
from scratchnmt.text.review import Review

MISFIT = "The translation broke the markup, so the source was left as it was."

_WIDE = rf"[{UNSPACED}\u3000-\u303f\uff00-\uff65]"
_WRAPPED = regex.compile(rf"(?<={_WIDE})[ \t\r]*+\n[ \t\r\n]*+(?={_WIDE})")
_SPACES = regex.compile(r"[ \t\r\n\f]+")
_WORDY = regex.compile(r"[\p{L}\p{N}]")
_ENDING = regex.compile(r"\p{Sentence_Terminal}[^\p{L}\p{N}]*$", regex.REVERSE)
_FULL_STOP = regex.compile(r"(?<!\.\w?)[.。](?=[\p{Co}\p{Pe}\p{So}\s]*$)", regex.REVERSE)


@dataclass(eq=False)
class Markup:
    text: str  # as the file is to have it
    role: Role
    name: str = ""  # which a closing one shares with its partner


Parts: TypeAlias = list[str | Markup]


class Segment:
    """A run of text to translate, whose markup is well nested. `start` is its place in the file.

    In `text`, a stand-in takes the place of each piece of markup.
    """

    def __init__(self, parts: Iterable[str | Markup], start: int, adds_stop: bool = False) -> None:
        self.start, self.adds_stop, self.kept = start, adds_stop, dict[str, Parts]()
        self.parts = [each for part in parts for each in _without_stand_ins(part)]
        whole = "".join(self._shown())
        self.lead, self.trail = whole[: -len(whole.lstrip())], whole[len(whole.rstrip()) :]
        self.text = _SPACES.sub(" ", _WRAPPED.sub("", whole.strip()))

    @property
    def has_words(self) -> bool:
        return bool(_WORDY.search(self.text))

    def restored(self, translation: str) -> Parts:
        """Unless it `adds_stop`, a title or a label gets no full stop that it did not have."""
        if translation == self.text:
            return self.parts
        if not (self.adds_stop or _ENDING.search(self.text)):
            translation = _FULL_STOP.sub("", translation, 1)
        return self.expanded(self.lead + translation + self.trail)

    def expanded(self, text: str) -> Parts:
        return [part for each in split(text) if each for part in self.kept.get(each, [each])]

    def _shown(self) -> list[str]:
        """A pair with no words in it, such as a link round some code, is one stand-in."""
        shown, opened, words = list[str](), list[tuple[int, int, int]](), 0
        for n, part in enumerate(self.parts):
            if isinstance(part, str):
                shown.append(part)
                words += bool(_WORDY.search(part))
                continue
            if n >= MOST:
                raise UserError(f"A paragraph has over {MOST:,} pieces of markup. Split it up.")
            kept, role, number = list[str | Markup]([part]), part.role, n
            if role is Role.OPEN:
                opened.append((n, len(shown), words))
            elif role is Role.CLOSE:
                number, length, words_before = opened.pop()
                if words == words_before:
                    del shown[length:]
                    kept = self.parts[number : n + 1]
                    named = any(isinstance(p, Markup) and p.role >= Role.NAME for p in kept)
                    role = Role.NAME if named else Role.MARK
            shown.append(stand_in(role, number))
            self.kept[shown[-1]] = kept
        return shown


def _without_stand_ins(part: str | Markup) -> Parts:
    """A file may use the same private characters. They are then markup themselves."""
    if isinstance(part, Markup):
        return [part]
    return [
        Markup(text, Role.MARK) if n % 2 else text for n, text in enumerate(split(part)) if text
    ]


def written(parts: Parts, escape: Callable[[str], str] = str) -> str:
    return "".join(escape(part) if isinstance(part, str) else part.text for part in parts)


class Result(NamedTuple):
    parts: Parts
    changed: bool
    reasons: Sequence[str]


Results: TypeAlias = Mapping[Segment, Result]


class Place(NamedTuple):
    """A range of the file's text, and what is to stand there. None leaves it as it is."""

    start: int
    end: int
    segments: Sequence[Segment]
    write: Callable[[Results], str | None]


def replacing(start: int, end: int, text: str) -> Place:
    return Place(start, end, (), lambda _: text)


class Token(NamedTuple):
    start: int
    end: int
    part: str | Markup


def in_place(tokens: Sequence[Token], write: Callable[[Parts], str]) -> Iterator[Place]:
    """The places of a run of inline tokens, whose translations replace them."""

    def place(run: Sequence[Token]) -> Place:
        segment = Segment([token.part for token in run], run[0].start)

        def replaced(results: Results) -> str | None:
            return write(results[segment].parts) if results[segment].changed else None

        return Place(run[0].start, run[-1].end, [segment], replaced)

    cuts = [-1, *unpaired([token.part for token in tokens]), len(tokens)]
    return (place(tokens[a + 1 : b]) for a, b in pairwise(cuts) if b > a + 1)


def unpaired(parts: Parts) -> list[int]:
    """Where markup has no partner, or crosses or encloses any that has none."""
    alone, stack = list[int](), list[tuple[int, str]]()
    for n, part in enumerate(parts):
        if isinstance(part, Markup) and part.role is Role.OPEN:
            stack.append((n, part.name))
        elif isinstance(part, Markup) and part.role is Role.CLOSE:
            if stack and stack[-1][1] == part.name:
                stack.pop()
            else:
                alone += [*(place for place, _ in stack), n]
                stack.clear()
    return [*alone, *(place for place, _ in stack)]


class Translated(NamedTuple):
    text: str
    reviews: list[Review]  # with the markup itself in place of its stand-ins


class Document:
    """`texts` are to be translated, and `numbers` are their lines. `write` takes them back."""

    def __init__(self, text: str, places: Iterable[Place]) -> None:
        self.text, self.places = text, sorted(places, key=lambda place: place[:2])
        self.all = [segment for place in self.places for segment in place.segments]
        self.segments = [segment for segment in self.all if segment.has_words]
        self.texts = [segment.text for segment in self.segments]
        breaks = [found.start() for found in regex.finditer("\n", text)]
        self.numbers = [
            1 + bisect_left(breaks, each.start) + each.lead.count("\n") for each in self.segments
        ]

    def write(self, reviews: Sequence[Review]) -> Translated:
        """The file with a review for each of `texts`. No translation can change its structure."""
        results = {segment: Result(segment.parts, False, ()) for segment in self.all}
        shown = []
        for segment, review in zip(self.segments, reviews, strict=True):
            text = " ".join(review.translation.splitlines()).strip()
            if not (text and fits(segment.text, text)):
                text, review = segment.text, review._replace(confidence=0.0, reasons=[MISFIT])
            parts = segment.restored(text)
            results[segment] = Result(parts, text != segment.text, review.reasons)
            source = written(segment.expanded(segment.text))
            shown.append(review._replace(source=source, translation=written(parts).strip()))
        pieces, done = [], 0
        for start, end, _, write in self.places:
            if (new := write(results)) is not None:
                pieces += [self.text[done:start], new]
                done = end
        return Translated("".join([*pieces, self.text[done:]]), shown)

    def translate(self, review: Callable[[list[str], list[int]], Sequence[Review]]) -> Translated:
        return self.write(review(self.texts, self.numbers))


def character_offsets(data: bytes) -> Callable[[int], int]:
    """For a parser that counts the bytes of UTF-8."""
    begins = np.frombuffer(b"\x80" + data, np.uint8) & 0xC0 != 0x80
    return np.cumsum(begins, dtype=np.int32).item


def line_end(text: str) -> str:
    return "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"

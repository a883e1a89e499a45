"""From a sentence with kept spans to the ids that a model reads, and from its answer to text.

Derivation: derivations/23-kept-spans.md.
"""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, TypeGuard

import regex

from scratchnmt.spans import patterns
from scratchnmt.spans.finding import Parts, Span
from scratchnmt.spans.markup import STAND_INS
from scratchnmt.spans.numbers import without_repeat
from scratchnmt.spans.projection import Mark
from scratchnmt.text import characters
from scratchnmt.text.conventions import Conventions
from scratchnmt.text.slots import SLOTS, Kind, SlotTokenizer
from scratchnmt.text.tokenizer_base import SPACE, Tokenizer

_BULLET = regex.compile(r"\s*+(?:[\-–—•]++\s*+|(?:[*·>#]++|\[[ xX]\])\s++)*+")
_ITEM = regex.compile(rf"[.)](?:\s+|(?=[{characters.UNSPACED}]))|、(?=.)")  # after an item's number
_BRACKETED = regex.compile(r"(\p{Ps})([^\p{Ps}\p{Pe}]+)(\p{Pe})")
_NO_SPACE_AFTER = regex.compile(r"[\p{Ps}\p{Pi}\p{Sc}¿¡/#@]|\S[\-–]|\d[:.]", regex.REVERSE)
_ARTICLE = regex.compile(r"\b(?:[Tt]he|an?|early|late)", regex.REVERSE)
_WORDS_MEET = regex.compile(rf"[\p{{Cased}}\d{STAND_INS}]{{2}}")
_NARROW = str.maketrans(
    {"。": ". ", "、": ", ", "（": "(", "）": ")", "【": "[", "】": "]"}
    | {wide: unicodedata.normalize("NFKC", wide) + " " for wide in "，！？：；"}
)


@dataclass
class Masked:
    """One sentence as the model will see it. Without ids, it is `head` alone and is copied."""

    ids: list[int] = field(default_factory=list)
    spans: dict[int, Span] = field(default_factory=dict)  # by slot, in the source's order
    head: str = ""  # what stands before the sentence and after it, such as a bullet and an emoji
    tail: str = ""
    continues: bool = False  # whether it is a piece of a sentence that began before it
    unfinished: bool = False  # or that goes on after it
    # An imported model has no slots. These three are for `stand_ins.StandIns`.
    codes: dict[str, Span] = field(default_factory=dict)
    marks: list[Mark] = field(default_factory=list)
    attention: dict[tuple[int, ...], Any] = field(default_factory=dict)  # of each translation

    def begins_with_a_span(self, ids: Sequence[int]) -> bool:
        return bool(ids) and ids[0] in self.spans

    def restore(self, ids: Sequence[int], target: Tokenizer, spaced: bool) -> str:
        """The text of a translation, with each slot's span in its place, less head and tail."""
        text, bare, last = "", "", None  # `bare` is the text without its tags
        opening = ""  # tags that wait for the space before their word
        for part in self._parts(ids, target):
            if isinstance(part, str) and isinstance(last, Span) and last.quantity:
                part = without_repeat(last.quantity, part)
            if isinstance(part, str) and text.endswith(("...", "…")):
                part = part.lstrip(".。")
            if not part:
                continue
            if isinstance(part, Span) and part.quantity and _ARTICLE.match(text):
                part = part._replace(target=part.target.removeprefix("the "))
            if not _is_tag(part):
                gap, new = _gap(bare, last, part, spaced), written([part]).lstrip(" ")
                text, bare, opening, last = text + gap + opening + new, bare + gap + new, "", part
            elif (part.tag.startswith("/") or part.hugs) and not opening:
                text += part.target
            else:
                opening += part.target
        return text + opening

    def pieces(
        self, ids: Sequence[int], tokenizer: Tokenizer, of_source: bool = False
    ) -> list[str]:
        """The pieces of the ids, with the text of each slot's span in place of its name."""
        texts = {i: span.source if of_source else span.target for i, span in self.spans.items()}
        return [texts.get(i, piece) for i, piece in zip(ids, tokenizer.pieces(ids))]

    def _parts(self, ids: Sequence[int], target: Tokenizer) -> Iterator[str | Span]:
        spans = dict(self.spans)
        marks = [i for i in ids if i in spans and spans[i].kind is Kind.MARK]
        if not _nested([spans[i].tag for i in marks]):  # then the source's order is safer
            spans |= zip(marks, (self.spans[i] for i in self.spans if i in marks))
        for is_slot, group in groupby(ids, SLOTS.__contains__):
            run = list(group)
            if is_slot:
                yield from (spans[i] for i in run if i in spans)
            elif text := target.decode(run):
                yield " " * target.pieces(run[:1])[0].startswith(SPACE) + text


def _gap(text: str, last: str | Span | None, part: str | Span, spaced: bool) -> str:
    """The space, if any, between the text so far, which ended with `last`, and the next part."""
    new, spans = written([part]), [each for each in (last, part) if isinstance(each, Span)]
    if not text or new[0] == " ":
        return " " * bool(text)
    if spaced and isinstance(part, Span):
        quoted = text[-1] == '"' and text.count('"') % 2
        return "" if quoted or _NO_SPACE_AFTER.match(text) else " "
    if not spans or (spans == [last] and spans[0].kind is Kind.NUMBER and new[0].isalpha()):
        return ""  # as in 5th
    if any(patterns.ADDRESS.search(span.target) for span in spans):  # a link must have its ends
        return " " * ((new[0] if spans[0] is last else text[-1]).isalnum() or len(spans) > 1)
    edge = text[-1] + new[0]
    return " " * bool(_WORDS_MEET.match(edge) or (len(spans) > 1 and edge.isascii()))


def _nested(tags: list[str]) -> bool:
    """Whether each closing tag closes the last one that was opened."""
    stack = []
    for tag in tags:
        if "/" + tag in tags:
            stack.append("/" + tag)
        elif tag.startswith("/") and (not stack or stack.pop() != tag):
            return False
    return True


def written(parts: Parts, conventions: Conventions | None = None) -> str:
    """The parts copied, with each span, and any wide punctuation, as the target must have it."""
    narrow = conventions and conventions.target_spaced and not conventions.source_spaced
    table = _NARROW if narrow else {}
    return "".join(p.target if isinstance(p, Span) else p.translate(table) for p in parts)


def has_letters(parts: Parts) -> bool:
    return any(isinstance(part, str) and characters.LETTER.search(part) for part in parts)


def mask(parts: Parts, source: SlotTokenizer) -> list[Masked]:
    """A sentence as one Masked, or as several if it has more spans than there are slots."""
    if not has_letters(parts):
        return [Masked(head=written(parts, source.conventions).rstrip())]
    last = next(part for part in reversed(parts) if part != " ")
    trails_off = isinstance(last, Span) and last.hugs and last.role is None  # as … and (_O) do
    head, parts, tail = peel(parts, source.conventions)
    found, pending = [Masked(head=head)], list[str | Span]()
    for part in parts:
        if isinstance(part, Span):
            if not (free := _free_slots(found[-1], part.kind)):
                _encode(found[-1], pending, source)
                found[-1].unfinished = True
                found, pending = [*found, Masked(continues=True)], []
                free = list(part.kind.value)
            found[-1].spans[free[0]] = part
        pending.append(part)
    _encode(found[-1], pending, source)
    found[-1].tail, found[-1].unfinished = tail, trails_off
    return found


def _free_slots(masked: Masked, kind: Kind) -> list[int]:
    """Those of the span's own kind first. Any but a mark's will do for any span but a mark."""
    spare = [] if kind is Kind.MARK else range(SLOTS.start, Kind.MARK.value.start)
    return [slot for slot in (*kind.value, *spare) if slot not in masked.spans]


def _encode(masked: Masked, parts: Parts, source: SlotTokenizer) -> None:
    """Fill in the ids. A slot takes the space before it, as a word does, but a mark does not."""
    if not has_letters(parts):
        masked.head += written(parts, source.conventions).rstrip()
        return
    slots, begun, space = iter(masked.spans), False, ""
    for part in parts:
        if isinstance(part, Span):
            masked.ids.append(next(slots))
            if part.kind is not Kind.MARK:
                begun, space = True, ""
        else:
            text = space + part if source.conventions.source_spaced else part.strip()
            text = unicodedata.normalize("NFD", text) if source.conventions.decomposed else text
            masked.ids += source.encode_rest(text) if begun else source.encode(text)
            begun, space = begun or bool(text.strip()), " " * part.endswith(" ")


def peel(parts: Parts, conventions: Conventions) -> tuple[str, Parts, str]:
    """Take off the bullets, emoji, tags and brackets around a sentence that has letters."""
    inner = [n for n, part in enumerate(parts) if not _is_decoration(part)]
    start, end = inner[0], inner[-1] + 1
    # A tag whose partner is within the sentence belongs to it.
    depths = Counter[str]()
    for span in filter(_is_tag, parts[start:end]):
        depths[span.tag.lstrip("/")] += -1 if span.tag.startswith("/") else 1
    for n in [*reversed(range(start)), *range(end, len(parts))]:
        step = 1 if n < start else -1
        if _is_tag(part := parts[n]) and step * depths[part.tag.lstrip("/")] < 0:
            depths[part.tag.lstrip("/")] += step
            start, end = min(start, n), max(end, n + 1)
    head, core, tail = written(parts[:start]), parts[start:end], written(parts[end:])

    first, second = [*core, ""][:2]
    numbered = isinstance(first, Span) and first.kind is Kind.NUMBER and len(first.target) < 3
    if numbered and isinstance(second, str) and (item := _ITEM.match(second)):
        head, core[:2] = head + written([first, item[0]]), [second[item.end() :]]
    elif isinstance(first, str) and (bullet := _BULLET.match(first)):
        head, core[0] = head + bullet[0], first[bullet.end() :]
    if isinstance(last := core[-1], str):
        core[-1], tail = last.rstrip(), last[len(last.rstrip()) :] + tail
        if len(core) == 1 and (bracketed := _BRACKETED.fullmatch(last.strip())):
            left, right = (written([bracketed[n]], conventions) for n in (1, 3))
            head, core, tail = head + left, [bracketed[2]], right + tail
    return head, [part for part in core if part], tail


def _is_decoration(part: str | Span) -> bool:
    return part.kind is Kind.MARK if isinstance(part, Span) else bool(_BULLET.fullmatch(part))


def _is_tag(part: str | Span) -> TypeGuard[Span]:
    return isinstance(part, Span) and (bool(part.tag) or part.hugs)

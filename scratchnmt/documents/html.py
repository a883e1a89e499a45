"""Translate the text between line breaks or tags, and leave those as they are."""

from __future__ import annotations

import html
from collections.abc import Callable, Sequence
from itertools import pairwise

import regex

from scratchnmt.spans.patterns import TAG

Translate = Callable[[list[str], list[int]], list[str]]
"""From texts, and the numbers of their lines, to their translations."""

LINE_BREAKS = regex.compile(r"(^\s+|(?<!\s)(?:[^\S\n]*+\n\s*|\s++$))")

_VERBATIM = (
    r"""<(?=(?:script|style|pre|code|textarea)[\s>]|[^<>]*\stranslate=["']?no)"""
    r"(?P<name>[\w\-]++)[^<>]*+(?<!/)>.*?(?:</(?P=name)\s*>|$)"
)
_INLINE = "a|abbr|b|cite|em|font|i|kbd|mark|q|s|small|span|strong|sub|sup|u"
_ENTITY = regex.compile(r"&(?!lt;|gt;|amp;)#?\w{1,32};")


def translate_between(
    texts: Sequence[str], kept: regex.Pattern[str], translate: Translate, numbers: Sequence[int]
) -> list[str]:
    """The texts with all translated but what `kept` matches."""
    parts = [_split(text, kept) for text in texts]
    places = [(n, i) for n, found in enumerate(parts) for i in range(0, len(found), 2) if found[i]]
    translations = translate([parts[n][i] for n, i in places], [numbers[n] for n, _ in places])
    for (n, i), translation in zip(places, translations):
        parts[n][i] = translation
    return ["".join(found) for found in parts]


def _split(text: str, kept: regex.Pattern[str]) -> list[str]:
    """Text and matches in turn, beginning and ending with text, which may be empty."""
    cuts = [0, *(place for found in kept.finditer(text) for place in found.span()), len(text)]
    return [text[start:end] for start, end in pairwise(cuts)]


def translate_html(texts: Sequence[str], translate: Translate, keeps_tags: bool) -> list[str]:
    """A model that `keeps_tags` is given sentences whole, with the links and emphasis in them."""
    tag = rf"(?!</?(?:{_INLINE})[\s>])(?:{TAG.pattern})" if keeps_tags else TAG.pattern
    markup = rf"(?:<!--.*?(?:-->|$)|<[!?][^<>]*>|{_VERBATIM}|{tag})"
    kept = regex.compile(rf"(?is)((?<!\s)(?:(?:\s*+{markup})+\s*|\s++$)|^\s+)")

    def as_text(parts: list[str], numbers: list[int]) -> list[str]:
        parts = [_outside_tags(part, lambda text: _ENTITY.sub(_character, text)) for part in parts]
        found = translate([" ".join(part.split()) for part in parts], numbers)
        return [_outside_tags(part, lambda text: text.replace("<", "&lt;")) for part in found]

    return translate_between(texts, kept, as_text, range(1, len(texts) + 1))


def _outside_tags(text: str, change: Callable[[str], str]) -> str:
    parts = _split(text, TAG)
    return "".join(part if n % 2 else change(part) for n, part in enumerate(parts))


def _character(entity: regex.Match[str]) -> str:
    return html.escape(html.unescape(entity[0]), quote=False)

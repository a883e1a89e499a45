"""SubRip and WebVTT files, in which only the text of the cues is to change."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO, NamedTuple

import regex

from scratchnmt.documents.html import LINE_BREAKS, Translate, translate_between
from scratchnmt.errors import UserError
from scratchnmt.spans.patterns import TAG
from scratchnmt.text.characters import UNSPACED
from scratchnmt.text.lines import decode

MOST_CHARS = 10_000_000
LINE_WIDTH = 42  # characters, as is usual for subtitles

_TIMES = regex.compile(r"\s*\d[\d:.,]*\s*-+>\s*\d")
_NEW_SPEAKER = regex.compile(rf"\s*(?:(?!<v)(?:{TAG.pattern})\s*)*(?:[\-–—♪]|>>|<v[ .])")
_FINISHED = regex.compile(
    r"(?<!\b\p{Lu}\p{Ll}{0,2})\.|[\p{Sentence_Terminal}--.]|[♪)\]]", regex.VERSION1
)
_NO_SPACE = regex.compile(rf"[{UNSPACED}\u3000-\u303f\uff00-\uff65]")
_MARKUP = regex.compile(rf"(^\P{{L}}+$|^[\s\-–—♪]+|(?<!\s)(?:\s*+(?:{TAG.pattern}|♪)[\-–—]?)+\s*)")


class Speech(NamedTuple):
    """One speaker's text, which may take several lines of a cue."""

    start: int  # its lines in the file, counted from 0
    end: int
    text: str


def read_subtitles(stream: BinaryIO, name: str, encoding: str | None) -> list[str]:
    """The file's lines, each with its CR if it has one."""
    text = ""
    for block in decode(stream, name, encoding):
        if len(text := text + block) > MOST_CHARS:
            raise UserError(f"{name} has over {MOST_CHARS:,} characters. Split the subtitles up.")
    lines = text.split("\n")
    if not any(map(_TIMES.match, lines)) and text.strip() not in ("", "WEBVTT"):
        raise UserError(
            f"{name} has no line such as 00:00:01,000 --> 00:00:03,500, so it is not subtitles. "
            "Check its --encoding and line ends, or rename it to translate it line by line."
        )
    return lines


def translate_subtitles(lines: list[str], translate: Translate, keeps_tags: bool) -> str:
    """The file with its speech translated.

    Unless the model `keeps_tags`, it is given the text between one tag and the next.
    """
    speeches, lines = list(_speeches(lines)), list(lines)
    texts, numbers = [each.text for each in speeches], [each.start + 1 for each in speeches]
    found = translate_between(texts, LINE_BREAKS if keeps_tags else _MARKUP, translate, numbers)
    for (start, end, _), translation in zip(reversed(speeches), reversed(found)):
        text = translation.replace("-->", "->")  # which would make the line a cue's times
        if text.strip():  # a blank line would end the cue
            *upper, last = _wrapped(text) if end - start > 1 else [text]
            first_end, last_end = ("\r" * lines[n].endswith("\r") for n in (start, end - 1))
            lines[start:end] = [*(line + first_end for line in upper), last + last_end]
    return "\n".join(lines)


def _speeches(lines: list[str]) -> Iterator[Speech]:
    """In WebVTT a blank line ends a cue. In SubRip, whatever follows one is speech too."""
    times = [n for n, line in enumerate(lines) if _TIMES.match(line)]
    for here, end in pairwise([*times, len(lines)]):
        if lines[0].startswith("WEBVTT"):
            end = next((n for n in range(here + 1, end) if not lines[n].strip()), end)
        if end < len(lines) and lines[end - 1].strip("\ufeff \r\t").isdecimal():
            end -= 1  # the next cue's number
        starts = [n for n in range(here + 1, end) if n == here + 1 or _apart(*lines[n - 1 : n + 1])]
        for start, stop in pairwise([*starts, end]):
            if lines[start].strip():
                yield Speech(start, stop, _joined(lines[start:stop]))


def _apart(upper: str, lower: str) -> bool:
    """Whether two lines are translated apart. A short word with a full stop may be Mr. or Dr."""
    last = TAG.sub("", upper).rstrip("\"'”’» \r")
    finished = _FINISHED.match(last, len(last) - 1) if last else not upper.strip()
    return bool(finished or not lower.strip() or _NEW_SPEAKER.match(lower))


def _joined(lines: list[str]) -> str:
    lines = [line.strip() for line in lines]
    edges = (upper[-1:] + lower[:1] for upper, lower in pairwise(TAG.sub("", s) for s in lines))
    gaps = ["", *("" if _NO_SPACE.search(edge) else " " for edge in edges)]
    return "".join(gap + line for gap, line in zip(gaps, lines))


def _wrapped(text: str) -> list[str]:
    """A text that is too wide, as two lines of similar length."""
    shown = TAG.sub(lambda tag: "\0" * len(tag[0]), text)
    spaces = [n for n, char in enumerate(shown) if char == " "]
    if len(shown.replace("\0", "")) <= LINE_WIDTH or not spaces:
        return [text]
    cut = min(spaces, key=lambda n: abs(2 * n - len(text)))
    return [text[:cut], text[cut + 1 :]]

"""SubRip and WebVTT files, in which only the text of the cues is to change."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO, NamedTuple

import regex

from scratchnmt.errors import UserError
from scratchnmt.text.lines import decode
from scratchnmt.text.markup import LINE_BREAKS, Translate, translate_between
from scratchnmt.text.patterns import TAG, UNSPACED

MOST_CHARS = 10_000_000
LINE_WIDTH = 42  # characters, as is usual for subtitles

_TIMES = regex.compile(r"\s*\d[\d:.,]*\s*-->\s*\d")
_NEW_SPEAKER = regex.compile(rf"\s*(?:(?!<v)(?:{TAG.pattern})\s*)*(?:[\-–—♪]|>>|<v[ .])")
_FINISHED = regex.compile(r"[\p{Sentence_Terminal}♪)\]]\W*$")
_NO_SPACE = regex.compile(rf"[{UNSPACED}\u3000-\u303f\uff00-\uff65]")
_MARKUP = regex.compile(rf"(^\P{{L}}+$|^[\s\-–—♪]+|(?:\s*(?:{TAG.pattern}|♪)[\-–—]?)+\s*)")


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
    times = [n for n, line in enumerate(lines) if _TIMES.match(line)]
    for here, following in pairwise([*times, len(lines)]):
        end = next((n for n in range(here + 1, following) if not lines[n].strip()), following)
        if end == following < len(lines) and lines[end - 1].strip().isdecimal():
            end -= 1  # the next cue's number, with no blank line before it
        starts = [
            n
            for n in range(here + 1, end)
            if n == here + 1
            or _NEW_SPEAKER.match(lines[n])
            or _FINISHED.search(TAG.sub("", lines[n - 1]))
        ]
        for start, stop in pairwise([*starts, end]):
            yield Speech(start, stop, _joined(lines[start:stop]))


def _joined(lines: list[str]) -> str:
    text = ""
    for line in map(str.strip, lines):
        edge = TAG.sub("", text)[-1:] + TAG.sub("", line)[:1]
        text += line if not text or _NO_SPACE.search(edge) else " " + line
    return text


def _wrapped(text: str) -> list[str]:
    """A text that is too wide, as two lines of similar length."""
    shown = TAG.sub(lambda tag: "\0" * len(tag[0]), text)
    spaces = [n for n, char in enumerate(shown) if char == " "]
    if len(shown.replace("\0", "")) <= LINE_WIDTH or not spaces:
        return [text]
    cut = min(spaces, key=lambda n: abs(2 * n - len(text)))
    return [text[:cut], text[cut + 1 :]]

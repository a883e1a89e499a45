"""SubRip, WebVTT and ASS files, in which only the speech is to change."""

from __future__ import annotations

import html
import logging
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import regex

from scratchnmt.documents.cues import Cue, Syntax
from scratchnmt.documents.segments import Place
from scratchnmt.errors import UserError

log = logging.getLogger("scratchnmt")

_TIME = r"(?:\d+:)?\d\d:\d\d[.,]\d{1,3}"
_TIMES = regex.compile(rf"\s*{_TIME}[ \t]*-->[ \t]*{_TIME}(?!\S)")
_LOOSE_TIMES = regex.compile(
    r"\s*\d[\d:：.,，]*\s*[\-–—]+\s*>\s*\d|\s*(?:\d+\D){3}\d+\W+\d+:\d+:\d"
)
_OVERRIDE = r"\{\\[^{}\n]*\}"
_TAG = r"</?[A-Za-z][^<>\n]*>"


def _in_subrip(text: str) -> str:
    """The format has no escapes. A joiner keeps a bracket from opening a tag."""
    return regex.sub(r"<(?=[/A-Za-z])|\{(?=\\)", "\\g<0>\u2060", text).replace("-->", "->")


def _in_ass(text: str) -> str:
    return regex.sub(r"\\(?=[Nnh])", "\\\\\u2060", text).replace("{", "(").replace("}", ")")


def _in_webvtt(text: str) -> str:
    return html.escape(text, quote=False)


SUBRIP = Syntax(f"{_TAG}|{_OVERRIDE}", r"\r?\n|\\N", str, _in_subrip)
WEBVTT = Syntax(rf"{_TAG}|<{_TIME}>", r"\r?\n", html.unescape, _in_webvtt)
ASS = Syntax(
    r"\{[^{}]*\\p[1-9][^{}]*\}[^{]*|\{[^{}]*\}",  # the first is a drawing
    r"\\[Nn]",
    lambda text: text.replace("\\h", "\xa0"),
    _in_ass,
)


class Line(NamedTuple):
    start: int
    text: str  # without its end

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def _lines(text: str) -> list[Line]:
    return [Line(m.start(), m[0].removesuffix("\r")) for m in regex.finditer(r"(?m)^.*", text)]


def timed_places(text: str, language: str) -> Iterator[Place]:
    """In WebVTT an empty line ends a cue. In SubRip, whatever follows one is speech too."""
    lines, web = _lines(text), text.lstrip().startswith("WEBVTT")
    times = [n for n, line in enumerate(lines) if _LOOSE_TIMES.match(line.text)]
    if not times and text.strip() not in ("", "WEBVTT"):
        raise UserError(
            "it has no line such as 00:00:01,000 --> 00:00:03,500, so it is not subtitles. "
            "Check its --encoding and line ends, or rename it to translate it line by line."
        )
    for here, end in pairwise([*times, len(lines)]):
        if not _TIMES.match(lines[here].text):
            log.warning("Line %d: these times are malformed, so a player may skip them.", here + 1)
        if web:
            end = next((n for n in range(here + 1, end) if not lines[n].text), end)
        if here + 1 < end < len(lines) and lines[end - 1].text.strip("\ufeff \t").isdecimal():
            end -= 1  # the next cue's number
        blanks = [n for n in range(here + 1, end) if not lines[n].text.strip()]
        for before, after in pairwise([here, *blanks, end]):
            if after > before + 1:
                place = lines[before + 1].start, lines[after - 1].end
                yield Cue(text, *place, WEBVTT if web else SUBRIP).place


def ass_places(text: str, language: str) -> Iterator[Place]:
    """The last field of a Dialogue line is its text, which may hold commas."""
    section, fields, found = "", 10, False
    for number, line in enumerate(_lines(text), 1):
        kind, _, rest = line.text.strip().lower().partition(":")
        if kind.startswith("["):
            section, found = kind, found or kind == "[events]"
        elif section == "[events]" and kind == "format":
            fields = rest.count(",") + 1
        elif section == "[events]" and kind == "dialogue":
            *head, speech = line.text.split(",", fields - 1)
            if len(head) == fields - 1:
                yield Cue(text, line.end - len(speech), line.end, ASS).place
            else:
                log.warning("Line %d has fewer than %d fields, and is left.", number, fields)
    if not found and text.strip():
        raise UserError("it has no [Events], so it is not subtitles. Check its --encoding.")

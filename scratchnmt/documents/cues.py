"""The text of one subtitle: who speaks, what is an aside, and where its lines break."""

from __future__ import annotations

from collections.abc import Callable
from difflib import SequenceMatcher
from typing import NamedTuple

import regex

from scratchnmt.documents.segments import Markup, Parts, Place, Results, Segment, unpaired, written
from scratchnmt.errors import UserError
from scratchnmt.spans.markup import Role
from scratchnmt.text.characters import UNSPACED
from scratchnmt.text.conventions import script

MOST_CHARS = 5000  # in one cue, with its markup
LINE_WIDTH = 42  # characters, as is usual for subtitles
ALIKE = 0.6  # a translation that resembles another line of its cue this much says the same

_NEW_SPEAKER = regex.compile(r"\s*(?:[\-–—♪♫]|>>)")
_FINISHED = regex.compile(  # a short word with a full stop may be Mr. or Dr.
    r"(?:(?<!\b\p{Lu}\p{Ll}{0,2})\.|[\p{Sentence_Terminal}--.]|[♪♫\p{Pe}])[\"'”’»\s]*",
    regex.VERSION1 | regex.REVERSE,
)
_WORD_TIME = regex.compile(r"<\d[\d:.]+>")
_KARAOKE = regex.compile(r"\\[kK][fo]?\d+")
_ASIDE = regex.compile(r"([(\[（【][^\p{Ps}\p{Pe}]+[)\]）】])")
_NOTES = regex.compile(r"(\s*[♪♫]+\s*|^\s*(?:[\-–—]|>>)\s*)")
_UNSPACED = regex.compile(rf"[{UNSPACED}]")
_GAP = regex.compile(rf" |(?<=[{UNSPACED}，。！？、])(?=[{UNSPACED}])")


class Syntax(NamedTuple):
    markup: str  # patterns
    line_break: str
    unescape: Callable[[str], str]
    escape: Callable[[str], str]


class Speech(NamedTuple):
    """One speaker's text, which may take several lines of a cue."""

    before: str  # the line break above it
    source: str
    within: str  # a line break that it has, if any
    pieces: list[Segment | Markup]


class Cue:
    def __init__(self, text: str, start: int, end: int, syntax: Syntax) -> None:
        if end - start > MOST_CHARS:
            line = text.count("\n", 0, start) + 1
            raise UserError(f"line {line}: a cue has over {MOST_CHARS:,} characters. Shorten it.")
        self.syntax, self.speeches = syntax, list[Speech]()
        cut = regex.split(f"({syntax.line_break})", text[start:end])
        groups = [["", cut[0]]]  # line breaks and lines in turn
        for gap, line in zip(cut[1::2], cut[2::2]):
            if self.apart(groups[-1][-1], line):
                groups.append([])
            groups[-1] += gap, line
        place = start
        for before, *lines in groups:
            source, place = "".join(lines), place + len(before)
            pieces = self.pieces("\n".join(lines[::2]), place)
            self.speeches.append(Speech(before, source, "".join(lines[1:2]), pieces))
            place += len(source)
        segments = [p for each in self.speeches for p in each.pieces if isinstance(p, Segment)]
        self.place = Place(start, end, segments, self.write)

    def bare(self, line: str) -> str:
        return self.syntax.unescape(regex.sub(self.syntax.markup, "", line))

    def apart(self, upper: str, lower: str) -> bool:
        """Whether two lines are translated apart: two speakers, sentences or languages."""
        above, below = self.bare(upper), self.bare(lower)
        scripts = [{script(char) for char in line} - {""} for line in (above, below)]
        other_language = bool(all(scripts) and not scripts[0] & scripts[1])
        other_language &= all(" " in s.strip() or _UNSPACED.search(s) for s in (above, below))
        voice = _NEW_SPEAKER.match(below) or regex.match(r"\s*<v[ .]", lower)
        return bool(voice or other_language or _FINISHED.match(above) or not (above and below))

    def pieces(self, text: str, start: int) -> list[Segment | Markup]:
        """Segments, and what stands between them. The times of words cannot be translated."""
        if _WORD_TIME.search(text):
            text = regex.sub(rf"{_WORD_TIME.pattern}|</?c(?:\.[\w.]+)?>", "", text)
        parts: Parts = []
        for n, each in enumerate(regex.split(f"({self.syntax.markup})", text)):
            if n % 2 == 0:
                parts += [self.syntax.unescape(each)] * bool(each)
            elif (each := _KARAOKE.sub("", each)) != "{}":
                name = regex.match(r"</?(\w+)|", each)[1]
                role = Role.CLOSE if each[1] == "/" else Role.OPEN
                parts.append(Markup(each, role, name.lower()) if name else Markup(each, Role.MARK))
        # Whatever encloses the whole speech is no part of it.
        texts = [n for n, part in enumerate(parts) if isinstance(part, str) and part.strip()] or [0]
        if len(texts) == 1:
            alone = [n for n in range(len(parts)) if not isinstance(parts[n], str)]
        else:
            alone = unpaired(parts)
        runs: list[Parts | Markup] = [[]]
        depth = 0
        for n, part in enumerate(parts):
            run = runs[-1]
            assert isinstance(run, list)
            if isinstance(part, Markup) and n in alone:
                runs += [part, []]
            elif isinstance(part, Markup) or depth:
                depth += isinstance(part, Markup) and {Role.OPEN: 1, Role.CLOSE: -1}.get(
                    part.role, 0
                )
                run.append(part)
            else:
                first, *rest = _cut(part, n == texts[0], n == texts[-1])
                run.append(first)
                for between, following in zip(rest[::2], rest[1::2]):
                    runs += [Markup(self.syntax.escape(between), Role.MARK), [following]]
        return [run if isinstance(run, Markup) else Segment(run, start) for run in runs]

    def write(self, results: Results) -> str:
        """In subtitles of two languages, a line that is already there is not said twice."""
        changed = [
            any(isinstance(p, Segment) and results[p].changed for p in speech.pieces)
            for speech in self.speeches
        ]
        standing = [s.source for s, new in zip(self.speeches, changed) if not new]
        text, waiting = "", ""  # the tags of a line that is left out wait for the next one
        for speech, new in zip(self.speeches, changed):
            line = self.spoken(speech, results) if new else speech.source
            if new and any(self.says_the_same(line, other) for other in standing):
                waiting += "".join(regex.findall(self.syntax.markup, line))
            else:
                text, waiting = text + speech.before * bool(text) + waiting + line, ""
        return text + waiting

    def says_the_same(self, *lines: str) -> bool:
        one, other = (regex.sub(self.syntax.line_break, " ", self.bare(s)).lower() for s in lines)
        dialogue = len(self.speeches) == 2 and any(s.lstrip()[:1] in "-–—" for s in (one, other))
        return not dialogue and SequenceMatcher(None, one, other).ratio() > ALIKE

    def spoken(self, speech: Speech, results: Results) -> str:
        parts: Parts = []
        for piece in speech.pieces:
            new: Parts = [piece] if isinstance(piece, Markup) else results[piece].parts
            if regex.fullmatch(r"[.!?)\]][\p{Cased}\d(\[]|\p{Cased}[(\[]", _edge(parts, new)):
                parts.append(" ")
            parts += [part.replace("\n", " ") if isinstance(part, str) else part for part in new]
        if speech.within:
            parts = _wrapped(parts, speech.within)
        return written(parts, self.syntax.escape)


def _cut(text: str, first: bool, last: bool) -> list[str]:
    """Speech and what stands between it in turn: dashes, notes, and nothing round an aside."""
    found: list[str] = []
    for n, each in enumerate(_NOTES.split(text if first else "\0" + text)):
        each = each.removeprefix("\0")
        if n % 2:
            found.append(each.replace("\n", " "))
            continue
        cut = _ASIDE.split(each)
        at_an_end = len(cut) == 3 and (not cut[0].strip() or (last and not cut[2].strip()))
        found += [cut[0], "", cut[1], "", cut[2]] if at_an_end else [each]
    return found


def _edge(left: Parts, right: Parts) -> str:
    before, after = ("".join(p for p in side if isinstance(p, str)) for side in (left, right))
    return before[-1:] + after[:1]


def _wrapped(parts: Parts, line_break: str) -> Parts:
    """As two lines of similar length, if it is too wide or its break was written out as \\N."""
    text = "".join(part for part in parts if isinstance(part, str))
    width = len(text) + len(_UNSPACED.findall(text))
    gaps = [gap.span() for gap in _GAP.finditer(text.rstrip()) if text[: gap.start()].strip()]
    if not gaps or (width <= LINE_WIDTH and line_break[0] != "\\"):
        return parts
    start, end = min(gaps, key=lambda gap: abs(2 * gap[0] - len(text)))
    for n, part in enumerate(parts):
        if isinstance(part, str):
            if start < len(part):
                broken: Parts = [part[:start], Markup(line_break, Role.MARK), part[end:]]
                return [*parts[:n], *broken, *parts[n + 1 :]]
            start, end = start - len(part), end - len(part)
    return parts

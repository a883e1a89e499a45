"""CommonMark with GitHub's additions. The parser is pulldown-cmark, through pyromark."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyromark
import regex

from scratchnmt.documents.html import Reader, write_html
from scratchnmt.documents.segments import Markup, Parts, Place, Token, character_offsets
from scratchnmt.spans.markup import Role
from scratchnmt.spans.patterns import URL

ADDITIONS = "TABLES", "FOOTNOTES", "STRIKETHROUGH", "TASKLISTS", "HEADING_ATTRIBUTES", "MATH", "GFM"
OPTIONS = pyromark.Options(sum(pyromark.Options[f"ENABLE_{name}"] for name in ADDITIONS))
EMPHASIS = {"Emphasis", "Strong", "Strikethrough"}

_FRONT_MATTER = regex.compile(
    r"(?s)(---|\+\+\+)[ \t]*\r?\n(?=\S).*?\n(?:\1|\.\.\.)[ \t]*\r?(?:\n|$)"
)
# By CommonMark's rules **你好。**再见 is not bold, although its writer meant it to be.
_WIDE_STOP = regex.compile(r"[\u3001-\u303f\uff01-\uff65“”](?=[*~])|(?<=[*~])[\u3008-\u301b（“]")
_KEPT = regex.compile(
    rf"{URL.pattern}|\{{([{{%]).{{0,300}}?[%}}]\}}|\[\[[^\[\]]{{1,200}}\]\]"
    r"|\[TOC\]|^(?::::|!!!) ?\w*",
    regex.VERSION1,
)
"""Bare links, and what site generators add to Markdown."""
_SPECIAL = regex.compile(r"[\\`*\[\]<|~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|\$(?!\d)")
_BLOCK_START = regex.compile(r"^\s*(?:\d{1,9}\K[.)](?!\S)|\K(?:>|[#+\-=](?=[#\-=]*(?!\S))))")
_PUNCTUATION = regex.compile(r"[\p{P}\p{S}]")


def places(text: str, language: str) -> Iterator[Place]:
    skipped = front.end() if (front := _FRONT_MATTER.match(text)) else 0
    shown = "\n" * skipped + _WIDE_STOP.sub("字", text[skipped:])
    offset, walk = character_offsets(shown.encode(errors="replace")), Walk(text, shown)
    for event, where in pyromark.events_with_range(shown, options=OPTIONS):
        kind, value = _named(event)
        walk.step(kind, value, offset(where["start"]), offset(where["end"]))
    yield from walk.reader.places


def _named(event: Any) -> tuple[str, Any]:
    return (event, None) if isinstance(event, str) else next(iter(event.items()))


class Walk:
    """Follows the parser's events. The reader of HTML gathers the tokens, and reads the tags."""

    def __init__(self, text: str, shown: str) -> None:
        self.text, self.shown, self.reader = text, shown, Reader(text, write_markdown)
        self.open: list[tuple[str, Any]] = []
        self.done = 0  # where the last inline token ended
        self.plain: int | None = None  # where text began that is still to be added

    def step(self, kind: str, value: Any, start: int, end: int) -> None:
        inner, details = self.open[-1] if self.open else ("", None)
        verbatim = inner in ("CodeBlock", "HtmlBlock") or _is_autolink(details)
        if kind == "Text" and not verbatim and value == self.shown[start:end]:
            if start != self.done:
                self.flush()
            if self.plain is None:
                self.plain = start
            self.done = end
            return
        self.flush()
        if kind == "Start":
            self.open.append(_named(value))
            self.start(*self.open[-1], start, end)
        elif kind == "End":
            self.end(*self.open.pop(), start, end)
        elif not verbatim:
            self.leaf(kind, value, start, end)
            self.done = end

    def flush(self) -> None:
        """The parser cuts text at every special character, and leaves out an escape's backslash."""
        if (start := self.plain) is None:
            return
        self.plain, run = None, self.reader.run
        escaped = self.text[start - 1 : start] == "\\" and not (run and run[-1].end == start)
        begin, text = start - escaped, self.text[start : self.done]
        done = 0
        for found in _KEPT.finditer(text, escaped):
            self.reader.add_text(begin, start + found.start(), text[done : found.start()])
            self.reader.add_markup(start + found.start(), start + found.end(), Role.NAME, "bare")
            begin, done = start + found.end(), found.end()
        if text[done:]:
            self.reader.add_text(begin, self.done, text[done:])

    def leaf(self, kind: str, value: Any, start: int, end: int) -> None:
        if kind == "Text":  # an entity
            self.reader.add_text(start, end, value)
        elif kind == "SoftBreak":
            self.reader.add_text(start, end, "\n")
        elif kind == "InlineMath" and self.text[end : end + 1].isdecimal():  # $5到$6
            self.reader.add_text(start, end, self.text[start:end])
        elif kind in ("Code", "InlineMath"):
            self.reader.add_markup(start, end, Role.NAME)
        elif kind == "FootnoteReference":
            self.reader.add_markup(start, end, Role.MARK)
        elif kind == "InlineHtml":
            self.reader.read(start, end)
        else:
            self.reader.cut()

    def start(self, name: str, details: Any, start: int, end: int) -> None:
        if _is_autolink(details):
            self.reader.add_markup(start, end, Role.NAME)
        elif name in EMPHASIS or name in ("Link", "Image"):
            self.done = start + self.width(name, start)
            self.reader.add_markup(start, self.done, Role.OPEN, name)
        else:
            self.reader.cut()

    def end(self, name: str, details: Any, start: int, end: int) -> None:
        if name in EMPHASIS:
            self.reader.add_markup(end - self.width(name, start), end, Role.CLOSE, name)
        elif name in ("Link", "Image") and not _is_autolink(details):
            close = self.text.index("]", self.done)
            text = self.text[close:end]
            if details["link_type"] in ("Shortcut", "Collapsed"):  # whose text is their label too
                end += 2 * self.text.startswith("][]", end - 1)
                text = f"][{self.text[start + self.width(name, start) : close]}]"
            self.reader.run.append(Token(close, end, Markup(text, Role.CLOSE, name)))
        elif name == "HtmlBlock" and all(outer != "BlockQuote" for outer, _ in self.open):
            self.reader.write = write_html
            self.reader.read(start, end)
            self.reader.cut()
            self.reader.write = write_markdown
        elif name != "Link":
            self.reader.cut()
        self.done = end

    def width(self, name: str, start: int) -> int:
        """Of the mark that opens a link or emphasis."""
        return 1 + (name in ("Strong", "Image") or self.text.startswith("~~", start))


def _is_autolink(details: Any) -> bool:
    return isinstance(details, dict) and details.get("link_type") in ("Autolink", "Email")


def write_markdown(parts: Parts) -> str:
    """Text is escaped, and emphasis gets the spaces without which it would not be read as such."""
    texts = [_SPECIAL.sub(r"\\\g<0>", p) if isinstance(p, str) else p.text for p in parts]
    if isinstance(parts[0], str):
        texts[0] = _BLOCK_START.sub(r"\\\g<0>", texts[0])
    for n, part in enumerate(parts):
        if isinstance(part, Markup):
            before, after = "".join(texts[max(n - 1, 0) : n]), "".join(texts[n + 1 : n + 2])
            texts[n] = _set_off(part, before[-1:], after[:1], _neighbours(parts, n))
    return "".join(texts)


def _neighbours(parts: Parts, n: int) -> tuple[Role | None, Role | None]:
    """The roles of any emphasis on either side."""
    sides = (parts[i] if 0 <= i < len(parts) else "" for i in (n - 1, n + 1))
    left, right = (p.role if isinstance(p, Markup) and p.name in EMPHASIS else None for p in sides)
    return left, right


def _set_off(mark: Markup, before: str, after: str, roles: tuple[Role | None, ...]) -> str:
    if mark.name in EMPHASIS:
        opens = mark.role is Role.OPEN
        inside, outside = (after, before) if opens else (before, after)
        weak = "_" in mark.text or bool(_PUNCTUATION.match(inside))
        space = " " * ((weak and outside.isalnum()) or (opens and roles[0] is Role.CLOSE))
        return space + mark.text if opens else mark.text + space
    if mark.name == "bare":
        return " " * before.isalnum() + mark.text + " " * after.isalnum()
    joins = (before, mark.text[0]) in (("!", "["), ("]", "["), ("`", "`"), ("$", "$"))
    return " " * joins + mark.text + " " * (mark.text[-1] == "]" and after == "(")

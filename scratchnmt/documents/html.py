"""HTML, whole or a fragment. Only text changes: tags and their attributes stay as written."""

from __future__ import annotations

import html
from collections import Counter
from collections.abc import Callable, Iterator
from html.parser import HTMLParser
from typing import NamedTuple

import regex

from scratchnmt.documents.segments import Markup, Parts, Place, Token, in_place, replacing, written
from scratchnmt.spans.markup import Role


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


RAW = _names("script style textarea xmp iframe noembed noframes plaintext")
CODE = _names("pre code kbd samp var tt math svg") | RAW
VOID = _names("area base br col embed hr img input link meta param source track wbr")
INLINE = _names(
    "a abbr b bdi bdo big cite code data del dfn em font i img input ins kbd mark math q s samp "
    "small span strike strong sub sup svg time tt u var wbr"
)
_ENDS_A_PARAGRAPH = _names(
    "address article aside blockquote dd details dialog div dl dt fieldset figcaption figure footer"
    " form h1 h2 h3 h4 h5 h6 header hgroup hr li main menu nav ol p pre section summary table ul"
)
# An element whose end tag may be left out: the start tags that end it, and what shields it.
_IMPLIED = {
    "p": (_ENDS_A_PARAGRAPH, _names("button td th object template")),
    "li": (_names("li"), _names("ul ol menu")),
    **dict.fromkeys(("dt", "dd"), (_names("dt dd"), _names("dl"))),
    **dict.fromkeys(("td", "th"), (_names("td th tr tbody tfoot"), _names("table"))),
    "tr": (_names("tr tbody tfoot"), _names("table")),
    **dict.fromkeys(("thead", "tbody"), (_names("tbody tfoot"), _names("table"))),
    "option": (_names("option optgroup"), _names("select")),
    "head": (_names("body"), _names("")),
}
MOST_DEPTH = 512  # as in browsers
_CHARSET = regex.compile(r"""(?i)charset\s*=\s*["']?\K(?!utf-?8)[\w\-]+""")


class Element(NamedTuple):
    name: str
    translated: bool


class Reader(HTMLParser):
    """Gathers inline tokens into runs, and follows the open elements to know what is translated.

    `read` may be given several ranges of the text, as Markdown has, with other tokens between.
    """

    CDATA_CONTENT_ELEMENTS = tuple(RAW)  # type: ignore[misc]

    def __init__(self, text: str, write: Callable[[Parts], str]) -> None:
        super().__init__()
        self.text, self.write = text, write
        self.places, self.run = list[Place](), list[Token]()
        self.open, self.counts = [Element("", True)], Counter[str]()
        self.events: list[tuple[tuple[int, int], Callable[[int, int], None]]] = []

    def read(self, start: int, end: int) -> None:
        """The parser tells where each token starts, and so where the one before it ends."""
        self.reset()
        self.events, source = [], self.text[start:end]
        self.feed(source)
        # A tag or a comment that never ends takes the rest with it, as it does in a browser.
        if regex.match(r"<[A-Za-z/!?]", self.rawdata):
            self.handle_decl(self.rawdata)
        else:
            self.close()
        lines = [start, *(start + found.end() for found in regex.finditer("\n", source))]
        starts = [lines[line - 1] + column for (line, column), _ in self.events]
        for (_, handle), here, after in zip(self.events, starts, [*starts[1:], end]):
            handle(here, after)

    def cut(self) -> None:
        self.places += in_place(self.run, self.write)
        self.run = []

    def add_markup(self, start: int, end: int, role: Role, name: str = "") -> None:
        self.run.append(Token(start, end, Markup(self.text[start:end], role, name)))

    def add_text(self, start: int, end: int, text: str) -> None:
        if self.open[-1].translated or (self.text[start:end] == text and text.isspace()):
            self.run.append(Token(start, end, text))
        else:
            self.add_markup(start, end, Role.NAME)

    def start_tag(
        self, name: str, attrs: dict[str, str], closed: bool, start: int, end: int
    ) -> None:
        for other, (ended_by, shields) in _IMPLIED.items():
            if name in ended_by and self.counts[other]:
                self.close_up_to(other, shields)
        foreign = name in ("svg", "math") or self.within("svg", "math")
        void = name in VOID or (closed and (foreign or name not in INLINE))
        if name in INLINE or foreign:
            self.add_markup(start, end, Role.MARK if void else Role.OPEN, name)
        else:
            self.cut()
        if name == "meta" and ("charset" in attrs or "http-equiv" in attrs):
            self.places += (
                replacing(m.start(), m.end(), "utf-8")
                for m in _CHARSET.finditer(self.text, start, end)
            )
        if not void and len(self.open) < MOST_DEPTH:
            asked = {"no": False, "yes": True, "": True}.get(attrs.get("translate", "-").lower())
            kept = name in RAW or "notranslate" in attrs.get("class", "").split()
            inherited = self.open[-1].translated and name not in CODE
            self.open.append(Element(name, not kept and (inherited if asked is None else asked)))
            self.counts[name] += 1

    def end_tag(self, name: str, start: int, end: int) -> None:
        if name in INLINE or self.within("svg", "math"):
            self.add_markup(start, end, Role.CLOSE, name)
        else:
            self.cut()
        if self.counts[name]:
            self.close_up_to(name, frozenset())

    def within(self, *names: str) -> bool:
        return any(self.counts[name] for name in names)

    def close_up_to(self, name: str, shields: frozenset[str]) -> None:
        for depth in reversed(range(len(self.open))):
            if self.open[depth].name in shields:
                return
            if self.open[depth].name == name:
                self.counts.subtract(element.name for element in self.open[depth:])
                del self.open[depth:]
                return

    # What follows is called by the parser.

    def later(self, handle: Callable[[int, int], None]) -> None:
        self.events.append((self.getpos(), handle))

    def handle_starttag(
        self, tag: str, attrs: list[tuple[str, str | None]], closed: bool = False
    ) -> None:
        values = {name: value or "" for name, value in reversed(attrs)}
        self.later(lambda start, end: self.start_tag(tag, values, closed, start, end))

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs, closed=True)

    def handle_endtag(self, tag: str) -> None:
        self.later(lambda start, end: self.end_tag(tag, start, end))

    def handle_data(self, data: str) -> None:
        self.later(lambda start, end: self.add_text(start, end, data))

    def handle_comment(self, data: str) -> None:
        self.later(lambda start, end: self.add_markup(start, end, Role.MARK))

    def handle_decl(self, decl: str) -> None:
        self.later(lambda *_: self.cut())

    handle_pi = unknown_decl = handle_decl  # type: ignore[assignment]

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        return self.parse_bogus_comment(i)  # as a browser does; older Pythons raise an error


def write_html(parts: Parts) -> str:
    return written(parts, lambda text: html.escape(text, quote=False).replace("\xa0", "&nbsp;"))


def places(text: str, language: str) -> Iterator[Place]:
    reader = Reader(text, write_html)
    reader.read(0, len(text))
    reader.cut()
    yield from reader.places

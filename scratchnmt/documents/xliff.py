"""XLIFF 1.2 and 2. Empty targets are filled and marked as machine-made, with doubts as notes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from html import escape
from xml.parsers import expat

import regex

from scratchnmt.documents.messages import Message, check_language, doubts
from scratchnmt.documents.segments import (
    Markup,
    Parts,
    Place,
    Results,
    Segment,
    character_offsets,
    replacing,
)
from scratchnmt.errors import UserError
from scratchnmt.spans.markup import Role

MOST_DEPTH = 100
MACHINE_MADE_1 = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
MACHINE_MADE_2 = {"state": "translated", "subState": "scratchnmt:mt"}

_ENCODING = regex.compile(r"""<\?xml[^<>]*encoding\s*=\s*["']\K(?!(?i:utf-8))[^"']+""")
_NOT_XML = regex.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass
class Element:
    tag: str  # with any prefix
    attributes: dict[str, str]
    start: int
    inner: int = 0  # where the start tag ends
    close: int = 0  # and the end tag begins
    end: int = 0
    children: list[Element | str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.tag.rpartition(":")[2]

    def sibling_tag(self, name: str) -> str:
        return self.tag.removesuffix(self.name) + name

    def all(self, *names: str) -> list[Element]:
        return [each for each in self.children if isinstance(each, Element) and each.name in names]

    def translated(self, inherited: bool) -> bool:
        asked = self.attributes.get("translate")
        protected = self.attributes.get("mtype") == "protected"
        return not protected and (inherited if asked is None else asked == "yes")


def parse(text: str) -> Element:
    """The root. Expat tells where each token starts, and so where the one before it ends."""
    data, parser = text.encode(), expat.ParserCreate("utf-8")
    offset, stack = character_offsets(data), [Element("", {}, 0)]
    waiting: list[tuple[Element, str]] = []

    def here(*_: object) -> int:
        place = offset(parser.CurrentByteIndex)
        while waiting:
            setattr(*waiting.pop(), place)
        return place

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > MOST_DEPTH:
            raise expat.ExpatError(f"elements are nested over {MOST_DEPTH} deep")
        element = Element(tag, attributes, here(), end=len(text))
        stack[-1].children.append(element)
        stack.append(element)
        waiting.append((element, "inner"))

    def end(tag: str) -> None:
        stack[-1].close = here()
        waiting.append((stack.pop(), "end"))

    def characters(data: str) -> None:
        here()
        stack[-1].children.append(data)

    def entity(*_: object) -> None:
        raise expat.ExpatError("it declares entities of its own")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.DefaultHandler = characters, here
    parser.EntityDeclHandler = entity
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise UserError(f"its XML cannot be read ({error}). Export it again.") from None
    if not (roots := stack[0].all("xliff")):
        raise UserError("its root is not <xliff>. Export it as XLIFF 1.2 or 2.")
    return roots[0]


def places(text: str, language: str) -> Iterator[Place]:
    root = parse(text)
    if declared := _ENCODING.match(text):
        yield replacing(declared.start(), declared.end(), "UTF-8")
    first = root.attributes.get("version", "1").startswith("1")
    name, owners = ("target-language", root.all("file")) if first else ("trgLang", [root])
    for owner in owners:
        check_language(owner.attributes.get(name, ""), language)
        if not owner.attributes.get(name) and not first:  # which a file with targets must have
            yield _with_attributes(owner, {name: language.replace("_", "-")})
    for unit in _units(root, True):
        yield from _unit_1(text, unit) if first else _unit_2(text, unit)


def _units(element: Element, translated: bool) -> Iterator[Element]:
    for child in element.all("file", "body", "group"):
        yield from _units(child, child.translated(translated))
    yield from (unit for unit in element.all("trans-unit", "unit") if unit.translated(translated))


def _unit_1(text: str, unit: Element) -> Iterator[Place]:
    if target := _target(text, unit, MACHINE_MADE_1):
        tag, gap = unit.sibling_tag("note"), _indent(text, unit.all("source")[0])
        yield target
        yield _notes(target.end, target.segments, f'{gap}<{tag} from="scratchnmt">{{}}</{tag}>')


def _unit_2(text: str, unit: Element) -> Iterator[Place]:
    segments: list[Segment] = []
    for part in unit.all("segment"):
        if target := _target(text, part, {}):
            segments += target.segments
            yield from (_with_attributes(part, MACHINE_MADE_2), target)
    if segments:
        tag, outer = unit.sibling_tag("note"), unit.sibling_tag("notes")
        note = f'<{tag} category="scratchnmt" appliesTo="target">{{}}</{tag}>'
        first = unit.all("notes", "originalData", "segment", "ignorable")[0]
        if first.name == "notes":
            yield _notes(first.close, segments, note)
        else:
            yield _notes(first.start, segments, f"<{outer}>{note}</{outer}>{_indent(text, first)}")


def _notes(place: int, segments: Sequence[Segment], form: str) -> Place:
    def write(results: Results) -> str | None:
        reasons = " ".join(doubts(segments, results))
        return form.format(_escaped(reasons)) if reasons else None

    return Place(place, place, (), write)


def _target(text: str, owner: Element, marks: dict[str, str]) -> Place | None:
    """The place of the target that `owner` lacks, if it does."""
    sources, targets = owner.all("source", "seg-source"), owner.all("target")
    if not sources or any(map(_has_content, targets)) or not _has_content(source := sources[-1]):
        return None
    preserved = "preserve" in (e.attributes.get("xml:space") for e in (owner, source))
    parts = _parts(text, source, True)
    wrapped = not preserved and any(
        isinstance(p, str) and regex.search(r"\n[ \t]", p) for p in parts
    )
    message, tag = Message(parts, source.start, wrapped=wrapped), source.sibling_tag("target")
    space = {name: value for name, value in source.attributes.items() if name == "xml:space"}
    opening = _start_tag(tag, (targets[0].attributes if targets else space) | marks)
    gap = "" if targets else _indent(text, source)
    start, end = (targets[0].start, targets[0].end) if targets else (source.end, source.end)

    def write(results: Results) -> str:
        return f"{gap}{opening}{message.write(results, _escaped)}</{tag}>"

    return Place(start, end, message.segments, write)


def _has_content(element: Element) -> bool:
    """A segmented file's empty target already has a <mrk> for each segment."""
    return any(
        each.strip() if isinstance(each, str) else each.name != "mrk" or _has_content(each)
        for each in element.children
    )


def _parts(text: str, element: Element, translated: bool) -> Parts:
    parts: Parts = []
    frozen = set[str]()  # annotations that begin with <sm translate="no"/> and have not ended
    for child in element.children:
        if isinstance(child, str):
            if not translated or frozen:
                parts.append(Markup(_escaped(child), Role.NAME, "text"))
            elif parts and isinstance(parts[-1], str):
                parts[-1] += child
            else:
                parts.append(child)
        elif child.name in ("g", "pc", "mrk") and child.children:
            parts.append(Markup(text[child.start : child.inner], Role.OPEN, child.name))
            parts += _parts(text, child, child.translated(translated and not frozen))
            parts.append(Markup(text[child.close : child.end], Role.CLOSE, child.name))
        else:
            if child.name == "sm" and not child.translated(True):
                frozen.add(child.attributes.get("id", ""))
            frozen.discard(child.attributes.get("startRef", "") if child.name == "em" else "")
            fixed = child.attributes.get("canReorder", "yes") != "yes"
            role = (
                (Role.FIXED_NAME if fixed else Role.NAME)
                if child.name in ("x", "ph")
                else Role.MARK
            )
            parts.append(Markup(text[child.start : child.end], role, child.name))
    return parts


def _indent(text: str, element: Element) -> str:
    found = regex.compile(r"\r?\n[ \t]*", regex.REVERSE).match(text, 0, element.start)
    return found[0] if found else ""


def _with_attributes(element: Element, more: dict[str, str]) -> Place:
    tag = _start_tag(element.tag, element.attributes | more)
    return replacing(element.start, element.inner, tag if element.children else tag[:-1] + "/>")


def _start_tag(tag: str, attributes: dict[str, str]) -> str:
    return "".join([f"<{tag}", *(f' {n}="{escape(v)}"' for n, v in attributes.items()), ">"])


def _escaped(text: str) -> str:
    return _NOT_XML.sub("", escape(text, quote=False))

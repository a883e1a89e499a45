"""Translation memories, read unit by unit so that the tree never grows."""

import codecs
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import regex

from scratchnmt.corpus.files import TextFile
from scratchnmt.errors import UserError
from scratchnmt.text.characters import UNSPACED

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_CODES = "{*}bpt", "{*}ept", "{*}it", "{*}ph", "{*}ut"  # the original document's own tags
_BREAK = re.compile(
    r"\b(?:lb|pb|cb|br|cr|p|par|line|tab|li|td|th|tr|div|h\d|nbsp)\b|break|return|\\[nrt]|^\s+$",
    re.IGNORECASE,
)
_WITHIN_A_WORD = re.compile(r"shy|hyphen|\\-|\xad|bookmark", re.IGNORECASE)
_GAP = "\ufdd0"  # a noncharacter, which stands where a code parted the text
_GAPS = regex.compile(
    rf"(?<=[^\s{UNSPACED}，。！？；：、(\[“‘'’\-{_GAP}]){_GAP}+(?=[^\W{UNSPACED}])"
)
_UNSPACED_BREAK = regex.compile(rf"(?<=\p{{Line_Break=SA}}){_GAP}+(?=\w)")

# XML forbids these even as references, but word processors leave them in segments.
_CONTROL = re.compile(
    rb"[\x00-\x08\x0b\x0c\x0e-\x1f]"
    rb"|&#(?:x0*(1?[0-9a-fA-F]|[fF]{3}[eEfF])|0*([12]?\d|3[01]|6553[45]));"
)
_WORDS_HYPHENS = {0x1E: b"-", 0x1F: b""}  # the one that never breaks, and the optional one
_UTF_16 = {b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16", b"<\0": "utf-16-le", b"\0<": "utf-16-be"}


class _WithoutControls:
    """A stream of XML with a space for each control character. UTF-16 becomes UTF-8."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream, self.start, self.rest = stream, stream.read(2), b""
        wide = _UTF_16.get(self.start)
        self.decoder = codecs.getincrementaldecoder(wide)() if wide else None

    def read(self, size: int) -> bytes:
        block, self.start = self.start + self.stream.read(size), b""
        data = self.rest + (self.decoder.decode(block).encode() if self.decoder else block)
        cut = data.find(b"&", -16) if block and len(data) > 16 else -1  # maybe half a reference
        while cut >= 0 and b";" in data[cut:]:
            cut = data.find(b"&", cut + 1)
        data, self.rest = (data[:cut], data[cut:]) if cut >= 0 else (data, b"")
        return _CONTROL.sub(_replacement, data)


def _replacement(found: re.Match[bytes]) -> bytes:
    code = int(found[1], 16) if found[1] else int(found[2]) if found[2] else found[0][0]
    return _WORDS_HYPHENS.get(code, b" ")


def units(file: TextFile) -> Iterator[tuple[int, dict[str, str]]]:
    """Each unit's line, and its text by language. No entity is expanded and no DTD is read."""
    from lxml import etree

    with file.open() as stream:
        clean = _WithoutControls(stream)
        found = etree.iterparse(
            clean,
            tag=("{*}header", "{*}tu"),
            encoding="utf-8" if clean.decoder else None,
            remove_comments=True,
            remove_pis=True,
            resolve_entities=False,
            load_dtd=False,
            no_network=True,
        )
        try:
            source = ""
            for _, unit in found:
                if next(unit.iter(etree.Entity), None) is not None:
                    raise UserError(
                        f"{file}, line {unit.sourceline}: an XML entity is never expanded, since "
                        "one can read other files. Write its text in its place."
                    )
                source = source or unit.get("srclang", "").lower().partition("-")[0]
                for code in filter(_parts_words, unit.iter(*_CODES)):
                    code.tail = _GAP + (code.tail or "")
                etree.strip_elements(unit, *_CODES, with_tail=False)
                if fields := _languages_of(unit, source):
                    yield unit.sourceline, fields
                unit.clear()
                while unit.getprevious() is not None:
                    del unit.getparent()[0]
        except (etree.XMLSyntaxError, UnicodeError) as error:
            raise UserError(
                f"{file} is not valid XML ({getattr(error, 'msg', error)}). "
                "Mend it, or fetch it again."
            ) from None


def _parts_words(code: Any) -> bool:
    """A placeholder does, as a rule. A tag such as bold's may stand within a word."""
    kind, text = code.get("type", ""), "".join(code.itertext())
    if code.tag.endswith("ph"):
        return not _WITHIN_A_WORD.search(kind + text)
    return bool(_BREAK.search(kind) or _BREAK.search(re.sub(r"""\s[\w:-]+=["'].*""", "", text)))


def _text(segment: Any) -> str:
    text = "".join(segment.itertext()).replace("\n", " ")
    if _GAP in text:
        text = _UNSPACED_BREAK.sub(" ", _GAPS.sub(" ", text)).replace(_GAP, "")
    return text


def _languages_of(unit: Any, source: str) -> dict[str, str]:
    """The text under each tag, and under its bare code if the unit has no other form of it.

    Merged memories tag some units `en` and others `en-US`. The source language comes first.
    """
    tagged = {
        (side.get(_XML_LANG) or side.get("lang", "")).lower(): _text(segment)
        for side in unit.iterchildren("{*}tuv")
        for segment in side.iterchildren("{*}seg")
    }
    codes = [tag.partition("-")[0] for tag in tagged]
    bare = {code: text for code, text in zip(codes, tagged.values()) if codes.count(code) == 1}
    return ({source: ""} if source in bare else {}) | bare | tagged

"""One file for each format of document. Nothing here knows of models.

document = read_document(stream, "guide.md", format_of("guide.md"), "en")
reviews = translator.review(document.texts)  # or in slices, since these are plain strings
text, reviews = document.write(reviews)
"""

from __future__ import annotations

import codecs
import io
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING, BinaryIO

from scratchnmt.errors import UserError

if TYPE_CHECKING:
    from scratchnmt.documents.segments import Document

MOST_CHARS = 10_000_000

FORMATS = {
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".md", ".markdown"), "markdown"),
    **dict.fromkeys((".po", ".pot"), "po"),
    **dict.fromkeys((".xlf", ".xliff"), "xliff"),
    **dict.fromkeys((".ass", ".ssa"), "ass"),
    ".srt": "srt",
    ".vtt": "vtt",
}
"""By the ending of a file's name. There is also "text", whose segments are its lines."""

REFUSED = {
    *(".rtf", ".doc", ".docx", ".odt", ".pdf", ".epub", ".xls", ".xlsx", ".ods", ".ppt", ".pptx"),
    *(".odp", ".zip", ".json", ".jsonl", ".ipynb", ".xml", ".yaml", ".yml", ".toml", ".csv"),
    *(".tsv", ".tmx", ".sdlxliff", ".mo", ".resx", ".strings", ".properties", ".ttml", ".tex"),
    *(".rst", ".svg"),
}
SIGNATURES = {
    b"%PDF-": "PDF",
    b"{\\rtf": "RTF",
    b"PK\3\4": "ZIP, DOCX or ODT",
    b"\xd0\xcf\x11\xe0": "DOC",
}

_PARSERS = {
    "html": "html.places",
    "markdown": "markdown.places",
    "po": "gettext.places",
    "xliff": "xliff.places",
    "srt": "subtitles.timed_places",
    "vtt": "subtitles.timed_places",
    "ass": "subtitles.ass_places",
    "text": "plain.places",
}


def format_of(name: str) -> str:
    """The format that a file's name shows. A structured one that is not handled is refused."""
    ending = PurePath(name.lower().removesuffix(".gz")).suffix
    if ending in REFUSED:
        raise _refusal(name, ending[1:].upper())
    return FORMATS.get(ending, "text")


def refuse_by_signature(start: bytes, name: str) -> None:
    for signature, kind in SIGNATURES.items():
        if start.startswith(signature):
            raise _refusal(name, kind)


def _refusal(name: str, kind: str) -> UserError:
    return UserError(
        f"{name}: {kind} files cannot be translated. Convert it to plain text, HTML, Markdown, "
        "PO, XLIFF, SRT, WebVTT or ASS."
    )


def parse(text: str, format: str, language: str = "und", name: str = "The text") -> Document:
    """`language` is the one that it is translated into, and `name` is for messages."""
    from scratchnmt.documents.segments import Document, replacing

    module, function = _PARSERS[format].split(".")
    find = getattr(import_module(f"{__name__}.{module}"), function)
    body = text.removeprefix("\ufeff")
    try:
        mark = [replacing(0, 0, "\ufeff")] * (body != text and format != "po")  # msgfmt takes none
        return Document(body, [*mark, *find(body, language)])
    except UserError as error:
        raise UserError(f"{name}{', ' if str(error).startswith('line') else ': '}{error}") from None


def read_document(
    stream: BinaryIO, name: str, format: str, language: str, encoding: str | None = None
) -> Document:
    """The translation is to be saved as UTF-8, and says so wherever the file named its encoding."""
    from scratchnmt.text.lines import decode, read_at_most

    data = read_at_most(stream, name, 4 * MOST_CHARS + 4)
    refuse_by_signature(data, name)
    text = "" if len(data) > 4 * MOST_CHARS else "".join(decode(io.BytesIO(data), name, encoding))
    if len(text) > MOST_CHARS or len(data) > 4 * MOST_CHARS:
        raise UserError(f"{name} has over {MOST_CHARS:,} characters. Split it up.")
    if "\0" in text:
        raise UserError(f"{name} holds NUL characters. If it is UTF-16, pass --encoding utf-16le.")
    text = text if "\n" in text else text.replace("\r", "\n")  # as old Macs ended their lines
    marked = data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return parse("\ufeff" * marked + text, format, language, name)

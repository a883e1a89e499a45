"""Stand-ins for a model, to try documents with."""

from pathlib import Path

import html5lib

from scratchnmt.documents import parse
from scratchnmt.spans import markup
from scratchnmt.text.review import Review

CASES = Path(__file__).parent / "data/documents"


def translated(text, form, change=lambda text: f"«{text}»", reasons=(), language="en"):
    document = parse(text, form, language)
    pairs = zip(document.numbers, document.texts)
    return document.write([Review(n, each, change(each), 0.5, reasons) for n, each in pairs]).text


def same(text):
    return text


def backwards(text):
    """The order of words and of markup reversed, which suits markup that has no partner."""
    return " ".join(filter(None, map(str.strip, reversed(markup.split(text)))))


def rewording(words):
    """A translator that puts the next of `words` for each run of text, and keeps the markup."""

    def change(text):
        runs = markup.split(text)
        return "".join(
            run if n % 2 or not any(map(str.isalnum, run)) else words[n // 2 % len(words)]
            for n, run in enumerate(runs)
        )

    return change


def tree(html, ordered=True):
    """The elements and attributes that a browser would find."""

    def of(element):
        children = [of(child) for child in element]
        name = element.tag if isinstance(element.tag, str) else "comment"
        return name, sorted(element.items()), children if ordered else sorted(children)

    return of(html5lib.parse(html))

"""The page's equations as HTML: what equations.toml says, joined to the notes and the source."""

import sys
from collections.abc import Iterator
from html import escape
from importlib.resources import files
from itertools import groupby
from operator import attrgetter
from typing import Any

from scratchnmt.study.explain.citations import cited_lines
from scratchnmt.study.explain.explanation import Explanation
from scratchnmt.study.notes.markup import coloured, formula, mathml
from scratchnmt.study.notes.shelf import formulas

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Entry = dict[str, Any]


def asset(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def outline(found: Explanation) -> dict[str, list[Entry]]:
    """The entries of each part of the page. One whose values this run lacks is left out."""
    table, known = tomllib.loads(asset("equations.toml")), found.values.kinds().keys()
    entries = table["entry"]
    return {
        part: [entries[key] for key in keys if entries[key]["values"].keys() <= known]
        for part, keys in table[found.model.config.arch].items()
    }


def prose(text: str) -> str:
    """Text in which $...$ is mathematics."""
    parts = text.split("$")
    return "".join(mathml(part) if odd % 2 else escape(part) for odd, part in enumerate(parts))


def shape(sizes: tuple[int, ...]) -> str:
    return "\u00a0×\u00a0".join(f"{size:,}" for size in sizes) or "a number"


def code_html(citations: list[str]) -> Iterator[str]:
    lines = [line for citation in citations for line in cited_lines(citation)]
    for (file, function), group in groupby(lines, attrgetter("file", "function")):
        yield f'<figure class="code" data-file="{file}">'
        yield f"<figcaption>{file} · {function}</figcaption>"
        for line in group:
            yield f'<pre data-line="{line.number}"><code>{coloured(line.text)}</code></pre>'
        yield "</figure>"


def values_html(found: Explanation, entry: Entry) -> Iterator[str]:
    """A frame for each value, which the scripts fill."""
    for name, symbol in entry["values"].items():
        kind = found.values.kinds()[name]
        sizes = getattr(found.values, kind)[name].shape[kind != "once" :]
        yield (
            f'<div class="value"><div class="symbol">{mathml(symbol)}'
            f'<span class="shape">{shape(sizes)}</span></div><div data-value="{name}"></div></div>'
        )


def weights_html(found: Explanation, entry: Entry) -> Iterator[str]:
    for name, symbol in entry.get("weights", {}).items():
        sizes = attrgetter(name)(found.model).value.shape
        yield f"<li>{mathml(symbol)} is <code>{name}</code>, {shape(sizes)}</li>"


def entry_html(found: Explanation, entry: Entry) -> str:
    written = "".join(formula(formulas()[number].latex, number) for number in entry["equations"])
    return (
        f'<article class="equation"><div class="theory">{written}<p>{prose(entry["says"])}</p>'
        f'<ul class="weights">{"".join(weights_html(found, entry))}</ul></div>'
        f'<div class="practice">{"".join(code_html(entry["code"]))}'
        f"{''.join(values_html(found, entry))}</div></article>\n"
    )

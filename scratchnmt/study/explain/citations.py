"""The code that the page quotes: the statements that cite an equation, or a whole function."""

import ast
import inspect
import pkgutil
import textwrap
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple


class Quotation(NamedTuple):
    file: str
    function: str
    lines: dict[int, str]  # by their numbers in the file


def cited_object(citation: str) -> Any:
    """The function in a citation such as `layers.lstm:LSTM.cell (4.4)`."""
    return pkgutil.resolve_name(f"scratchnmt.{citation.split()[0]}")


@cache
def source_lines(function: Callable[..., Any]) -> dict[int, str]:
    lines, first = inspect.getsourcelines(function)
    return dict(enumerate(textwrap.dedent("".join(lines)).splitlines(), first))


@cache
def quote(citation: str) -> Quotation:
    """Each whole statement of the function that has the number in a comment on it or above it."""
    name, number = citation.split()
    module, function = name.split(":")
    source = source_lines(cited_object(citation))
    before, tree = min(source) - 1, ast.parse("\n".join(source.values()))
    statements = sorted(
        (before + node.lineno, before + (node.end_lineno or node.lineno))
        for node in ast.walk(tree)
        if isinstance(node, ast.stmt) and not hasattr(node, "body")
    )
    lines: dict[int, str] = {}
    for citing in (n for n, line in source.items() if number in line.partition("# ")[2]):
        first, last = next(span for span in statements if span[1] >= citing)
        span = range(min(first, citing), last + 1)
        lines |= zip(span, textwrap.dedent("\n".join(source[n] for n in span)).splitlines())
    if not lines:
        raise LookupError(f"No line of {name} cites {number}.")
    return Quotation(module.replace(".", "/") + ".py", function, lines)

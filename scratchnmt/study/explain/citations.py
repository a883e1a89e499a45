"""The lines of code that cite an equation's number."""

import inspect
import pkgutil
from typing import NamedTuple


class Line(NamedTuple):
    file: str
    number: int
    function: str
    text: str


def cited_lines(citation: str) -> list[Line]:
    """For `layers.lstm:lstm_cell_forward (4.4)`, the lines of that function which cite (4.4)."""
    name, number = citation.split()
    module, function = name.split(":")
    lines, first = inspect.getsourcelines(pkgutil.resolve_name(f"scratchnmt.{name}"))
    found = [
        Line(module.replace(".", "/") + ".py", index, function, line.strip())
        for index, line in enumerate(lines, first)
        if number in line.partition("# ")[2]
    ]
    if not found:
        raise LookupError(f"No line of {name} cites {number}.")
    return found

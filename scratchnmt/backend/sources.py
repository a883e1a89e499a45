"""Reading the files under kernels/: their text, and which arguments each kernel takes."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent / "kernels"
REALS = {"float32": "float", "float64": "double"}
OPTIONS = ("--std=c++17",)

DECLARATION = re.compile(r"^GRID\((\w+), (\w+)\)\nKERNEL (\w+)\((.*?)\)", re.M | re.S)
INCLUDE = re.compile(r'^#include "(.+)"$', re.M)


class Declaration(NamedTuple):
    file: str
    parameters: dict[str, str]  # the C++ type of each, by name and in order
    arrangement: str  # per_element, per_row, per_query or flat; see kernels/common.cuh
    covered: str  # the parameter whose rows are the blocks


@cache
def declarations() -> dict[str, Declaration]:
    """Every kernel by name."""
    found = {}
    for path in sorted(FOLDER.glob("*.cu")):
        for arrangement, covered, name, inside in DECLARATION.findall(read(path.name)):
            parameters = {label: kind for kind, label in map(str.split, inside.split(","))}
            found[name] = Declaration(path.name, parameters, arrangement, covered)
    return found


def source(file: str, dtype: str) -> str:
    """The text that a GPU compiles for one data type.

    Headers are pasted in, because CuPy's cache of compiled code would not notice them change.
    """
    text = INCLUDE.sub(lambda match: read(match[1]), read(file))
    return f"typedef {REALS[dtype]} real;\n{read('gpu.cuh')}\n{text}"


def read(file: str) -> str:
    return (FOLDER / file).read_text(encoding="utf-8")

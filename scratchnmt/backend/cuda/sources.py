"""Reading the files under kernels/: their text, and which arguments each kernel takes."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parents[1] / "kernels"
REALS = {"float32": "float", "float64": "double"}
OPTIONS = ("--std=c++17",)


class Declaration(NamedTuple):
    file: str
    parameters: dict[str, str]  # the C++ type of each, by name and in order


@cache
def declarations() -> dict[str, Declaration]:
    """Every kernel by name."""
    found = {}
    for path in sorted(FOLDER.glob("*.cu")):
        for name, inside in re.findall(r"^KERNEL (\w+)\((.*?)\)", read(path.name), re.M | re.S):
            pairs = (parameter.split() for parameter in inside.split(","))
            found[name] = Declaration(path.name, {label: kind for kind, label in pairs})
    return found


def source(file: str, dtype: str) -> str:
    """The text to compile for one data type.

    Headers are pasted in, because CuPy's cache of compiled code would not notice them change.
    """
    text = re.sub(r'^#include "(.+)"$', lambda match: read(match[1]), read(file), flags=re.M)
    return f"typedef {REALS[dtype]} real;\n{text}"


def read(file: str) -> str:
    return (FOLDER / file).read_text(encoding="utf-8")

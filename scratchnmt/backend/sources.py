"""Reading the files under kernels/: their text, and which arguments each kernel takes."""

import math
import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

FOLDER = Path(__file__).parent / "kernels"

DECLARATION = re.compile(
    r"^(?:MIRRORS\((\w+)\)\n)?GRID\((\w+), (\w+)\)\nKERNEL (\w+)\((.*?)\)", re.M | re.S
)
ELEMENTS: dict[str, Any] = {
    "Doubles": np.dtype(np.float64),
    "Ints": np.dtype(np.int32),
    "Number": None,
}


class Declaration(NamedTuple):
    """Of a hand-written kernel. kernels/common.cuh explains the words."""

    file: str
    kinds: list[str]  # the C++ type of each parameter
    by_strips: bool
    covered: int  # the parameter that the grid covers
    mirrors: str  # the digest of the Python function that it stands for, if there is one

    def real(self, arguments: tuple[Any, ...]) -> np.dtype[Any]:
        dtype: np.dtype[Any] = arguments[self.kinds.index("Reals")].layout.dtype
        return dtype

    def dtypes(self, arguments: tuple[Any, ...]) -> list[np.dtype[Any] | None]:
        return [ELEMENTS.get(kind, self.real(arguments)) for kind in self.kinds]

    def rows(self, arguments: tuple[Any, ...], strip: int) -> int:
        *outer, columns = arguments[self.covered].layout.shape
        return int(-(-columns // strip) if self.by_strips else math.prod(outer))


@cache
def declarations() -> dict[str, Declaration]:
    found = {}
    for path in sorted(FOLDER.glob("*.cu")):
        for mirrors, arrangement, covered, name, inside in DECLARATION.findall(read(path.name)):
            kinds, labels = zip(*map(str.split, inside.split(",")))
            by_strips = arrangement == "per_strip"
            found[name] = Declaration(
                path.name, [*kinds], by_strips, labels.index(covered), mirrors
            )
    return found


def with_words(header: str) -> str:
    """common.cuh, with a device's header in its place."""
    return read("common.cuh").replace("// The device's header comes here.", header)


def read(file: str) -> str:
    return (FOLDER / file).read_text(encoding="utf-8")

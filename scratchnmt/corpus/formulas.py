"""Cells that a spreadsheet would run as formulas, and the apostrophe that keeps them text."""

import re
from collections.abc import Iterable

_FORMULA = re.compile("('*)[-=+@－＝＋＠]")


def as_text(cell: str) -> str:
    """One that already has apostrophes there gets another, so that `unescaped` is exact."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unescaped(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def was_escaped(cells: Iterable[str]) -> bool:
    """Whether some cells would be formulas, and every one of them has its apostrophe."""
    apostrophes = [found[1] for found in map(_FORMULA.match, cells) if found]
    return bool(apostrophes) and all(apostrophes)

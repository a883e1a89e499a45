"""A translated line, with how far it can be trusted."""

from collections.abc import Sequence
from typing import NamedTuple


class Review(NamedTuple):
    """`_asdict()` is a line of the file that `translate --review` writes."""

    line: int  # counted from 1
    source: str
    translation: str
    confidence: float = 1.0  # from 0 to 1
    reasons: Sequence[str] = ()  # sentences that say why the line is doubted; none if it is not

"""What a search found for one sentence, as text and as pieces."""

from collections.abc import Sequence
from typing import NamedTuple

from scratchnmt.text.sentences import join_sentences


class Translation(NamedTuple):
    """A line that was blank or copied has no ids. A slot's piece is the text that it stands for."""

    text: str
    log_probability: float
    score: float  # after the length penalty
    source_ids: list[int]
    ids: list[int]
    source_pieces: list[str]
    pieces: list[str]
    source: str = ""
    cut_apart: bool = False  # whether its pieces were translated one by one


def text_of(sentences: Sequence[Translation]) -> str:
    texts = [sentence.text for sentence in sentences]
    return join_sentences(texts) if len(texts) > 1 else texts[0]


def joined(parts: list[list[Translation]]) -> list[Translation]:
    """The translations of a sentence. If it had to be cut, the one made of each part's best."""
    if len(parts) == 1:
        return parts[0]
    best = [part[0] for part in parts]
    _, totals, scores, *lists, _, _ = zip(*best)
    source_ids, ids, read, pieces = ([item for part in field for item in part] for field in lists)
    score, apart = sum(scores) / len(best), sum(bool(each.ids) for each in best) > 1
    return [
        Translation(text_of(best), sum(totals), score, source_ids, ids, read, pieces, "", apart)
    ]

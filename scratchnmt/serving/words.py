"""For each word of a translation, how much attention each word of the source had."""

from difflib import SequenceMatcher
from typing import Any

import numpy as np
import regex

from scratchnmt.backend import Array
from scratchnmt.serving.work import Looked
from scratchnmt.text.characters import UNSPACED
from scratchnmt.text.tokenizer_base import BYTE_PIECES, SPACE, SPECIAL_PIECES

FAINT = 0.05  # less attention than this is not shown

_WORD = regex.compile(rf"(?:(?![{UNSPACED}])[\w'’])+|\s+|\X")


def attended(line: str, looked: Looked) -> dict[str, Any]:
    """What the page draws of a line. The `source` words spell it, and the `target` its translation.

    A target word has the index of its sentence, and pairs of a source word's index and weight.
    """
    review, sentences = looked
    source, source_cover = _cover(line, [each.translation.source_pieces for each in sentences])
    target, target_cover = _cover(review.translation, [s.translation.pieces for s in sentences])
    words: list[dict[str, Any]] = [{"text": word} for word in target]
    for number, (rows, columns) in enumerate(zip(target_cover, source_cover)):
        alpha = sentences[number].attention
        for index in np.flatnonzero(rows.any(axis=1)):
            weights = np.zeros(0) if alpha is None else columns @ alpha[rows[index]].mean(axis=0)
            lit = [(int(n), round(float(weights[n]), 2)) for n in np.flatnonzero(weights > FAINT)]
            words[index] |= {"sentence": number, "weights": lit}
    return {
        "source": source,
        "target": words,
        "sentences": [{"q": each.source, "best": each.text} for each, _ in sentences],
        "reasons": review.reasons,
    }


def _cover(text: str, sentences: list[list[str]]) -> tuple[list[str], list[Array]]:
    """The text's words and, for each sentence, which (words, pieces) share a character.

    Tidying, unknown characters and bytes make the pieces differ a little from the text.
    """
    words = _WORD.findall(text)
    pieces = [_letters(piece) for sentence in sentences for piece in sentence]
    word_of = [n for n, word in enumerate(words) for char in word if not char.isspace()]
    piece_of = [n for n, piece in enumerate(pieces) for _ in piece]
    ours, theirs = (
        [c.lower() for c in "".join(each) if not c.isspace()] for each in (words, pieces)
    )
    cover = np.zeros((len(words), len(pieces)), bool)
    matcher = SequenceMatcher(None, ours, theirs, autojunk=False)
    for how, a, a_end, b, b_end in matcher.get_opcodes():
        if how == "equal":
            cover[word_of[a:a_end], piece_of[b:b_end]] = True
        elif how == "replace":
            cover[np.ix_(word_of[a:a_end], piece_of[b:b_end])] = True
    return words, np.split(cover, np.cumsum(list(map(len, sentences)))[:-1], axis=1)


def _letters(piece: str) -> str:
    unknown = piece in SPECIAL_PIECES or piece in BYTE_PIECES
    return "\ufffd" if unknown else "".join(piece.replace(SPACE, "").split())

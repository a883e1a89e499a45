"""What is suspect in a corpus, as far as the text alone can tell. Rules: docs/inspecting.md."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from scratchnmt.corpus.scripts import (
    is_composed,
    is_decomposed,
    sample_of,
    script_of,
    script_shares,
)
from scratchnmt.text.pairs import Pairs, share_a_sentence

Mask = NDArray[np.bool_]

DUPLICATE, COPY, RATIO = "duplicate", "untranslated copy", "odd length ratio"
SCRIPT, FORM = "wrong script", "other Unicode form"

MOST_RATIO = 3.0
"""How many times longer or shorter than expected a translation may be."""
USUAL_SHARE = 0.2
"""A script with this share of a side's letters belongs there. A line needs as much of those."""

_EDGES = " .!?。！？\"'"


def audit(pairs: Pairs, others: Mapping[str, Pairs]) -> dict[str, Mask]:
    """For each kind of fault, which pairs have it. `others` are the splits they may leak to."""
    copies = (s.casefold().strip(_EDGES) == t.casefold().strip(_EDGES) for s, t in pairs.rows())
    return {
        DUPLICATE: _repeats(pairs),
        COPY: _mask(copies),
        SCRIPT: _foreign(pairs.source) | _foreign(pairs.target),
        RATIO: _odd_lengths(pairs),
        FORM: _rarer_form(pairs.source) | _rarer_form(pairs.target),
        **{leak(name): share_a_sentence(pairs, other) for name, other in others.items()},
    }


def leak(split: str) -> str:
    return f"shares a sentence with {split}"


def _mask(values: Iterable[bool]) -> Mask:
    return np.fromiter(values, bool)


def _repeats(pairs: Pairs) -> Mask:
    """Every occurrence of a pair but its first."""
    keys = (hash(unicodedata.normalize("NFC", f"{s}\n{t}")) for s, t in pairs.rows())
    repeated = np.ones(len(pairs), bool)
    repeated[np.unique(np.fromiter(keys, np.int64), return_index=True)[1]] = False
    return repeated


def _odd_lengths(pairs: Pairs) -> Mask:
    """Each side is measured in its own median length. The margin spares very short sentences."""
    if not len(pairs):
        return _mask([])
    lengths = (np.fromiter(map(len, side), np.float32) for side in (pairs.source, pairs.target))
    source, target = (each / max(float(np.median(each)), 1) + 0.2 for each in lengths)
    return (source > MOST_RATIO * target) | (target > MOST_RATIO * source)


def _foreign(lines: Sequence[str]) -> Mask:
    sample = sample_of(lines)
    usual = {script for script, share in script_shares(sample).items() if share >= USUAL_SHARE}
    usual |= {"CJK"} if "KANA" in usual else set()
    # Most lines have no other letter than these, and need no counting.
    familiar = "".join(char for char in set(sample) if script_of(char) in usual)
    other_letter = re.compile(rf"[^\W\d_{familiar}]")

    def is_foreign(line: str) -> bool:
        shares = script_shares(line)
        return bool(shares) and sum(shares.get(script, 0) for script in usual) < USUAL_SHARE

    return _mask(other_letter.search(line) is not None and is_foreign(line) for line in lines)


def _rarer_form(lines: Sequence[str]) -> Mask:
    """Where some lines are composed and some decomposed, the kind that there are fewer of."""
    decomposed = _mask(map(is_decomposed, lines))
    if not decomposed.any():
        return decomposed
    composed = _mask(map(is_composed, lines)) & ~decomposed
    return composed if composed.sum() < decomposed.sum() else decomposed

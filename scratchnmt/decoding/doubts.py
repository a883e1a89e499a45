"""How far a translation can be trusted, and why not."""

import math
from collections.abc import Sequence

from scratchnmt.decoding.translation import Translation

THRESHOLD = 0.4


def judge(sentences: Sequence[Translation], lost: Sequence[str]) -> tuple[float, list[str]]:
    """A line's confidence, and the reasons to doubt it."""
    confidence = min(math.exp(t.log_probability / (len(t.ids) + 1)) for t in sentences)
    reasons = ["The model gives its translation a low probability."] * (confidence < THRESHOLD)
    reasons += [f"The translation lacks '{text}'." for text in lost]
    return round(confidence, 3), reasons

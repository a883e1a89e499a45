"""Choosing a trained model's default search on dev.

A model of little data tends to loop, and otherwise to stop too early. Banning repeats cures the
first and a stronger length penalty the second, but both would harm a model with neither fault.
"""

import logging
from dataclasses import replace
from functools import cache

from scratchnmt.decoding.metrics import chrf, length_ratio
from scratchnmt.decoding.translator import Translator
from scratchnmt.storage.folder import SearchDefaults
from scratchnmt.training.data.cache import TrainingData

log = logging.getLogger("scratchnmt")

MOST_PAIRS = 350
NO_REPEAT_NGRAM = 3
PENALTIES, HALVINGS = (1.0, 3.0), 4
LEAST_CHRF, LEAST_GAIN = 8.0, 0.3
"""No search rescues a model below the first, and a gain below the second may be chance."""


def tune_search(translator: Translator, data: TrainingData) -> SearchDefaults:
    """The search with the best chrF, which is discounted for any excess length that bought it."""
    stride = -(-len(data.dev_sources) // MOST_PAIRS)
    sources, targets = data.dev_sources[::stride], data.dev_targets[::stride]

    @cache
    def attempt(search: SearchDefaults) -> tuple[float, float]:
        lines = translator.translate(
            sources,
            length_penalty=search.length_penalty,
            no_repeat_ngram=search.no_repeat_ngram,
            warn=False,
        )
        length = length_ratio(lines, targets)
        return chrf(lines, targets) / max(length, 1), length

    usual = translator.metadata.search
    if attempt(usual)[0] < LEAST_CHRF:
        return usual
    tried, (low, high) = [replace(usual, no_repeat_ngram=NO_REPEAT_NGRAM)], PENALTIES
    for _ in range(HALVINGS):  # towards the penalty at which the lengths agree
        if abs(attempt(tried[-1])[1] - 1) < 0.02 or attempt(tried[0])[1] > 1:
            break
        tried.append(replace(tried[0], length_penalty=(middle := (low + high) / 2)))
        low, high = (middle, high) if attempt(tried[-1])[1] < 1 else (low, middle)
    best = max(tried, key=attempt)
    best = best if attempt(best)[0] > attempt(usual)[0] + LEAST_GAIN else usual
    log.info(
        "Chosen on dev for translating: --length-penalty %g --no-repeat-ngram %d",
        best.length_penalty,
        best.no_repeat_ngram,
    )
    return best

"""Choosing a trained model's default search on dev.

A model of little data tends to loop, and otherwise to stop too early. Banning repeats cures the
first and a stronger length penalty the second, but both would harm a model with neither fault.
"""

import logging
from dataclasses import replace

from scratchnmt.decoding.translator import Translator
from scratchnmt.evaluation.metrics import chrf, length_ratio
from scratchnmt.storage.folder import SearchDefaults
from scratchnmt.training.cache import TrainingData

log = logging.getLogger("scratchnmt")

MOST_PAIRS = 300
NO_REPEAT_NGRAM = 3
LENGTH_PENALTIES = 1.25, 1.5, 2.0, 3.0
LEAST_GAIN = 0.2  # in chrF


def tune_search(translator: Translator, data: TrainingData) -> SearchDefaults:
    """The search with the best chrF, which is discounted for any excess length that bought it."""
    stride = -(-len(data.dev_sources) // MOST_PAIRS)
    sources, targets = data.dev_sources[::stride], data.dev_targets[::stride]

    def attempt(search: SearchDefaults) -> tuple[float, float]:
        lines = translator.translate(
            sources,
            length_penalty=search.length_penalty,
            no_repeat_ngram=search.no_repeat_ngram,
            warn=False,
        )
        length = length_ratio(lines, targets)
        return chrf(lines, targets) / max(length, 1), length

    best = translator.description.search
    best_score = attempt(best)[0]
    banning = replace(best, no_repeat_ngram=NO_REPEAT_NGRAM)
    for search in banning, *(replace(banning, length_penalty=a) for a in LENGTH_PENALTIES):
        score, length = attempt(search)
        if score > best_score + LEAST_GAIN:
            best, best_score = search, score
        if length >= 1:
            break
    log.info(
        "Chosen on dev for translating: --length-penalty %g --no-repeat-ngram %d",
        best.length_penalty,
        best.no_repeat_ngram,
    )
    return best

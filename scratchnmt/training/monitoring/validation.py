"""Scoring the model on the dev set while it trains, and when to do so."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from scratchnmt.backend import Array
from scratchnmt.decoding.metrics import bleu, chrf
from scratchnmt.decoding.translator import Translator
from scratchnmt.layers import Weights
from scratchnmt.options import Options
from scratchnmt.training.data.cache import TrainingData
from scratchnmt.training.state import Progress

T = TypeVar("T")

MAX_BLEU_PAIRS = 2000
SAMPLES = 2
VALIDATION_SHARE = 0.1  # of a budget in minutes
TRIAL_PAIRS = 64
TELLING_BLEU = 5.0
"""Below this, BLEU rests on a handful of matches, and `--select-by auto` goes by chrF."""


class ValidationSchedule:
    """Every --valid-every steps, or else at each tenth of the budget that can afford it.

    Only a budget in minutes lets the clock decide, so that any other run repeats exactly.
    """

    def __init__(self, options: Options, share: float) -> None:
        self.options = options
        self.cost = 0.0  # the seconds that the next validation is expected to take
        self.last = share  # of the budget, spent when the last one began

    def due(self, progress: Progress, share: float) -> bool:
        if self.options.valid_every:
            return progress.step % self.options.valid_every == 0
        earned = VALIDATION_SHARE * (share - self.last) * 60 * self.options.max_minutes
        affordable = not self.options.max_minutes or self.cost <= earned
        return affordable and int(10 * share) > progress.validated_tenths

    def warm_up(self, translator: Translator, data: TrainingData) -> float:
        """Compile what a validation needs, and estimate its cost if the clock will decide."""
        by_clock = self.options.max_minutes and not self.options.valid_every
        for count in (1, TRIAL_PAIRS) if by_clock else (1,):
            rows = slice(None, None, -(-len(data.dev_sources) // count))
            part = TrainingData(data.train, data.dev_sources[rows], data.dev_targets[rows])
            _, seconds = timed(validate, translator, part, self.options.select_by)
        return seconds * len(data.dev_sources) / len(part.dev_sources)


def timed(task: Callable[..., T], *arguments: object) -> tuple[T, float]:
    """The task's result, and the seconds that it took."""
    began = time.perf_counter()
    return task(*arguments), time.perf_counter() - began


@contextmanager
def swapped(weights: Weights, values: Array | None) -> Iterator[None]:
    """Let the model use other values, such as the averaged ones, within a `with` block."""
    if values is None:
        yield
        return
    weights.grads[...] = weights.values  # between steps the gradient's buffer is free
    weights.values[...] = values
    try:
        yield
    finally:
        weights.values[...] = weights.grads
        weights.grads.fill(0)


def validate(
    translator: Translator, data: TrainingData, select_by: str
) -> tuple[dict[str, float], list[tuple[str, str]]]:
    """The dev scores, and a few sources with their translations. The search is greedy."""
    sources, targets = data.dev_sources, data.dev_targets
    with_bleu = select_by != "perplexity"
    scores = {"perplexity": translator.perplexity(sources, targets)}
    stride = -(-len(sources) // (MAX_BLEU_PAIRS if with_bleu else SAMPLES))
    sources, targets = sources[::stride], targets[::stride]
    translations = translator.translate(sources, beam_size=1, batch_size=512, warn=False)
    if with_bleu:
        scores["bleu"] = bleu(translations, targets, translator.metadata.languages[1])
        scores["chrf"] = chrf(translations, targets)
    pairs = list(zip(sources, translations))
    return scores, pairs[:: -(-len(pairs) // SAMPLES)]


def improves(scores: dict[str, float], best: dict[str, float], select_by: str = "bleu") -> bool:
    """Whether the chosen score is higher to one decimal; or is equal, at a lower perplexity."""
    if not best:
        return True
    if select_by == "auto":
        select_by = "bleu" if max(scores["bleu"], best["bleu"]) >= TELLING_BLEU else "chrf"

    def rank(result: dict[str, float]) -> tuple[float, float]:
        score = 0.0 if select_by == "perplexity" else result[select_by]
        return round(score, 1), -result["perplexity"]

    return rank(scores) > rank(best)


def stagnates(scores: dict[str, float], best: dict[str, float], select_by: str) -> bool:
    """Whether a validation brought no gain at all. Early on, only perplexity shows one."""
    return not improves(scores, best, select_by) and scores["perplexity"] >= best["perplexity"]

"""Scoring the model on the dev set while it trains."""

from collections.abc import Iterator
from contextlib import contextmanager

from scratchnmt.backend import Array
from scratchnmt.decoding.translator import Translator
from scratchnmt.evaluation.metrics import bleu, chrf
from scratchnmt.layers import Weights
from scratchnmt.training.cache import TrainingData

MAX_BLEU_PAIRS = 2000
SAMPLES = 2
TELLING_BLEU = 5.0
"""Below this, BLEU rests on a handful of matches, and `--select-by auto` goes by chrF."""


@contextmanager
def swapped(weights: Weights, values: Array | None) -> Iterator[None]:
    """Let the model use other values, such as the averaged ones, within a `with` block."""
    if values is None:
        yield
        return
    weights.grads[...] = weights.values  # between steps the gradient's buffer is free
    weights.values[...] = values
    weights.device.mirror(weights.values)
    try:
        yield
    finally:
        weights.values[...] = weights.grads
        weights.grads.fill(0)
        weights.device.mirror(weights.values)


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
        scores["bleu"] = bleu(translations, targets, translator.description.languages[1])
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

"""Scoring the model on the dev set while it trains."""

from collections.abc import Iterator
from contextlib import contextmanager

from scratchnmt.backend import Array
from scratchnmt.decoding.translator import Translator
from scratchnmt.evaluation.metrics import bleu
from scratchnmt.layers import Weights
from scratchnmt.training.cache import TrainingData

MAX_BLEU_PAIRS = 2000
SAMPLES = 2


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
    translator: Translator, data: TrainingData, with_bleu: bool
) -> tuple[dict[str, float], list[tuple[str, str]]]:
    """The dev scores, and a few sources with their translations. The search is greedy."""
    sources, targets = data.dev_sources, data.dev_targets
    scores = {"perplexity": translator.perplexity(sources, targets)}
    stride = -(-len(sources) // (MAX_BLEU_PAIRS if with_bleu else SAMPLES))
    sources, targets = sources[::stride], targets[::stride]
    translations = translator.translate(sources, beam_size=1, batch_size=512)
    if with_bleu:
        scores["bleu"] = bleu(translations, targets)
    pairs = list(zip(sources, translations))
    return scores, pairs[:: -(-len(pairs) // SAMPLES)]


def improves(scores: dict[str, float], best: dict[str, float]) -> bool:
    """Whether BLEU, if measured, is higher to one decimal; or is equal, at a lower perplexity."""

    def rank(result: dict[str, float]) -> tuple[float, float]:
        return round(result.get("bleu", 0.0), 1), -result["perplexity"]

    return not best or rank(scores) > rank(best)

"""One system on one test set: the figures of `scratchnmt evaluate`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics.chrf import CHRF

from scratchnmt.corpus.scripts import in_one_form
from scratchnmt.decoding.metrics import (
    all_scores,
    bleu_metric,
    corpus_score,
    length_ratio,
    signature,
)
from scratchnmt.errors import UserError
from scratchnmt.evaluation.bootstrap import Metric, interval, line_counts, resampled
from scratchnmt.text.pairs import Pairs


def evaluate(
    pairs: Pairs,
    translations: Sequence[str],
    perplexity: float,
    language: str = "",
    lowercase: bool = False,
) -> dict[str, Any]:
    """The object of `evaluate --json`. `language` is that of the references."""
    references = pairs.target
    if not references:
        raise UserError("The test set is empty. Give at least one pair.")
    translations, references = in_one_form(translations, references)
    scores = all_scores(translations, references, lowercase, language)
    scores |= {"perplexity": perplexity, "sentences": len(pairs)}
    metrics: dict[str, Metric] = {
        "bleu": bleu_metric(references, lowercase, language),
        "chrf": CHRF(lowercase=lowercase),
    }
    for name, metric in metrics.items():
        counts = line_counts(metric, translations, references)
        spread = interval(resampled(metric, counts[np.newaxis])[0])
        scores[f"{name}_interval"] = [spread.low, spread.high]
        scores[f"copy_{name}"] = corpus_score(metric, *in_one_form(pairs.source, references))
    with_words = CHRF(word_order=2, lowercase=lowercase)
    return scores | {
        "chrf++": corpus_score(with_words, translations, references),
        "chrf++_signature": signature(with_words),
        "length_ratio": length_ratio(translations, references),
    }


def worst_lines(
    pairs: Pairs, translations: Sequence[str], count: int, lowercase: bool = False
) -> list[dict[str, Any]]:
    """The translations with the lowest chrF of their own, lowest first."""
    metric = CHRF(lowercase=lowercase)
    translations, references = in_one_form(translations, pairs.target)
    lines = [
        {"line": number, "chrf": metric.sentence_score(translation, [reference]).score}
        | {"source": source, "reference": reference, "translation": translation}
        for number, (source, reference, translation) in enumerate(
            zip(pairs.source, references, translations), 1
        )
        if reference.strip()
    ]
    return sorted(lines, key=lambda line: line["chrf"])[:count]

"""One system on one test set: the figures of `scratchnmt evaluate`, and what may distort them."""

import logging
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics.chrf import CHRF

from scratchnmt.corpus.scripts import is_composed, is_decomposed
from scratchnmt.decoding.metrics import (
    all_scores,
    bleu_metric,
    chrf,
    corpus_score,
    length_ratio,
    signature,
)
from scratchnmt.errors import UserError
from scratchnmt.evaluation.bootstrap import Metric, interval, line_counts, resampled
from scratchnmt.text.pairs import Pairs

log = logging.getLogger("scratchnmt")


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
    warn_if_forms_differ(translations, references)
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
        scores[f"copy_{name}"] = corpus_score(metric, pairs.source, references)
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
    lines = [
        {"line": number, "chrf": metric.sentence_score(translation, [reference]).score}
        | {"source": source, "reference": reference, "translation": translation}
        for number, ((source, reference), translation) in enumerate(
            zip(pairs.rows(), translations), 1
        )
        if reference.strip()
    ]
    return sorted(lines, key=lambda line: line["chrf"])[:count]


def warn_if_forms_differ(translations: Sequence[str], references: Sequence[str]) -> None:
    """An accent that is a character of its own looks the same, and matches nothing."""
    writes_nfd = sum(map(is_decomposed, translations)) > sum(map(is_composed, translations))
    other, name, own = (is_composed, "NFC", "NFD") if writes_nfd else (is_decomposed, "NFD", "NFC")
    count = sum(map(other, references))
    if count and 2 * sum(map(other, translations)) < count:
        alike = (
            [unicodedata.normalize("NFC", x) for x in side] for side in (translations, references)
        )
        log.warning(
            f"{count:,} of {len(references):,} references are in the Unicode form {name}, but the "
            f"model writes {own}, so their accented letters cannot match. Normalise them to {own}: "
            f"in one form, chrF is {chrf(*alike):.1f}."
        )

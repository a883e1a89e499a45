"""How much a score owes to the choice of test sentences: scores of resampled test sets.

A corpus's score is a function of counts that add up over its lines, so each line is counted once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sacrebleu import extract_char_ngrams
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from scratchnmt.backend import Array

RESAMPLES, SEED = 1000, 1

Metric = BLEU | CHRF


@dataclass(frozen=True)
class Score:
    """A score, and the range of the middle 95% of its bootstrap resamples."""

    value: float
    low: float
    high: float


def line_counts(metric: Metric, hypotheses: Sequence[str], references: Sequence[str]) -> Array:
    """The n-gram counts of each line, (lines, n)."""
    lines = list(zip(hypotheses, references, strict=True))
    if isinstance(metric, BLEU):
        found = (metric.corpus_score([written], [[wanted]]) for written, wanted in lines)
        return np.array([[s.sys_len, s.ref_len, *s.counts, *s.totals] for s in found])
    if metric.lowercase:
        lines = [(written.lower(), wanted.lower()) for written, wanted in lines]
    orders = range(1, metric.char_order + 1)
    return np.array([[c for n in orders for c in _matches(*line, n)] for line in lines])


def _matches(hypothesis: str, reference: str, n: int) -> tuple[int, int, int]:
    """Character n-grams: how many were written, how many were wanted, and how many are both."""
    written, wanted = extract_char_ngrams(hypothesis, n), extract_char_ngrams(reference, n)
    return written.total() if wanted else 0, wanted.total(), (written & wanted).total()


def score_of(metric: Metric, counts: list[int]) -> float:
    """From the sum of some lines' counts. sacreBLEU offers this for BLEU, but not for chrF."""
    if isinstance(metric, BLEU):
        written, wanted, *ngrams = counts
        return BLEU.compute_bleu(
            ngrams[:4], ngrams[4:], written, wanted, metric.smooth_method
        ).score
    orders = [order for order in zip(counts[::3], counts[1::3], counts[2::3]) if all(order[:2])]
    if not any(both for _, _, both in orders):
        return 0.0
    precision = sum(both / written for written, _, both in orders) / len(orders)
    recall = sum(both / wanted for _, wanted, both in orders) / len(orders)
    weight = metric.beta**2
    return 100 * ((1 + weight) * precision * recall / (weight * precision + recall))


def resampled(metric: Metric, counts: Array) -> Array:
    """From each line's n-gram counts (systems, lines, n), scores (systems, 1 + RESAMPLES).

    The first is that of the lines as they are. Each of the others is that of as many lines drawn
    with replacement, the same ones for every system.
    """
    rng, lines = np.random.default_rng(SEED), counts.shape[1]
    totals = [counts.sum(axis=1)]
    for _ in range(RESAMPLES):
        totals.append(np.bincount(rng.integers(lines, size=lines), minlength=lines) @ counts)
    return np.array([[score_of(metric, row) for row in total.tolist()] for total in totals]).T


def interval(scores: Array) -> Score:
    return Score(float(scores[0]), *np.quantile(scores[1:], [0.025, 0.975]).tolist())


def p_value(scores: Array, baseline: Array) -> float:
    """How often the resampled difference strays from the real one by as much as that is from 0.

    A tie counts, so that equal systems get 1. sacreBLEU's own test leaves ties out, and finds a
    system significantly different from itself.
    """
    real, drawn = scores[0] - baseline[0], scores[1:] - baseline[1:]
    return (1 + int(np.count_nonzero(np.abs(drawn - real) >= abs(real)))) / (1 + len(drawn))

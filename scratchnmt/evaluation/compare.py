"""Several systems on one test set: scores overall and by source length, and how sure they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from sacrebleu.metrics.chrf import CHRF

from scratchnmt.backend import Array
from scratchnmt.corpus.scripts import in_one_form
from scratchnmt.decoding.metrics import bleu_metric, bleu_tokenizer, signature
from scratchnmt.evaluation.bootstrap import Metric, Score, interval, line_counts, p_value, resampled
from scratchnmt.evaluation.seeds import t_test
from scratchnmt.text.pairs import Pairs
from scratchnmt.text.sentences import join_sentences

BANDS, FEWEST_LINES = 6, 20  # about this many bands of length, and this many lines in the thinnest


@dataclass(frozen=True)
class Result:
    """One system under one metric."""

    overall: Score
    by_length: list[Score]


@dataclass(frozen=True)
class GroupResult:
    """Runs that differ only in their seed, under one metric."""

    mean: float
    deviation: float | None  # the standard one, between the runs
    p_value: float | None  # of the difference from the first group, if both have several runs


@dataclass(frozen=True)
class Band:
    """The lines whose sources have these lengths."""

    shortest: int
    longest: int
    mean: float
    lines: int

    def __str__(self) -> str:
        return f"{self.shortest}" + (f"-{self.longest}" if self.longest > self.shortest else "")


@dataclass(frozen=True)
class Comparison:
    names: list[str]
    sentences: int  # in the overall scores
    unit: str  # of length
    bands: list[Band]
    results: dict[str, list[Result]]  # for BLEU and chrF, in the order of the names
    signatures: dict[str, str]
    groups: list[list[int]]  # indices into the names
    group_results: dict[str, list[GroupResult]]


def joined(pairs: Pairs, size: int) -> Pairs:
    """Each `size` consecutive pairs as one. Those left over at the end are dropped."""
    source, target = (
        [join_sentences(side[i : i + size]) for i in range(0, len(side) - size + 1, size)]
        for side in (pairs.source, pairs.target)
    )
    return Pairs(source, target)


def lengthened(pairs: Pairs, most: int) -> Pairs:
    """The pairs as they are, then all of them again in twos, and so on up to `most` at a time."""
    parts = [pairs, *(joined(pairs, size) for size in range(2, most + 1))]
    return Pairs([s for p in parts for s in p.source], [t for p in parts for t in p.target])


def source_lengths(lines: Sequence[str]) -> tuple[Array, str]:
    """Lengths that depend on no model's tokenizer, and their unit."""
    if bleu_tokenizer(lines) != "13a":  # written without spaces
        return np.array([len("".join(line.split())) for line in lines]), "characters"
    return np.array([len(line.split()) for line in lines]), "words"


def group_by_length(lengths: Array) -> list[Array]:
    """The indices in each band. Bands end at round numbers, and a thin one joins its neighbour."""
    usual = np.quantile(lengths, 0.95)
    widths = (digit * 10**power for power in count() for digit in (1, 2, 5))
    width = next(width for width in widths if width * BANDS >= usual)
    steps, enough = -(-lengths // width), min(FEWEST_LINES, max(1, len(lengths) // BANDS))
    groups, left = [], np.arange(len(lengths))
    for step in np.unique(steps):
        inside = steps[left] <= step
        if min(inside.sum(), (~inside).sum()) >= enough:
            groups.append(left[inside])
            left = left[~inside]
    return [*groups, left]


def compare(
    systems: Sequence[tuple[str, Sequence[str]]],
    pairs: Pairs,
    sentences: int,
    lowercase: bool = False,
    language: str = "",
    seeds: list[list[int]] | None = None,
) -> Comparison:
    """Score each named system's translations of `pairs`. `seeds` groups the runs of one recipe.

    Only the first `sentences` count overall. The rest, from `lengthened`, repeat their text, which
    would pass for new evidence in the significance test.
    """
    for name, lines in systems:
        if len(lines) != len(pairs):  # sacreBLEU would score the shorter list in silence
            raise ValueError(f"{name} has {len(lines)} translations for {len(pairs)} references")
    lengths, unit = source_lengths(pairs.source)
    groups, seeds = group_by_length(lengths), seeds or [[i] for i in range(len(systems))]
    bands = [
        Band(int(found.min()), int(found.max()), float(found.mean()), len(found))
        for found in (lengths[group] for group in groups)
    ]
    metrics: dict[str, Metric] = {
        "BLEU": bleu_metric(pairs.target, lowercase, language),
        "chrF": CHRF(lowercase=lowercase),
    }
    results, group_results = {}, {}
    for title, metric in metrics.items():
        counts = np.array(
            [line_counts(metric, *in_one_form(lines, pairs.target)) for _, lines in systems]
        )
        overall = resampled(metric, counts[:, :sentences])
        by_length = [resampled(metric, counts[:, group]) for group in groups]
        results[title] = [
            Result(interval(scores), [interval(band[index]) for band in by_length])
            for index, scores in enumerate(overall)
        ]
        group_results[title] = [
            _judged(overall[runs], overall[seeds[0]] if index else None)
            for index, runs in enumerate(seeds)
        ]
    signatures = {title: signature(metric) for title, metric in metrics.items()}
    names = [name for name, _ in systems]
    return Comparison(names, sentences, unit, bands, results, signatures, seeds, group_results)


def _judged(runs: Array, baseline: Array | None) -> GroupResult:
    """From scores (runs, 1 + RESAMPLES). Neither the seeds nor the sentences may explain a gap."""
    scores, p = runs[:, 0], None
    if baseline is not None and min(len(runs), len(baseline)) > 1:
        p = max(t_test(scores, baseline[:, 0]), p_value(runs.mean(axis=0), baseline.mean(axis=0)))
    return GroupResult(
        float(scores.mean()), float(scores.std(ddof=1)) if len(runs) > 1 else None, p
    )

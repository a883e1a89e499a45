"""A whole corpus under audit: each pair's place and faults, and which pairs to keep."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scratchnmt.corpus.audit import COPY, FORM, Mask, audit
from scratchnmt.corpus.languages import UNNAMED, is_well_known, language_code, warn_if_swapped
from scratchnmt.corpus.locate import SPLITS
from scratchnmt.corpus.reading import all_pairs, read_split
from scratchnmt.corpus.scripts import in_form, usual_form
from scratchnmt.corpus.spec import DataSpec
from scratchnmt.errors import UserError
from scratchnmt.text.pairs import Pairs, why_unusable

Scores = NDArray[np.float64]

UNLIKELY = "unlikely under the model"
MISMATCHED_PAIRS = 1000
SHARE_OF_THE_WAY = 0.4
DEVIATIONS = 2.5


class Entry(NamedTuple):
    file: str
    line: int
    source: str
    target: str


@dataclass
class Split:
    entries: list[Entry]
    pairs: Pairs
    faults: dict[str, Mask]
    scores: Scores  # a model's log-likelihood of each target, for each of its pieces; else empty

    def found(self) -> Iterator[tuple[str, list[int]]]:
        """Each fault, with the indices of its pairs. The unlikely ones come least likely first."""
        for fault, mask in self.faults.items():
            places = np.flatnonzero(mask).tolist()
            yield (
                fault,
                sorted(places, key=self.scores.__getitem__) if fault == UNLIKELY else places,
            )


@dataclass
class Inspection:
    languages: tuple[str, str]
    splits: dict[str, Split]
    threshold: float | None = None

    def reasons(self) -> Iterator[list[str]]:
        """For each training pair, why it should be left out. A pair to keep has no reason."""
        one_language = len(set(map(language_code, self.languages))) == 1
        harmless = {FORM, COPY} if one_language else {FORM}
        faults = {k: v for k, v in self.splits["train"].faults.items() if k not in harmless}
        for row in zip(*(mask.tolist() for mask in faults.values())):
            yield [fault for fault, found in zip(faults, row) if found]

    def table(self, which: str) -> tuple[list[str], list[list[str]]]:
        """The header and the rows of the `kept`, the `rejected` or the `ranked` training pairs."""
        train = self.splits["train"]
        names = list(self.languages if all(map(is_well_known, self.languages)) else UNNAMED)
        sides = (
            in_form(side, usual_form(side)) for side in (train.pairs.source, train.pairs.target)
        )
        entries = (e._replace(source=s, target=t) for e, s, t in zip(train.entries, *sides))
        judged = list(zip(entries, self.reasons()))
        if which == "kept":
            return names, [[e.source, e.target] for e, why in judged if not why]
        header = [*names, "file", "line", "reasons"]
        rows = [[e.source, e.target, e.file, str(e.line), "; ".join(why)] for e, why in judged]
        if self.threshold is not None:
            header.append("score")
            rows = [[*row, f"{score:.4f}"] for row, score in zip(rows, train.scores)]
        if which == "ranked":
            return header, [rows[index] for index in train.scores.argsort(kind="stable")]
        return header, [row for row, (_, why) in zip(rows, judged) if why]

    def rank(self, score: Callable[[Pairs], Scores], threshold: float | None) -> None:
        """Score the training pairs with a model, and find the unlikely ones."""
        train = self.splits["train"]
        train.scores = score(train.pairs)
        if threshold is None:
            threshold = natural_threshold(train.scores, score(mismatched(train.pairs)))
        self.threshold, train.faults[UNLIKELY] = threshold, train.scores < threshold


def inspect(spec: DataSpec) -> Inspection:
    tables = {"train": read_split(spec, "train")}
    languages = tables["train"][0].languages
    tables |= {name: found for name in SPLITS[1:] if (found := read_split(spec, name, languages))}
    for table in tables["train"]:
        warn_if_swapped(table.name, table.pairs, table.languages)
    splits: dict[str, Split] = {}
    for name in reversed(tables):  # a leak counts against train before dev, and dev before test
        entries = [
            Entry(table.name, line, source.strip(), target.strip())
            for table in tables[name]
            for line, (source, target) in zip(table.lines, table.pairs.rows())
        ]
        pairs = Pairs([entry.source for entry in entries], [entry.target for entry in entries])
        others = {other: all_pairs(tables[other]) for other in reversed(splits)}
        splits[name] = Split(entries, pairs, _faults(pairs, others), np.zeros(0))
    if not splits["train"].entries:
        raise UserError(f"{spec.name} holds no pairs. Check the files.")
    return Inspection(languages, dict(reversed(splits.items())))


def _faults(pairs: Pairs, others: dict[str, Pairs]) -> dict[str, Mask]:
    """The pairs that training drops, and the audit of the rest, which is what `train` prints."""
    unusable = np.array([why_unusable(*row) or "" for row in pairs.rows()], object)
    faults = {str(reason): unusable == reason for reason in sorted(set(unusable) - {""})}
    usable = np.flatnonzero(unusable == "")
    for fault, found in audit(pairs.take(usable.tolist()), others).items():
        faults[fault] = np.zeros(len(pairs), bool)
        faults[fault][usable] = found
    return faults


def mismatched(pairs: Pairs) -> Pairs:
    """A sample of the sources, each with the target of the next one in the sample."""
    chosen = np.random.default_rng(0).permutation(len(pairs))[:MISMATCHED_PAIRS]
    return Pairs(pairs.take(chosen.tolist()).source, pairs.take(np.roll(chosen, 1).tolist()).target)


def natural_threshold(scores: Scores, of_mismatched: Scores) -> float:
    """Below it, a pair is well on the way to scoring as a mismatched one, and is an outlier too.

    It need not go the whole way: a model that trained on a wrong pair has half learnt it. The
    second condition keeps a weak model, which finds every pair unlikely, from rejecting many.
    """
    lower, median, upper = np.quantile(scores, [0.25, 0.5, 0.75])
    deviation = (upper - lower) / 1.349  # the standard one, were the scores normal
    gap = median - np.median(of_mismatched)
    return float(median - max(SHARE_OF_THE_WAY * gap, DEVIATIONS * deviation))

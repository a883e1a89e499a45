"""How well a model's confidence picks out its bad translations.

    python benchmarks/doubts.py MODEL DATA [--split dev] [--other NTREX]

DATA is a folder of splits. --other is another such folder, of text that the model cannot translate.
"""

import re
from collections import Counter
from pathlib import Path

import click
import numpy as np
from sacrebleu.metrics.chrf import CHRF

import scratchnmt
from scratchnmt.decoding.metrics import bleu
from scratchnmt.text.lines import read_lines


def auc(scores, better) -> float:
    """The chance that one of the better lines has a higher score than one of the others."""
    difference = scores[better][:, None] - scores[~better]
    return float(np.mean((difference > 0) + (difference == 0) / 2))


def reasons(reviews) -> str:
    kinds = (
        re.sub(r",? ?(above all at )?'.*'.*?(?=\.| is )", " X", r)
        for each in reviews
        for r in each.reasons
    )
    return "".join(f"\n  {count:5} {kind}" for kind, count in Counter(kinds).most_common())


@click.command()
@click.argument("folder", metavar="MODEL")
@click.argument("data", type=click.Path(path_type=Path))
@click.option("--split", default="test")
@click.option("--other", type=click.Path(path_type=Path))
def main(folder: str, data: Path, split: str, other: Path | None) -> None:
    model = scratchnmt.load(folder)
    sources, targets = (list(read_lines(data / f"{split}.{n}")) for n in model.metadata.languages)
    reviews, metric = model.review(sources), CHRF()
    texts = [each.translation for each in reviews]
    chrf = np.array([metric.sentence_score(a, [b]).score for a, b in zip(texts, targets)])
    better, doubted = chrf > np.quantile(chrf, 0.25), np.array([bool(r.reasons) for r in reviews])
    own = np.array([best.score for (best,) in model.n_best(sources, 1)])
    print(f"BLEU {bleu(texts, targets):.2f}")
    print(f"AUC of the confidence: {auc(np.array([r.confidence for r in reviews]), better):.3f}")
    print(f"AUC of the search's score: {auc(own, better):.3f}")
    for name, chosen in ("all", chrf >= 0), ("worst quarter", ~better), ("chrF > 80", chrf > 80):
        print(f"Doubted, of {name}: {doubted[chosen].sum()} of {chosen.sum()}")
    print("Reasons:", reasons(reviews))
    if other:
        reviews = model.review(read_lines(other / f"test.{model.metadata.languages[0]}"))
        count = sum(bool(each.reasons) for each in reviews)
        print(f"Doubted, of {other.name}: {count} of {len(reviews)}", reasons(reviews))


if __name__ == "__main__":
    main()

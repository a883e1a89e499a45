"""BLEU and chrF, by sacreBLEU, against references as they are in the file."""

from collections.abc import Sequence
from typing import Any

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from scratchnmt.text.sentences import is_chinese


def bleu_metric(references: Sequence[str], lowercase: bool = False) -> BLEU:
    """The default tokenizer cuts only at spaces and punctuation, and would score Chinese 0."""
    return BLEU(lowercase=lowercase, tokenize="zh" if is_chinese(references) else "13a", force=True)


def corpus_score(metric: Any, hypotheses: Sequence[str], references: Sequence[str]) -> float:
    if len(hypotheses) != len(references):  # sacreBLEU would score the shorter list in silence
        raise ValueError(f"{len(hypotheses)} translations for {len(references)} references")
    return float(metric.corpus_score(list(hypotheses), [list(references)]).score)


def bleu(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    return corpus_score(bleu_metric(references), hypotheses, references)


def all_scores(
    hypotheses: Sequence[str], references: Sequence[str], lowercase: bool = False
) -> dict[str, Any]:
    """`bleu`, `chrf`, and the signatures that say how each was computed."""
    words, characters = bleu_metric(references, lowercase), CHRF(lowercase=lowercase)
    return {
        "bleu": corpus_score(words, hypotheses, references),
        "chrf": corpus_score(characters, hypotheses, references),
        "signature": str(words.get_signature()),
        "chrf_signature": str(characters.get_signature()),
    }

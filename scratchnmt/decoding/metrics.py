"""BLEU and chrF, by sacreBLEU, against references as they are in the file."""

from collections.abc import Sequence
from typing import Any

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from scratchnmt.corpus.languages import language_code
from scratchnmt.corpus.scripts import sample_of, script_shares
from scratchnmt.text.sentences import is_chinese

UNSPACED_SCRIPTS = "KANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN", "YI", "TAI", "JAVANESE"


def bleu_tokenizer(references: Sequence[str], language: str = "") -> str:
    """The usual `13a` cuts only at spaces and punctuation, and scores text without spaces 0."""
    shares = script_shares(sample_of(references))
    if sum(shares.get(script, 0) for script in UNSPACED_SCRIPTS) > 0.2:
        return "char"
    if not is_chinese(references):
        return "13a"
    return "char" if language and language_code(language) == "ja" else "zh"


def bleu_metric(references: Sequence[str], lowercase: bool = False, language: str = "") -> BLEU:
    return BLEU(lowercase=lowercase, tokenize=bleu_tokenizer(references, language), force=True)


def corpus_score(metric: Any, hypotheses: Sequence[str], references: Sequence[str]) -> float:
    if len(hypotheses) != len(references):  # sacreBLEU would score the shorter list in silence
        raise ValueError(f"{len(hypotheses)} translations for {len(references)} references")
    return float(metric.corpus_score(list(hypotheses), [list(references)]).score)


def signature(metric: Any) -> str:
    corpus_score(metric, ["."], ["."])  # until it has scored, it cannot say how many references
    return str(metric.get_signature())


def bleu(hypotheses: Sequence[str], references: Sequence[str], language: str = "") -> float:
    return corpus_score(bleu_metric(references, language=language), hypotheses, references)


def chrf(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    return corpus_score(CHRF(), hypotheses, references)


def length_ratio(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    """In characters other than spaces, which is what chrF counts."""
    written, wanted = (len("".join("".join(side).split())) for side in (hypotheses, references))
    return written / max(wanted, 1)


def all_scores(
    hypotheses: Sequence[str],
    references: Sequence[str],
    lowercase: bool = False,
    language: str = "",
) -> dict[str, Any]:
    """`bleu`, `chrf`, and the signatures that say how each was computed."""
    words, characters = bleu_metric(references, lowercase, language), CHRF(lowercase=lowercase)
    return {
        "bleu": corpus_score(words, hypotheses, references),
        "chrf": corpus_score(characters, hypotheses, references),
        "signature": signature(words),
        "chrf_signature": signature(characters),
    }

"""The few lines printed before training, where a misread corpus shows."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress

import numpy as np

from scratchnmt.corpus.audit import audit
from scratchnmt.corpus.reading import all_pairs, read_split
from scratchnmt.corpus.splits import Corpus
from scratchnmt.errors import UserError
from scratchnmt.text.encoded import EncodedPairs, Sentences
from scratchnmt.text.ids import UNK
from scratchnmt.text.pairs import MAX_DEV_PAIRS
from scratchnmt.text.tokenizer_base import one_line
from scratchnmt.text.tokenizers import Tokenizer

_SHOWN_CHARS = 200


def describe(
    corpus: Corpus,
    encoded_train: EncodedPairs,
    dropped: Counter[str],
    src_tok: Tokenizer,
    tgt_tok: Tokenizer,
) -> list[str]:
    """`dropped` is what `encode_pairs` left out; the corpus's own drops are added to it."""
    source, target = corpus.languages
    first = corpus.first_pair or (corpus.train.source[0], corpus.train.target[0])
    held_out = " held out" if corpus.whole else ""
    rows = [("Corpus", f"{corpus.name}, {source} to {target}")]
    if corpus.credit:
        rows.append(("", corpus.credit))
    head = labelled(rows) + first_pair(*first, corpus.languages)
    rows = [
        ("Pairs", f"{len(encoded_train):,} for training, {len(corpus.dev):,}{held_out} for dev")
    ]
    if corpus.synthetic:
        rows.append(("", f"{corpus.synthetic:,} of those read for training are synthetic"))
    rows.append(("Dropped", _reasons(corpus.dropped + dropped)))
    if corpus.dev_dropped:
        rows.append(("", f"from dev: {_reasons(corpus.dev_dropped)}"))
    if corpus.normalised:
        rows.append(("Mended", f"{corpus.normalised:,} pairs were in another Unicode form"))
    rows.append(("Suspect", _suspect(corpus)))
    dev = corpus.dev.take(range(min(len(corpus.dev), 10 * MAX_DEV_PAIRS)))
    rows += [
        ("Source", _side(encoded_train.source, src_tok, src_tok.encode_all(dev.source))),
        ("Target", _side(encoded_train.target, tgt_tok, tgt_tok.encode_all(dev.target))),
        ("Overlap", _overlap(corpus)),
    ]
    return head + labelled(rows)


def first_pair(source: str, target: str, languages: tuple[str, str]) -> list[str]:
    shown = [
        f"{language}: {shortened(text)}" for language, text in zip(languages, (source, target))
    ]
    return labelled([("First pair", shown[0]), ("", shown[1])])


def labelled(rows: list[tuple[str, str]]) -> list[str]:
    return [f"{label:<12}{text}" for label, text in rows]


def shortened(text: str) -> str:
    return one_line(text[:_SHOWN_CHARS]) + ("..." if len(text) > _SHOWN_CHARS else "")


def _reasons(dropped: Counter[str]) -> str:
    if not dropped:
        return "none"
    reasons = "; ".join(f"{reason}: {count:,}" for reason, count in dropped.most_common())
    return f"{dropped.total():,} ({reasons})"


def _suspect(corpus: Corpus) -> str:
    """The counts of `scratchnmt inspect`, for the real pairs before any was held out."""
    pairs = corpus.whole or corpus.train.take(range(len(corpus.train) - corpus.synthetic))
    others = {} if corpus.whole else {"dev": corpus.dev}
    if corpus.spec and not corpus.spec.is_download:  # no download is made for this alone
        with suppress(UserError):  # nor does a faulty test split stop training
            others["test"] = all_pairs(read_split(corpus.spec, "test", corpus.languages))
    counts = [
        f"{fault}: {n:,}" for fault, mask in audit(pairs, others).items() if (n := mask.sum())
    ]
    return (
        f"{'; '.join(counts)}. These are kept; `scratchnmt inspect` shows them."
        if counts
        else "none"
    )


def _side(train: Sentences, tokenizer: Tokenizer, dev: list[list[int]]) -> str:
    unknown = sum(ids.count(UNK) for ids in dev) / max(sum(map(len, dev)), 1)
    mean, longest = len(train.ids) / max(len(train), 1), np.max(train.lengths, initial=0)
    return (
        f"vocabulary {len(tokenizer):,}; {mean:.1f} pieces a sentence, at most {longest}; "
        f"{unknown:.2%} of dev unknown"
    )


def _overlap(corpus: Corpus) -> str:
    seen = set(corpus.dev.source).intersection(corpus.train.source)
    count = sum(line in seen for line in corpus.dev.source)
    return f"{count:,} of {len(corpus.dev):,} dev source sentences are also in training"

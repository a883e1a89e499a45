"""Load the corpora that the data flags name, as training and dev pairs."""

from __future__ import annotations

import hashlib
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from scratchnmt.corpus import demo, downloads
from scratchnmt.corpus.delimited import QUOTINGS
from scratchnmt.corpus.files import Table
from scratchnmt.corpus.languages import warn_if_swapped
from scratchnmt.corpus.leakage import NO_PAIRS, History, Reserved, held_out_splits
from scratchnmt.corpus.locate import SPLITS, files_of, stated_languages
from scratchnmt.corpus.reading import all_pairs, read_aligned, read_split
from scratchnmt.corpus.scripts import Form, in_form, usual_form
from scratchnmt.corpus.spec import DataSpec
from scratchnmt.errors import UserError
from scratchnmt.text.pairs import (
    MAX_DEV_PAIRS,
    Pairs,
    content_hash,
    dev_size,
    drop_unusable,
    hold_out,
    share_a_sentence,
)

__all__ = [
    "QUOTINGS",
    "SPLITS",
    "Corpus",
    "DataSpec",
    "Pairs",
    "in_memory",
    "load_corpus",
    "load_split",
    "quick_fingerprint",
    "read_aligned",
]

log = logging.getLogger("scratchnmt")


@dataclass(frozen=True)
class Corpus:
    train: Pairs
    dev: Pairs
    languages: tuple[str, str]
    name: str
    dropped: Counter[str] = field(default_factory=Counter)  # training rows, by reason
    dev_dropped: Counter[str] = field(default_factory=Counter)
    first_pair: tuple[str, str] | None = None  # of the training files, wherever it went
    credit: str = ""
    whole: Pairs | None = None  # train and dev in their files' order, if dev was held out
    synthetic: int = 0  # how many pairs at the end of `train` a model wrote
    spec: DataSpec | None = None
    history: History = field(default_factory=History)
    normalised: int = 0  # how many training pairs were in another Unicode form

    @cached_property
    def vocabulary_text(self) -> Pairs:
        """What seed 1 trains on, so that runs with any seed share vocabularies for an ensemble."""
        if not self.whole:
            return self.train
        added = self.train.take(range(len(self.train) - self.synthetic, len(self.train)))
        return hold_out(self.whole, 1)[0] + added

    @cached_property
    def reserved(self) -> Reserved:
        """The sentences of every dev and test set that this run knows."""
        splits = held_out_splits(self.spec, self.languages) if self.spec else []
        return Reserved(sum(splits, self.dev + self.history.dev + self.history.test))

    def with_synthetic(self, pairs: Pairs) -> Corpus:
        """With these pairs added to training, except any with a sentence of dev or test."""
        dropped = self.dropped.copy()
        pairs = _in_forms(drop_unusable(pairs, dropped), _forms(self.train))
        added = self.reserved.taken_from(
            pairs, dropped, "synthetic, with a sentence of dev or test"
        )
        synthetic = self.synthetic + len(added)
        return replace(self, train=self.train + added, dropped=dropped, synthetic=synthetic)

    def fingerprint(self) -> dict[str, str]:
        """Hashes of the text as it was read, so that a change can be named."""
        return {
            "training source": content_hash(self.train.source),
            "training target": content_hash(self.train.target),
            "dev source": content_hash(self.dev.source),
            "dev target": content_hash(self.dev.target),
        }


@contextmanager
def in_memory(spec: DataSpec) -> Iterator[None]:
    """Around the work whose memory grows with the corpus, and with nothing else."""
    try:
        yield
    except MemoryError:
        raise UserError(
            f"Out of memory while reading {spec.name}. Its whole text must fit in memory, so use "
            "a part of it, or a machine with more."
        ) from None


def load_corpus(
    spec: DataSpec, seed: int, history: History | None = None, as_read: bool = False
) -> Corpus:
    """The usable training and dev pairs. Without a dev set, `seed` chooses one.

    `as_read` leaves Unicode forms and leaks as they are, as runs of formats 1 and 2 had them.
    """
    history = history or History()
    with in_memory(spec):
        tables = read_split(spec, "train")
        languages = tables[0].languages
        for table in tables:
            warn_if_swapped(table.name, table.pairs, table.languages)
        splits = held_out_splits(spec, languages) if spec.more and not as_read else []
        train, dropped = _usable(tables, "", splits)
        dev, dev_dropped = _usable(read_split(spec, "dev", languages), "The dev set, ")
        read = train
        if not as_read:
            forms = _forms(train)
            train, dev = _in_forms(train, forms), _in_forms(dev, forms)
        normalised = sum(old != new for old, new in zip(read.rows(), train.rows()))
        del tables, read
        first_pair, whole = (train.source[0], train.target[0]), None if dev else train
        if whole:
            train, dev = _hold_out(whole, seed, history)
        if whole and not as_read:
            train = _without_variants(train, dev, dropped, loosely=bool(spec.more))
        train = _without_history(train, dev, history, dropped)
    if not dev:
        dev = train.take(range(min(len(train), MAX_DEV_PAIRS)))
        log.warning(
            "No pairs can be held out without sharing a sentence with the rest, so validation "
            "uses training pairs and will flatter the model. Give a dev set with --dev SRC TGT."
        )
    credit = " ".join(dict.fromkeys(filter(None, map(_credit, spec.corpora()))))
    corpus = Corpus(train, dev, languages, spec.name, dropped, dev_dropped, first_pair, credit)
    return replace(corpus, whole=whole, spec=spec, history=history, normalised=normalised)


def _forms(pairs: Pairs) -> tuple[Form, Form]:
    return usual_form(pairs.source), usual_form(pairs.target)


def _in_forms(pairs: Pairs, forms: tuple[Form, Form]) -> Pairs:
    return Pairs(in_form(pairs.source, forms[0]), in_form(pairs.target, forms[1]))


def _hold_out(whole: Pairs, seed: int, history: History) -> tuple[Pairs, Pairs]:
    """Where earlier models have trained on nearly all of the pairs, their dev sets serve too."""
    train, dev = hold_out(whole, seed, seen=history.train)
    if history.train and 2 * len(dev) < dev_size(len(whole)):
        fresh = ~share_a_sentence(history.dev, dev + history.train)
        dev += history.dev.take(np.flatnonzero(fresh).tolist())
    return train, dev


def _without_variants(train: Pairs, dev: Pairs, dropped: Counter[str], loosely: bool) -> Pairs:
    """A held-out sentence may come again with other spacing or, in another corpus, punctuation."""
    reason = "another spelling of a held-out sentence"
    if loosely:
        return Reserved(dev).taken_from(train, dropped, reason) or train
    free = np.flatnonzero(~share_a_sentence(train, dev)).tolist() or range(len(train))
    dropped += Counter({reason: len(train) - len(free)})
    return train.take(free)


def _without_history(train: Pairs, dev: Pairs, history: History, dropped: Counter[str]) -> Pairs:
    reserved = Reserved(history.dev + history.test)
    if not (kept := reserved.taken_from(train, dropped, "in dev or test of --init-from")):
        raise UserError(
            "Every pair is in the dev or test set of --init-from. To train on them even so, pack "
            "that model and name the packed file, which remembers no corpus."
        )
    if history.train and (seen := share_a_sentence(dev, history.train).sum()):
        log.warning(f"--init-from has trained on {seen:,} of the {len(dev):,} dev pairs.")
    return kept


def load_split(spec: DataSpec, split: str, seed: int) -> Pairs:
    """One split for scoring. A split with files of its own comes as it is, with nothing dropped."""
    if split not in SPLITS:
        raise UserError(f"There is no --split {split}. Choose from {', '.join(SPLITS)}.")
    if split != "test" and not has_split(spec, "dev"):
        corpus = load_corpus(spec, seed)
        return corpus.dev if split == "dev" else corpus.train
    if tables := read_split(spec, split):
        return all_pairs(tables)
    raise UserError(
        f"{spec.name} has no test split. Use --split dev for the pairs that training "
        "validates on, or --test SRC TGT."
    )


def has_split(spec: DataSpec, split: str) -> bool:
    return any(corpus.is_demo for corpus in spec.corpora()) or bool(files_of(spec, [split]))


def quick_fingerprint(spec: DataSpec) -> str:
    """A hash of the training and dev files' raw bytes and of how they are read, not of paths."""
    digest = hashlib.sha256()
    for corpus in spec.corpora():
        options = (stated_languages(corpus), corpus.columns, corpus.encoding, corpus.quoting)
        digest.update((repr(options) + (corpus.pairs_hash() or "")).encode())
        if corpus.is_demo:
            digest.update(repr(demo.sentences("train") + demo.sentences("dev")).encode())
        for split in ("train", "dev"):
            for file in files_of(corpus, [split]):
                digest.update(repr((split, file.member, file.raw_hash())).encode())
    return digest.hexdigest()[:32]


def _usable(
    tables: list[Table], title: str, splits: Sequence[Pairs] = ()
) -> tuple[Pairs, Counter[str]]:
    """A table loses the sentences of all `splits` but those of its own corpus."""
    source: list[str] = []
    target: list[str] = []
    all_dropped: Counter[str] = Counter()
    for table in tables:
        dropped = table.skipped.copy()
        pairs = drop_unusable(table.pairs, dropped)
        others = (split for corpus, split in enumerate(splits) if corpus != table.corpus)
        reason = "in dev or test of another corpus"
        pairs = Reserved(sum(others, NO_PAIRS)).taken_from(pairs, dropped, reason)
        if not pairs:
            why = ", ".join(f"{reason}: {count:,}" for reason, count in dropped.items())
            raise UserError(
                f"{title}{table.name}: no usable pairs ({why or 'no text'}). Check the files."
            )
        source += pairs.source
        target += pairs.target
        all_dropped += dropped
    return Pairs(source, target), all_dropped


def _credit(spec: DataSpec) -> str:
    if spec.is_demo:
        return demo.CREDIT
    if spec.data == "multi30k":
        return downloads.MULTI30K_CREDIT
    return downloads.TATOEBA_CREDIT if spec.is_download else ""

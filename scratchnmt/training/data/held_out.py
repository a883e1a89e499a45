"""What a model's folder remembers of its corpus, so that a test set can be checked against it."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from scratchnmt.corpus.reading import all_pairs, read_split
from scratchnmt.corpus.splits import DataSpec, has_split, load_corpus, load_split
from scratchnmt.errors import UserError
from scratchnmt.storage.folder import Metadata, read_metadata
from scratchnmt.text.pairs import Pairs, content_hash, sentence_keys, share_a_sentence
from scratchnmt.training.data.cache import cache_if_kept
from scratchnmt.training.data.history import lineage

log = logging.getLogger("scratchnmt")


def choose_split(spec: DataSpec, split: str, folder: Path, model: Metadata) -> Pairs:
    """The pairs that --split means for this model.

    Where the data has no dev split, dev is what the model was validated on. Holding pairs out
    afresh from a corpus that has changed by one row would mostly choose training pairs.
    """
    seed = model.training.get("options", {}).get("seed", 1)
    if has_split(spec, "test" if split == "test" else "dev"):
        return load_split(spec, split, seed)
    if split == "test":
        if Path(str(spec.data)).expanduser().is_file() and not has_split(spec, "dev"):
            whole = all_pairs(read_split(spec, "train"))
            if _is_new(whole, spec, folder, model):
                return whole
        return load_split(spec, split, seed)  # which says that there is none

    corpus = load_corpus(spec, seed)
    if _is_dev_set(corpus.dev, model):
        return corpus.dev if split == "dev" else corpus.train
    assert corpus.whole is not None
    cache = cache_if_kept(folder)
    dev = Pairs(cache.dev_sources, cache.dev_targets) if cache else Pairs([], [])
    held = share_a_sentence(corpus.whole, dev)
    if split == "train":
        return corpus.whole.take(np.flatnonzero(~held).tolist())
    if _is_dev_set(dev, model) and (held.any() or _count_trained_on(corpus.whole.source, folder)):
        log.info(
            f"{spec.name} has no dev split, so the pairs that {folder} was validated on are used."
        )
        return dev
    raise UserError(
        f"{spec.name} has no dev split, and the pairs that {folder} held out cannot be recovered "
        "from it.\nGive the corpus as it was in training, or a test set with --test SRC TGT."
    )


def warn_if_trained_on(test: Pairs, folder: Path, spec: DataSpec | None, split: str) -> None:
    """By the model's own record or, if that is gone, by the training split of the same data."""
    count = _count_trained_on(test.source, folder)
    if count is None and spec and not spec.is_download and has_split(spec, split):
        with suppress(UserError):
            train = all_pairs(read_split(spec, "train"))
            count = int(np.isin(sentence_keys(test.source), sentence_keys(train.source)).sum())
    if count:
        log.warning(
            f"{count:,} of {len(test):,} test sources are in training, which flatters {folder}."
        )


def refuse_if_trained_on(dev: Pairs, folder: Path, first: Path) -> None:
    """Each seed holds out pairs of its own, and trains on most of those of another."""
    if not _is_dev_set(dev, read_metadata(folder)) and (n := _count_trained_on(dev.source, folder)):
        raise UserError(
            f"{folder} trained on {n:,} of the {len(dev):,} pairs that {first} held out. "
            "Give a test set that neither has seen, with --test SRC TGT."
        )


def _is_dev_set(pairs: Pairs, model: Metadata) -> bool:
    known = model.training.get("fingerprint", {})
    hashes = {"dev source": content_hash(pairs.source), "dev target": content_hash(pairs.target)}
    return all(known.get(name) == value for name, value in hashes.items())


def _is_new(table: Pairs, spec: DataSpec, folder: Path, model: Metadata) -> bool:
    """Whether a table is a test set of its own, rather than the model's corpus or a copy of it."""
    trained = model.training.get("data", {}).get("data") or ""
    if Path(trained).name == Path(str(spec.data)).name:
        return False
    return 2 * (_count_trained_on(table.source, folder) or 0) < len(table)


def _count_trained_on(sources: Sequence[str], folder: Path) -> int | None:
    """How many of these the model or an ancestor read in training. None if it no longer says."""
    if not cache_if_kept(folder):
        return None
    wanted = [tuple(ids) for ids in read_metadata(folder).source.encode_all(sources)]
    unseen = set(wanted)
    for cache in filter(None, (cache_if_kept(place) for place, _ in lineage(folder))):
        trained = cache.train.source
        for start, end in zip(trained.offsets.tolist(), trained.offsets[1:].tolist()):
            unseen.discard(tuple(trained.ids[start:end].tolist()))
    return sum(ids not in unseen for ids in wanted)

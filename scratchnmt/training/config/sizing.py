"""What `small` and `best` change to fit a corpus. Evidence: docs/little-data.md and training.md."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from scratchnmt.corpus.scripts import sample_of, script_shares
from scratchnmt.corpus.splits import Corpus, Pairs
from scratchnmt.models import Bahdanau, EncoderDecoder, Luong, Plain
from scratchnmt.options import Options, flag
from scratchnmt.text.tokenizer_base import BYTE_PIECES

FEWEST_PAIRS, AMPLE_PAIRS, AMPLE_BYTES = 100, 20_000, 3_000_000
"""Fewer pairs can only be memorised, and more suit the preset as it is."""

NAMES = "batch_tokens", "dropout", "embedding_dropout", "word_dropout", "weight_decay"
BY_SIZE: dict[int, tuple[float, ...]] = {
    250_000: (300, 0.3, 0.3, 0.1, 0.4),
    750_000: (500, 0.3, 0.2, 0.1, 0.3),
    AMPLE_BYTES: (700, 0.2, 0.1, 0.0, 0.2),
}
"""The values of NAMES for up to this many bytes of text, which count a hanzi as three letters."""

RECURRENT = Luong, Bahdanau, Plain  # other architectures keep their own recipes
NETWORK = {"embed_size": 128, "hidden_size": 128, "lr": 4e-3}
LONGER_DEV = 1.3
PIECES_A_MINUTE = {"cpu": 330_000, "gpu": 10_000_000}
"""What a minute is taken to buy. It is not measured, so that a command always chooses the same."""


def defaults_for(corpus: Corpus, given: Mapping[str, Any]) -> dict[str, Any]:
    """Options to lay over the preset, without those that would clash with what the user gave.

    The vocabularies do not depend on the seed, so runs that differ in it still form an ensemble.
    """
    if len(corpus.train) >= 2 * AMPLE_PAIRS:  # spares holding out a second time
        return {}
    text = corpus.vocabulary_text
    size = sum(len(line.encode()) for side in (text.source, text.target) for line in side)
    if not FEWEST_PAIRS <= len(text) < AMPLE_PAIRS or size > AMPLE_BYTES:
        return {}
    chosen: dict[str, Any] = {}
    if issubclass(kind_of(given), RECURRENT):
        chosen |= NETWORK
        chosen |= zip(NAMES, next(values for most, values in BY_SIZE.items() if size <= most))
        if any(given.get(name, 0) > NETWORK[name] for name in ("embed_size", "hidden_size")):
            del chosen["lr"]
        if given.keys() & {"dropout", "embedding_dropout"}:  # the user has judged the need
            del chosen["word_dropout"]
    if "spm" not in given and given.get("tokenizer", "bpe") in ("bpe", "unigram"):
        chosen |= vocabularies(text, size, given)
    if fmean(map(len, corpus.dev.source)) > LONGER_DEV * fmean(map(len, text.source)):
        chosen["join_pairs"] = 0.4
    if not given.keys() & {"length_penalty", "no_repeat_ngram"}:
        chosen["tune_search"] = True
    return chosen


def for_few_epochs(options: Options, pairs: int, pieces: int, device: str) -> dict[str, Any]:
    """Less dropout for a corpus so large, in target `pieces`, that a run sees it only a few times.

    Dropout guards against learning examples by heart, which needs them to come again. There is none
    up to 1.6 epochs, and the preset's whole rate from eight times as many.
    """
    if pairs < 2 * AMPLE_PAIRS:
        return {}
    batch = options.batch_tokens or options.batch_size * pieces / pairs
    limits = options.max_steps * batch, options.max_minutes * PIECES_A_MINUTE[device]
    epochs = min(filter(None, [options.max_epochs, *(limit / pieces for limit in limits)]))
    share = min(max(math.log2(epochs / 1.6) / 3, 0.0), 1.0)
    lower = {
        "dropout": round(share * options.dropout, 2),
        "embedding_dropout": round(max(1.5 * share - 0.5, 0.0) * options.embedding_dropout, 2),
    }
    return lower if share < 1 else {}


def kind_of(given: Mapping[str, Any]) -> type[EncoderDecoder]:
    return given["architecture"].kind if "architecture" in given else Luong


def vocabularies(text: Pairs, size: int, given: Mapping[str, Any]) -> dict[str, Any]:
    """Few pieces, so that each is seen often. Sides in one script share them, and can copy."""

    def room_for(*sides: Sequence[str]) -> int:
        alphabet = {char for side in sides for line in side for char in line}
        return int(round(len(BYTE_PIECES) + len(alphabet) + 50 + 0.75 * size**0.5, -2))

    scripts = {next(iter(script_shares(sample_of(s))), "") for s in (text.source, text.target)}
    may_share = len(scripts) == 1 and not given.get("source_vocab_size")
    if not given.get("joint_vocab", may_share or given.get("share_embeddings")):
        return {"vocab_size": room_for(text.target), "source_vocab_size": room_for(text.source)}
    joint = {"vocab_size": room_for(text.source, text.target), "joint_vocab": True}
    if (
        may_share
        and "share_embeddings" in kind_of(given).OPTIONS
        and "share_embeddings" not in given
    ):
        joint["share_embeddings"] = True
    return joint | {"copy_words": 0.4} if may_share and not one_language(text) else joint


def one_language(text: Pairs) -> bool:
    """Whether most target words are in their sources, as when the task is to correct text."""
    rows = [(set(source.split()), set(target.split())) for source, target in text.rows()]
    return sum(2 * len(source & target) - len(target) for source, target in rows) > 0


def describe(fitted: Mapping[str, Any], options: Options) -> Iterator[str]:
    """What was chosen and not overruled, as the flags that would choose it."""
    chosen = [
        flag(name) if value is True else f"{flag(name)} {value}"
        for name, value in fitted.items()
        if (value or name in ("dropout", "embedding_dropout"))
        and getattr(options, name, value) == value
    ]
    if chosen:
        yield f"{'Chosen':<12}for this corpus: {' '.join(chosen)}"

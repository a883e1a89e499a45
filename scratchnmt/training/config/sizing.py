"""The rule by which `small` and `best` fit a corpus, a budget and a device: docs/defaults.md."""

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from scratchnmt.corpus.scripts import sample_of, script_shares
from scratchnmt.corpus.splits import Corpus, Pairs
from scratchnmt.models import Bahdanau, EncoderDecoder, Luong, Plain, Transformer
from scratchnmt.options import Options, flag
from scratchnmt.text.tokenizers import SAMPLE_LINES, smallest_size
from scratchnmt.training.config.presets import Settings

FEWEST_PAIRS = 100
"""Fewer can only be memorised, and get the preset as it is."""
LITTLE = 20_000
"""Pairs. Fewer make little data, which needs help with what it never shows."""
AMPLE = 400_000
"""Target pieces, from which the Transformer does better than `luong`."""
BYTES_A_PIECE = 4
PIECES_A_MINUTE = {"cpu": 330_000, "gpu": 10_000_000}
"""What a minute is taken to buy. It is not measured, so that a command always chooses the same."""
SPARE = 120
"""Epochs. Minutes that would buy so many are better spent on half as many with R-Drop."""
LONGER_DEV = 1.3

RECURRENT = Luong, Bahdanau, Plain
SHAPING_LUONG = {"embed_size", "hidden_size", "encoder_layers", "layer_norm", *Luong.OPTIONS}
SHAPING_LUONG -= {"share_embeddings"}


def pieces_in(text: Pairs) -> float:
    """An estimate for the target side, since the vocabulary is yet to be chosen."""
    return sum(len(line.encode()) for line in text.target) / BYTES_A_PIECE


def suits_transformer(corpus: Corpus, given: Mapping[str, Any]) -> bool:
    """For a run that names no architecture. Flags that shape `luong` ask for that one."""
    text = corpus.vocabulary_text
    is_ample = len(text) >= LITTLE and pieces_in(text) >= AMPLE
    return is_ample and SHAPING_LUONG.isdisjoint(given)


def defaults_for(
    corpus: Corpus,
    kind: type[EncoderDecoder],
    options: Options,
    given: Mapping[str, Any],
    device: str,
) -> Settings:
    """What to lay over the preset, without what would clash with the `given` flags.

    The vocabularies depend on the corpus alone, so that its models can form an ensemble.
    """
    text, chosen = corpus.vocabulary_text, Settings()
    if len(text) < FEWEST_PAIRS:
        return chosen
    if "spm" not in given and options.tokenizer in ("bpe", "unigram"):
        chosen |= vocabularies(text, kind, given)
    if len(text) < LITTLE:
        if fmean(map(len, corpus.dev.source)) > LONGER_DEV * fmean(map(len, text.source)):
            chosen["join_pairs"] = 0.4
        if not given.keys() & {"length_penalty", "no_repeat_ngram"}:
            chosen["tune_search"] = True
    if kind is not Transformer and not issubclass(kind, RECURRENT):
        return chosen  # any other architecture keeps its own recipe

    pieces = pieces_in(text)
    affordable = options.max_minutes * PIECES_A_MINUTE[device] or math.inf
    budget = min(affordable, options.max_epochs * pieces or math.inf)  # in target pieces
    batch = max(300, int(round(1.7 * min(pieces, budget) ** 0.5, -2)))
    if SPARE * pieces <= affordable < math.inf and not options.max_steps:
        chosen |= {"consistency": 1.0, "averaging": 0.999}
    elif device == "gpu":
        batch *= 4
    chosen["batch_tokens"] = batch
    per_step = options.batch_size * pieces / len(text) or given.get("batch_tokens", batch)
    budget = min(budget, options.max_steps * per_step or math.inf)

    if kind is Transformer:
        chosen |= transformer(min(budget, 15 * pieces), given)
    elif len(text) < LITTLE:
        chosen |= {"embed_size": 128, "hidden_size": 128}
        if max(given.get("embed_size", 0), given.get("hidden_size", 0)) <= 128:
            chosen["lr"] = 4e-3
    elif kind is Luong:
        chosen |= {"conv_width": 3, "weight_decay": 0.3}
    width = given.get("embed_size", chosen.get("embed_size", options.embed_size))
    chosen |= dropouts(budget / pieces, width, recurrent=kind is not Transformer)
    return chosen


def transformer(budget: float, given: Mapping[str, Any]) -> Settings:
    """It grows by 64 units and a block at a time, with the fourth root of the pieces it reads."""
    chosen, size = Settings(), min(max(round(2 * (budget / 4e6) ** 0.25), 2), 8)
    if size > 2 and not given.keys() & {"embed_size", "heads"}:
        chosen |= {"embed_size": 64 * size, "heads": 2 * size, "feedforward_size": 128 * size}
        chosen |= {"encoder_layers": size + 1, "decoder_layers": size // 2 + 1}
    shape = Transformer.PRESETS["small"] | {"heads": Transformer.OPTIONS["heads"].default}
    shape |= chosen | dict(given)
    if shape["embed_size"] % (2 * shape["heads"]) == 0:
        chosen["rotary"] = True
    if given.get("optimizer", "muon") == "muon":
        rate = round(0.01 * min(128 / shape["embed_size"], 1) ** 0.5, 4)
        chosen |= {"optimizer": "muon", "lr": rate, "warmup": 0.05}
    return chosen


def dropouts(epochs: float, width: int, recurrent: bool) -> Settings:
    """Dropout guards against learning examples by heart, which needs them to come again.

    There is none up to 1.6 epochs. It has its usual rate at 13, and half as much again from 36.
    """
    share = min(max(math.log2(epochs / 1.6) / 3, 0.0), 1.5)
    usual = 0.1 * min(max(math.log2(width / 64), 1), 2)
    return {
        "dropout": round(share * (usual + 0.1 * recurrent), 2),
        "embedding_dropout": round(min(max(1.5 * share - 0.5, 0.0), share) * usual, 2),
    }


def vocabularies(text: Pairs, kind: type[EncoderDecoder], given: Mapping[str, Any]) -> Settings:
    """A piece for every eight pairs, so that each is seen often. Little data shares its pieces.

    A character of a large alphabet, such as a hanzi, says as much as a piece, and counts as two.
    """

    def size(role: Any, *sides: Sequence[str]) -> int:
        least = smallest_size([line for side in sides for line in side[:SAMPLE_LINES]], role)
        wanted = 800 + len(text) / 8 - least
        return int(min(round(wanted, -2), 8000)) if min(wanted, 8000) > least + 50 else least + 50

    scripts = {next(iter(script_shares(sample_of(s))), "") for s in (text.source, text.target)}
    may_share = len(text) < LITTLE and len(scripts) == 1 and not given.get("source_vocab_size")
    if not given.get("joint_vocab", may_share or given.get("share_embeddings")):
        sizes = size("target", text.target), size("source", text.source)
        return dict(zip(("vocab_size", "source_vocab_size"), sizes))
    joint = {"vocab_size": size("target", text.source, text.target), "joint_vocab": True}
    if may_share and "share_embeddings" in kind.OPTIONS and "share_embeddings" not in given:
        joint["share_embeddings"] = True
    return joint | {"copy_words": 0.4} if may_share and not one_language(text) else joint


def one_language(text: Pairs) -> bool:
    """Whether most target words are in their sources, as when the task is to correct text."""
    rows = [(set(source.split()), set(target.split())) for source, target in text.rows()]
    return sum(2 * len(source & target) - len(target) for source, target in rows) > 0


def describe(fitted: Mapping[str, Any], settings: Mapping[str, Any]) -> Iterator[str]:
    """What was chosen and not overruled, as the flags that would choose it."""
    chosen = [
        flag(name) if value is True else f"{flag(name)} {value}"
        for name, value in fitted.items()
        if settings[name] == value
    ]
    if chosen:
        yield f"{'Chosen':<12}for this corpus: {' '.join(chosen)}"

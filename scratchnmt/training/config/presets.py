"""The presets, and how flags, a config file and a preset combine into one set of options."""

import functools
from dataclasses import asdict, fields
from typing import Any

from scratchnmt.errors import UserError
from scratchnmt.models import ARCHITECTURES, EncoderDecoder, ModelConfig
from scratchnmt.options import OPTIONS, Options, check_values, flag
from scratchnmt.storage.folder import Metadata

Settings = dict[str, Any]

SMALL: Settings = {
    "embed_size": 256,
    "hidden_size": 256,
    "layer_norm": True,
    "tie_embeddings": True,
    "scale_embeddings": True,
    "init_range": 0.0,
    "dropout": 0.3,
    "embedding_dropout": 0.2,
    "label_smoothing": 0.1,
    "weight_decay": 0.2,
    "tokenizer": "bpe",
    "vocab_size": 4000,
    "source_vocab_size": 0,
    "batch_size": 0,
    "batch_tokens": 1000,
    "loss_per": "token",
    "lr": 2e-3,
    "clip_norm": 1.0,
    "schedule": "linear",
    "warmup": 0.05,
    "max_epochs": 60,
    "max_minutes": 10.0,
    "valid_every": 0,
    "select_by": "auto",
    "patience": 3,
    "beam_size": 5,
    "length_penalty": 1.0,
    "max_length": 0,
}
BEST = SMALL | {
    "consistency": 1.0,
    "averaging": 0.999,
    "max_epochs": 20,
    "max_minutes": 0.0,
}
PRESETS: dict[str, dict[str, Any]] = {"small": SMALL, "course": {}, "best": BEST}

DEMO = {
    "embed_size": 96,
    "hidden_size": 96,
    "vocab_size": 1000,
    "source_vocab_size": 330,
    "dropout": 0.1,
    "embedding_dropout": 0.1,
    "batch_tokens": 400,
    "lr": 4e-3,
    "max_epochs": 2,
    "max_minutes": 1.0,
}
"""What `small` changes for the built-in corpus, whose grammar is quickly learnt."""

FINE_TUNING_RATE = 0.25
"""With --init-from, the share of a preset's learning rate that is used unless --lr is given."""
LOW_RANK_RATE = 6.0
"""Adapters take this many times that rate, since a step in B and A moves their product little."""
PUBLISHED = {
    "dropout": 0.1,
    "embedding_dropout": 0.1,
    "weight_decay": 0.0,
    "batch_size": 0,
    "batch_tokens": 500,
    "warmup": 0.1,
    "max_epochs": 5,
    "max_minutes": 15.0,
    "beam_size": 4,
}
"""What fine-tuning an imported model changes. Its class adds a rate, as its preset `published`."""

MODEL_OPTIONS = [item.name for item in fields(ModelConfig) if item.name in OPTIONS]
BUDGET = "max_steps", "max_epochs", "max_minutes"
CORPUS_KEYS = {"data", "train", "pairs"}


def overlay(base: Settings, top: Settings) -> Settings:
    """`top` over `base`. Naming one of several alternatives sets the others aside."""
    if top.keys() & CORPUS_KEYS:
        base = {name: value for name, value in base.items() if name not in CORPUS_KEYS}
    for alternatives in BUDGET, ("batch_size", "batch_tokens"):
        if any(top.get(name) for name in alternatives):
            base = base | dict.fromkeys(alternatives, 0)
    return base | top


def merge(layers: list[Settings]) -> Settings:
    """All that the user has said, in a config file and then in flags."""
    return functools.reduce(overlay, layers, {})


def combine(base: Settings, layers: list[Settings]) -> Settings:
    """What the user has said, over a preset or over a run's stored options.

    One option may change the default of another, but never a value that the user gave.
    """
    given, implied = merge(layers), dict[str, Any]()
    if "vocab_size" in given:
        implied["source_vocab_size"] = 0
    if given.get("optimizer") == "adadelta" and base.get("optimizer") != "adadelta":
        implied |= {"lr": 1.0, "weight_decay": 0.0}  # decay is scaled by the rate
    if given.get("share_embeddings"):
        implied["joint_vocab"] = True
    if any(given.get(name) for name in BUDGET):
        implied["patience"] = 0
    return overlay(base | implied, given)


def preset_options(name: str, demo: bool, kind: type[EncoderDecoder] = EncoderDecoder) -> Settings:
    """With the architecture's own options, and with what it changes in the preset."""
    own = {option: each.default for option, each in kind.OPTIONS.items()}
    settings = asdict(Options()) | own | PRESETS[name] | kind.PRESETS.get(name, {})
    return settings | DEMO | kind.PRESETS.get("demo", {}) if demo and name == "small" else settings


def for_fine_tuning(
    preset: Settings, parent: Metadata, kind: type[EncoderDecoder], given: Settings
) -> Settings:
    """What --init-from changes in a preset."""
    changes = {"lr": preset["lr"] * FINE_TUNING_RATE}
    if parent.origin:
        changes |= PUBLISHED | kind.PRESETS.get("published", {})
    return changes | {"lr": changes["lr"] * LOW_RANK_RATE} if given.get("lora") else changes


def built_in_options() -> dict[str, list[str]]:
    """Each option that some of our architectures declare, with the names of those."""
    names = [name for kind in ARCHITECTURES.values() for name in kind.OPTIONS]
    return {n: [arch for arch, kind in ARCHITECTURES.items() if n in kind.OPTIONS] for n in names}


def make_options(settings: Settings) -> Options:
    """The options among `settings`, once they are known to make sense together."""
    options = Options(**{name: value for name, value in settings.items() if name in OPTIONS})
    if not any(getattr(options, name) for name in BUDGET):
        raise UserError(f"The run would never end. Give one of {', '.join(map(flag, BUDGET))}.")
    if not options.batch_size and not options.batch_tokens:
        raise UserError("A batch would be empty. Give --batch-size or --batch-tokens above 0.")
    if options.copy_words and not options.joint_vocab:
        raise UserError("--copy-words needs one vocabulary for both sides. Add --joint-vocab.")
    return options


def make_config(settings: Settings, kind: type[EncoderDecoder], *vocabularies: int) -> ModelConfig:
    """The model that `settings` describe, with a source and a target vocabulary of these sizes."""
    for name, owners in built_in_options().items():
        if name in settings and name not in kind.OPTIONS:
            raise UserError(f"{flag(name)} belongs to --arch {' and '.join(owners)}.")
    own = {name: settings.get(name, each.default) for name, each in kind.OPTIONS.items()}
    try:
        check_values(own, kind.OPTIONS)
    except ValueError as error:
        raise UserError(str(error)) from None
    changed = {name: value for name, value in own.items() if value != kind.OPTIONS[name].default}
    (source, target), shape = vocabularies, {name: settings[name] for name in MODEL_OPTIONS}
    config = ModelConfig(source, target, **shape, own=changed)
    kind.check(config)
    return config

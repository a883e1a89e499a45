"""The presets, and how flags, a config file and a preset combine into one set of options."""

import functools
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from scratchnmt.errors import UserError
from scratchnmt.options import SPECS, Options, check_values, flag, suggestion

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
    "subword_sampling": 0.1,
    "consistency": 1.0,
    "averaging": 0.999,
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

BUDGET = "max_steps", "max_epochs", "max_minutes"
CORPUS_KEYS = {"data", "train", "pairs"}
SWITCHES = "resume", "overwrite", "profile", "trust_code"  # which a config file cannot hold
TEXTS = "pair", "columns", "encoding", "quoting", "preset", "device", "precision", "kernels"
PATHS = "data", "back_translate", "with_model", "out", "init_from"
TWO_FILES = "train", "dev", "spm"
KEYS = *SWITCHES, *TEXTS, *PATHS, *TWO_FILES
"""The settings that are not options."""


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The keys of a TOML file, which are the flags' names with either - or _."""
    import webencodings

    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    if not (is_path(path) and path):
        raise UserError(f"--config takes the path of a file, not {path!r}.")
    try:
        text, _ = webencodings.decode(
            Path(path).expanduser().read_bytes(), "utf-8", errors="strict"
        )
        config = {key.replace("-", "_"): value for key, value in tomllib.loads(text).items()}
    except ValueError as error:
        raise UserError(f"{path} is not TOML in UTF-8: {error}") from error
    if "with" in config:  # which Python cannot take as the name of an argument
        config["with_model"] = config.pop("with")
    check(config, where=f"{path}: ")
    return config


def check(settings: Settings, where: str = "") -> None:
    """Refuse a key that is not a setting, or a value that its setting cannot take."""
    known = [*SPECS, *(name for name in KEYS if not (where and name in SWITCHES))]
    try:
        for name, value in settings.items():
            if name not in known:
                raise ValueError(f"there is no option {name}.{suggestion(name, known)}")
            if name in KEYS:
                check_key(name, value)
        check_values({name: value for name, value in settings.items() if name in SPECS})
    except ValueError as error:
        raise UserError(f"{where}{error}") from None
    if settings.get("preset", "small") not in PRESETS:
        raise UserError(f"{where}--preset is one of {', '.join(PRESETS)}.")
    if settings.get("batch_size") and settings.get("batch_tokens"):
        raise UserError(f"{where}give --batch-size or --batch-tokens, not both.")


def check_key(name: str, value: Any) -> None:
    """`data` and `train` may also be a list of what they take."""
    listed = isinstance(value, list | tuple) and len(value) > 0
    several = listed and (name == "data" or (name == "train" and not is_path(value[0])))
    for each in value if several else [value]:
        if name in SWITCHES:
            if not isinstance(each, bool):
                raise ValueError(f"{name} is true or false, not {each!r}.")
        elif name in TWO_FILES:
            if not (isinstance(each, list | tuple) and len(each) == 2 and all(map(is_path, each))):
                raise ValueError(f"{name} takes two files, the source and the target.")
        elif not (isinstance(each, str) or (name in PATHS and is_path(each))):
            raise ValueError(f"{name} takes text, not {each!r:.80}.")
        if name not in TEXTS and "" in (each if name in TWO_FILES else [each]):
            raise ValueError(f"{flag(name)} is empty. Give a path, or leave it out.")


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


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
    if given.get("arch") == "plain":
        implied["encoder_layers"] = 1
    if any(given.get(name) for name in BUDGET):
        implied["patience"] = 0
    return overlay(base | implied, given)


def preset_options(name: str, demo: bool) -> dict[str, Any]:
    return asdict(Options()) | PRESETS[name] | (DEMO if demo and name == "small" else {})


def make_options(settings: dict[str, Any]) -> Options:
    """The options among `settings`, once they are known to make sense together."""
    options = Options(**{name: value for name, value in settings.items() if name in SPECS})
    if not any(getattr(options, name) for name in BUDGET):
        raise UserError(f"The run would never end. Give one of {', '.join(map(flag, BUDGET))}.")
    if not options.batch_size and not options.batch_tokens:
        raise UserError("A batch would be empty. Give --batch-size or --batch-tokens above 0.")
    if options.copy_words and not options.joint_vocab:
        raise UserError("--copy-words needs one vocabulary for both sides. Add --joint-vocab.")
    if options.arch == "plain" and options.encoder_layers > 1:
        raise UserError("--arch plain has one encoder layer. Leave out --encoder-layers.")
    if options.arch != "plain" and options.decoder_input != "both":
        raise UserError("--decoder-input belongs to --arch plain.")
    return options

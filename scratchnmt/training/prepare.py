"""Filling a run's folder before its first step: a new run, or one that is taken up again."""

import logging
import os
from collections import Counter
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from scratchnmt.corpus.languages import warn_if_reversed
from scratchnmt.corpus.report import describe
from scratchnmt.corpus.splits import Corpus, DataSpec, load_corpus, quick_fingerprint
from scratchnmt.errors import UserError
from scratchnmt.models import ModelConfig
from scratchnmt.options import SPECS, Options, flag
from scratchnmt.storage.claim import clear
from scratchnmt.storage.files import MALFORMED, damaged, saving
from scratchnmt.storage.folder import (
    CACHE,
    CONFIG,
    Description,
    SearchDefaults,
    read_description,
    read_model,
    write_description,
)
from scratchnmt.text.encoded import encode_pairs
from scratchnmt.text.tokenizers import Tokenizer, train_tokenizer
from scratchnmt.training import presets
from scratchnmt.training.cache import TrainingData, cache_is_good, write_cache

log = logging.getLogger("scratchnmt")

MODEL_OPTIONS = [item.name for item in fields(ModelConfig) if item.name in SPECS]
SHAPE_OPTIONS = [name for name in MODEL_OPTIONS if not name.endswith("dropout")]
VOCABULARY_OPTIONS = ["tokenizer", "vocab_size", "source_vocab_size", "joint_vocab"]
VOCABULARY_SEED = 0  # not the run's: models that differ only in their seed can form an ensemble


def data_spec(settings: dict[str, Any]) -> DataSpec:
    values: dict[str, Any] = {key: settings.get(key) for key in presets.DATA_KEYS}
    for key in "train", "dev":
        values[key] = values[key] and tuple(map(os.fspath, values[key]))
    return DataSpec(**values | {"data": values["data"] and os.fspath(values["data"])})


def anchored(spec: DataSpec) -> dict[str, Any]:
    """The data's flags with absolute paths, so that a run can be resumed from anywhere."""

    def absolute(path: str) -> str:
        return str(Path(path).expanduser().absolute())

    values = asdict(spec)
    if spec.data and spec.data not in ("demo", "multi30k") and not spec.data.startswith("tatoeba:"):
        values["data"] = absolute(spec.data)
    for key in "train", "dev":
        values[key] = values[key] and list(map(absolute, values[key]))
    return values


def differences(names: list[str], was: dict[str, Any], now: dict[str, Any]) -> str:
    changed = [name for name in names if name in was and was[name] != now[name]]
    return "; ".join(f"{flag(name)} was {was[name]} and is now {now[name]}" for name in changed)


def make_tokenizers(corpus: Corpus, options: Options) -> tuple[Tokenizer, Tokenizer]:
    def fit(lines: Any, size: int, role: Any) -> Tokenizer:
        return train_tokenizer(lines, options.tokenizer, size, role=role, seed=VOCABULARY_SEED)

    text = corpus.vocabulary_text()
    source, target = text.source, text.target
    if options.joint_vocab:
        joint = fit([*source, *target], options.vocab_size, "target")
        return joint, joint
    source_size = options.source_vocab_size or options.vocab_size
    return fit(source, source_size, "source"), fit(target, options.vocab_size, "target")


def encode(
    corpus: Corpus, source: Tokenizer, target: Tokenizer, options: Options
) -> tuple[TrainingData, Counter[str]]:
    train, dropped = encode_pairs(corpus.train, source, target, options.max_train_length)
    if not len(train):
        raise UserError("Every training pair is too long. Raise --max-train-length.")
    return TrainingData(train, list(corpus.dev.source), list(corpus.dev.target)), dropped


def begin_run(folder: Path, layers: list[dict[str, Any]]) -> None:
    """Read the corpus and make the tokenizers. Only then is anything in the folder replaced."""
    given = presets.combine({}, layers)
    spec, parent = data_spec(given), None
    preset = given.get("preset", "small")
    base = presets.preset_options(preset, demo=presets.is_demo(given))
    if given.get("init_from"):
        if Path(given["init_from"]).expanduser().resolve() == folder.resolve():
            raise UserError("--init-from and --out name the same folder. Choose another --out.")
        parent = read_model(given["init_from"]).description
        known = parent.training.get("options", {}) | asdict(parent.model)
        inherited = {
            name: known[name] for name in SHAPE_OPTIONS + VOCABULARY_OPTIONS if name in known
        }
        base |= inherited | {"lr": base["lr"] * presets.FINE_TUNING_RATE}
        if changed := differences(list(inherited), inherited, inherited | layers[0] | layers[-1]):
            raise UserError(f"--init-from keeps a model's shape and vocabularies, but {changed}.")
    options = presets.make_options(presets.combine(base, layers))

    corpus = load_corpus(spec, options.seed)
    if parent:
        warn_if_reversed(parent.languages, corpus.languages)
    source, target = (parent.source, parent.target) if parent else make_tokenizers(corpus, options)
    data, dropped = encode(corpus, source, target, options)
    for line in describe(corpus, data.train, dropped, source, target):
        log.info("%s", line)

    shape = {name: getattr(options, name) for name in MODEL_OPTIONS}
    ratio = round(len(data.train.target.ids) / len(data.train.source.ids), 3)
    search = SearchDefaults(options.beam_size, options.length_penalty, options.max_length, ratio)
    training = {
        "preset": preset,
        "options": asdict(options),
        "data": anchored(spec),
        "fingerprint": corpus.fingerprint(),
    }
    model = ModelConfig(len(source), len(target), **shape)
    clear(folder)
    write_description(
        folder, Description(model, source, target, corpus.languages, search, training)
    )
    with saving(folder / CACHE):
        write_cache(folder, data, quick_fingerprint(spec))


def resume_run(folder: Path, layers: list[dict[str, Any]]) -> None:
    """Refuse what would make this a different run, and record what may change, such as a budget."""
    description = read_description(folder)
    try:
        training = description.training
        stored, fingerprint = dict(training["options"]), {**training["fingerprint"]}
        stored |= {key: value for key, value in training["data"].items() if value is not None}
        presets.check(stored | {"preset": training["preset"]})
    except (UserError, *MALFORMED) as error:
        raise damaged(folder / CONFIG, error) from error

    settings = presets.combine(stored, layers)
    fixed = ["preset", *(name for name, spec in SPECS.items() if not spec.free)]
    preset = {"preset": training["preset"]}
    if changed := differences(fixed, stored | preset, preset | settings):
        raise UserError(f"Cannot resume {folder}: {changed}. Keep these, or use --init-from.")
    options, spec = presets.make_options(settings), data_spec(settings)

    origin = quick_fingerprint(spec)
    if not cache_is_good(folder, origin):
        corpus = load_corpus(spec, options.seed)
        now = corpus.fingerprint()
        if parts := [part for part in now if now[part] != fingerprint.get(part)]:
            raise UserError(
                f"Cannot resume {folder}: the corpus has changed ({', '.join(parts)}). "
                "Give the same data, or train on the new data with --init-from."
            )
        data, _ = encode(corpus, description.source, description.target, options)
        with saving(folder / CACHE):
            write_cache(folder, data, origin)
    updated = training | {"options": asdict(options), "data": anchored(spec)}
    if updated != training:
        write_description(folder, replace(description, training=updated))

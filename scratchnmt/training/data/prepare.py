"""Filling a run's folder before its first step: a new run, or one that is taken up again."""

import logging
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from scratchnmt.backend import current
from scratchnmt.checking.model import check_model
from scratchnmt.corpus.report import describe
from scratchnmt.corpus.spec import data_spec, recorded
from scratchnmt.corpus.splits import Corpus, in_memory, load_corpus, quick_fingerprint
from scratchnmt.errors import UserError
from scratchnmt.models import EncoderDecoder, ModelConfig, Transformer
from scratchnmt.options import OPTIONS, Options, flag
from scratchnmt.storage.code import Architecture, given_architecture, stored_class
from scratchnmt.storage.files import MALFORMED, damaged
from scratchnmt.storage.folder import (
    Metadata,
    SearchDefaults,
    read_metadata,
    read_model,
    write_config,
    write_metadata,
)
from scratchnmt.storage.layout import CONFIG
from scratchnmt.storage.staging import clear
from scratchnmt.text.encoded import encode_pairs
from scratchnmt.text.tokenizers import Tokenizer
from scratchnmt.training.config import presets, sizing
from scratchnmt.training.config.own_optimizer import check_resumed
from scratchnmt.training.config.presets import MODEL_OPTIONS, Settings
from scratchnmt.training.config.settings import check
from scratchnmt.training.data.back_translation import BackTranslation, tagged
from scratchnmt.training.data.cache import TrainingData, cache_is_good, write_cache
from scratchnmt.training.data.history import history_of
from scratchnmt.training.data.vocabularies import (
    VOCABULARY_OPTIONS,
    make_tokenizers,
)

log = logging.getLogger("scratchnmt")

SHAPE_OPTIONS = [name for name in MODEL_OPTIONS if not name.endswith("dropout")]


def differences(names: list[str], was: Settings, now: Settings) -> str:
    changed = [name for name in names if name in was and was[name] != now[name]]
    return "; ".join(f"{flag(name)} was {was[name]} and is now {now[name]}" for name in changed)


def read_corpus(settings: Settings, seed: int, parent: Any, as_read: bool = False) -> Corpus:
    extra = BackTranslation.named_in(settings)
    history = history_of(Path(parent)) if parent else None
    corpus = load_corpus(data_spec(settings), seed, history, as_read)
    return extra.added_to(corpus, settings) if extra else corpus


def origin(settings: Settings) -> str:
    """A hash of the files that the cache is made from."""
    extra = BackTranslation.named_in(settings)
    return quick_fingerprint(data_spec(settings)) + (extra.fingerprint() if extra else "")


def record(settings: Settings, options: Options) -> dict[str, Any]:
    """The part of a run's record that resuming may change."""
    extra = BackTranslation.named_in(settings)
    synthetic = {"back_translation": extra._asdict()} if extra else {}
    return {"options": asdict(options), **data_spec(settings).record(), **synthetic}


def encode(
    corpus: Corpus, source: Tokenizer, target: Tokenizer, options: Options
) -> tuple[TrainingData, Counter[str]]:
    train, dropped = encode_pairs(corpus.train, source, target, options.max_train_length)
    if not len(train):
        raise UserError("Every training pair is too long. Raise --max-train-length.")
    if corpus.synthetic:  # they come last, but some of them may have been dropped
        real = corpus.train.take(range(len(corpus.train) - corpus.synthetic))
        first = len(encode_pairs(real, source, target, options.max_train_length)[0])
        train = replace(train, source=tagged(train.source, first))
    return TrainingData(train, list(corpus.dev.source), list(corpus.dev.target)), dropped


def architecture_of(given: Settings, stored: Metadata | None, place: Any) -> Architecture:
    """The one that --arch names, or else that of the stored model, or else the default."""
    if "architecture" in given or not stored:
        return given.get("architecture") or given_architecture(Options.arch)
    kind = stored_class(stored, Path(place), given.get("trust_code", False))
    return Architecture(stored.model.arch, kind, stored.code)


def own_options(model: ModelConfig, kind: type[EncoderDecoder]) -> Settings:
    return {name: model.own.get(name, each.default) for name, each in kind.OPTIONS.items()}


def inheritance(parent: Metadata, kind: type[EncoderDecoder], given: Settings) -> Settings:
    """What fine-tuning keeps of a model."""
    known = parent.training.get("options", {}) | asdict(parent.model)
    inherited = {name: known[name] for name in SHAPE_OPTIONS + VOCABULARY_OPTIONS if name in known}
    own = own_options(parent.model, kind)
    inherited |= {name: value for name, value in own.items() if not name.endswith("dropout")}
    if own.get("share_embeddings"):  # an imported model has no record of a run to say so
        inherited["joint_vocab"] = True
    if changed := differences(list(inherited), inherited, inherited | given):
        raise UserError(f"--init-from keeps a model's shape and vocabularies, but {changed}.")
    return inherited


def begin_run(folder: Path, layers: list[Settings]) -> None:
    """Read the corpus, make the tokenizers, and write all of a new run but its weights."""
    given = presets.merge(layers)
    spec, preset, start = data_spec(given), given.get("preset", "small"), given.get("init_from")
    if "spm" in given and (rivals := given.keys() & {"init_from", *VOCABULARY_OPTIONS}):
        raise UserError(f"--spm gives the vocabularies. Leave out {flag(min(rivals))}.")
    parent = read_metadata(Path(start).expanduser()) if start else None
    _, kind, code = architecture_of(given, parent, start)
    base = presets.preset_options(preset, spec.is_demo, kind)
    if parent:
        base |= inheritance(parent, kind, given)
        base |= presets.for_fine_tuning(base, parent, kind, given)
        read_model(given["init_from"], kind=kind)  # which refuses weights that do not fit
    if given.get("lora") and not (parent and issubclass(kind, Transformer)):
        raise UserError("--lora adapts a transformer, marian or t5 that --init-from names.")
    settings = presets.combine(base, layers)
    seed = presets.make_options(settings).seed
    fits = preset != "course" and not spec.is_demo and not parent
    is_open = fits and "architecture" not in given  # so the Transformer's flags may yet apply
    waiting = Transformer.OPTIONS.keys() - kind.OPTIONS.keys() if is_open else set()
    known = {name: value for name, value in settings.items() if name not in waiting}
    early = presets.make_config(known, kind, *[settings["vocab_size"]] * 2)
    for name, reason in getattr(kind, "UNUSED", {}).items():
        if name in given:
            log.warning("%s means nothing to --arch %s. %s", flag(name), early.arch, reason)
    check_model(kind, early)

    with in_memory(spec):
        corpus = read_corpus(given, seed, start)
        fitted: Settings = {}
        if fits:
            if is_open and sizing.suits_transformer(corpus, given):
                kind, fitted = Transformer, {"arch": "transformer"}
                base = presets.preset_options(preset, False, kind)
            asked = presets.make_options(presets.combine(base, layers))
            fitted |= sizing.defaults_for(corpus, kind, asked, given, current().name)
        settings = presets.combine(base | fitted, layers)
        options = presets.make_options(settings)
        chosen = presets.make_config(settings, kind, *[options.vocab_size] * 2)
        if fitted.keys() & {"arch", "rotary"}:
            check_model(kind, chosen)
        source, target = make_tokenizers(corpus, options, preset, parent, given.get("spm"))
        if "spm" in given:
            options = replace(options, joint_vocab=source.to_bytes() == target.to_bytes())
        if settings.get("share_embeddings") and not options.joint_vocab:
            raise UserError(
                "--share-embeddings needs one vocabulary for both sides: --joint-vocab."
            )
        data, dropped = encode(corpus, source, target, options)
        report = describe(corpus, data.train, dropped, source, target)
    for line in *report, *sizing.describe(fitted, settings):
        log.info("%s", line)

    model = presets.make_config(settings, kind, len(source), len(target))
    ratio = round(len(data.train.target.ids) / len(data.train.source.ids), 3)
    search = SearchDefaults(
        options.beam_size,
        options.length_penalty,
        options.max_length,
        ratio,
        options.no_repeat_ngram,
    )
    training = {"preset": preset, **record(given, options), "fingerprint": corpus.fingerprint()}
    training["began_with"] = beginnings(given)
    if given.get("optimizer_code"):
        training["optimizer_code"] = given["optimizer_code"]
    learnt = options.tokenizer != "word" and "spm" not in given
    if parent.training.get("shareable_vocabularies") if parent else learnt:
        training["shareable_vocabularies"] = True
    metadata = Metadata(model, source, target, corpus.languages, search, training, code)
    if parent:
        metadata = replace(metadata, origin=parent.origin)
    if parent and code and code == parent.code:
        metadata = replace(metadata, code_format=parent.code_format)
    clear(folder)
    write_metadata(folder, metadata)
    write_cache(folder, data, origin(given))


def beginnings(given: Settings) -> dict[str, list[str]]:
    """The files that only the start of a run reads."""
    named = {
        "init_from": [given["init_from"]] if "init_from" in given else [],
        "spm": given.get("spm", []),
    }
    return {key: [str(Path(p).expanduser().resolve()) for p in named[key]] for key in named}


def resume_run(folder: Path, layers: list[Settings]) -> None:
    """Refuse what would make this a different run, and record what may change, such as a budget."""
    metadata = read_metadata(folder)
    try:
        training = metadata.training
        stored, fingerprint = dict(training["options"]), {**training["fingerprint"]}
        stored |= recorded(training) | training.get("back_translation", {})
        stored = asdict(Options()) | stored | {"preset": training["preset"]}
        check({name: value for name, value in stored.items() if name != "pairs"})
    except (UserError, *MALFORMED) as error:
        raise damaged(folder / CONFIG, error) from error

    name, kind, code = architecture_of(presets.merge(layers), metadata, folder)
    if changed := differences(["arch"], {"arch": metadata.model.arch}, {"arch": name}):
        raise UserError(f"Cannot resume {folder}: {changed}. Leave out --arch.")
    if code != metadata.code:
        raise UserError(
            f"Cannot resume {folder}: the source of {name} has changed. Leave out --arch and add "
            "--trust-code to go on with the run's own copy, or start anew with --init-from."
        )
    check_resumed(metadata, presets.merge(layers), folder)
    stored |= own_options(metadata.model, kind)
    settings = presets.combine(stored, layers)
    fixed = ["preset", *(name for name, each in OPTIONS.items() if not each.free), *kind.OPTIONS]
    if changed := differences(fixed, stored, settings):
        raise UserError(f"Cannot resume {folder}: {changed}. Keep these, or use --init-from.")
    for name, paths in beginnings(settings).items():
        if paths and paths != training.get("began_with", {}).get(name, paths):
            raise UserError(
                f"Cannot resume {folder}: it did not begin with {flag(name)} {' '.join(paths)}. "
                f"Leave out {flag(name)} to go on, or choose another --out for a new run."
            )
    options = presets.make_options(settings)
    presets.make_config(settings, kind, len(metadata.source), len(metadata.target))

    if not cache_is_good(folder, origin(settings)):
        with in_memory(data_spec(settings)):
            parent = next(iter(training.get("began_with", {}).get("init_from", [])), None)
            corpus = read_corpus(settings, options.seed, parent)
            if corpus.fingerprint() != fingerprint and not corpus.synthetic:
                corpus = read_corpus(settings, options.seed, None, as_read=True)
            now = corpus.fingerprint()
            if parts := [part for part in now if now[part] != fingerprint.get(part)]:
                raise UserError(
                    f"Cannot resume {folder}: the corpus has changed ({', '.join(parts)}). "
                    "Give the same data, or train on the new data with --init-from."
                )
            if (
                settings.get("pair") != stored.get("pair")
                and corpus.languages != metadata.languages
            ):
                was = "-".join(metadata.languages)
                raise UserError(f"Cannot resume {folder}: its --pair is {was}. Leave out --pair.")
            data, _ = encode(corpus, metadata.source, metadata.target, options)
        write_cache(folder, data, origin(settings))
    updated = {name: value for name, value in training.items() if name != "more_data"}
    if (updated := updated | record(settings, options)) != training:
        write_config(folder, replace(metadata, training=updated))

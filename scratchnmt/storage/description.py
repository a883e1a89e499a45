"""All of a model but its weights, to and from the bytes of its files: docs/model-folder.md."""

import json
import re
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from scratchnmt.errors import UserError
from scratchnmt.models import ARCHITECTURES, ModelConfig
from scratchnmt.options import SPECS, check_values
from scratchnmt.storage.files import MALFORMED, damaged
from scratchnmt.storage.layout import CODE, CONFIG, TOKENIZERS
from scratchnmt.text.tokenizers import Tokenizer

FORMAT = 2
"""The newest that can be read. A model that format 1 can describe is written in format 1."""


@dataclass(frozen=True)
class SearchDefaults:
    """How a model is searched unless the user says otherwise."""

    beam_size: int = 5
    length_penalty: float = 1.0
    max_length: int = 0  # pieces; 0 derives it from the source's length and `length_ratio`
    length_ratio: float = 1.0  # target pieces for each source piece in the training text
    no_repeat_ngram: int = 0


@dataclass(frozen=True)
class Description:
    model: ModelConfig
    source: Tokenizer
    target: Tokenizer
    languages: tuple[str, str]
    search: SearchDefaults = field(default_factory=SearchDefaults)
    training: dict[str, Any] = field(default_factory=dict)  # the options, data and fingerprint
    code: dict[str, str] = field(default_factory=dict)  # the files of a user's own architecture


def fits_format_1(description: Description) -> bool:
    select_by = description.training.get("options", {}).get("select_by", "bleu")
    return (
        description.model.arch in ("luong", "plain", "bahdanau")
        and not description.model.own
        and not description.search.no_repeat_ngram
        and {description.source.tag, description.target.tag} <= {"sentencepiece", "list", "course"}
        and select_by in ("perplexity", "bleu")
    )


def to_files(description: Description) -> dict[str, bytes]:
    """By name. config.json, which holds the checksums of the others, comes last."""
    files = dict(zip(TOKENIZERS, (description.source.to_bytes(), description.target.to_bytes())))
    files |= {f"{CODE}/{name}": text.encode() for name, text in description.code.items()}
    model, search, version = asdict(description.model), asdict(description.search), FORMAT
    if fits_format_1(description):
        del model["own"], search["no_repeat_ngram"]
        version = 1
    config = {
        "format": version,
        "languages": description.languages,
        "model": model,
        "search": search,
        "crc32": {name: zlib.crc32(data) for name, data in files.items()},
        "training": description.training,
    }
    return files | {CONFIG: json.dumps(config, indent=2).encode() + b"\n"}


def from_files(read: Callable[[str], bytes], place: Path) -> Description:
    """The inverse of `to_files`. `place` is for messages. None of the model's code is run."""

    def checked(name: str) -> bytes:
        if zlib.crc32(data := read(name)) != config["crc32"][name]:
            raise damaged(place / name, f"its checksum is not the one in {CONFIG}")
        return data

    try:
        config = json.loads(read(CONFIG))
        if config["format"] > FORMAT:
            raise UserError(
                f"{place} was saved by a newer scratchnmt, in format {config['format']}; "
                f"this one reads up to format {FORMAT}. Upgrade scratchnmt."
            )
        source, target = (Tokenizer.from_bytes(checked(name)) for name in TOKENIZERS)
        names = [re.fullmatch(rf"{CODE}/([^/\\:]+\.py)", name) for name in config["crc32"]]
        code = {name[1]: checked(name[0]).decode() for name in names if name}
        model = model_config(config["model"], len(source), len(target))
        if model.arch not in ARCHITECTURES and model.arch.rpartition(":")[0] not in code:
            raise ValueError(f"there is no architecture {model.arch}")
        check_values(config["search"])
        check_training(config["training"])
        first, second = map(str, config["languages"])
        search, training = SearchDefaults(**config["search"]), dict(config["training"])
        return Description(model, source, target, (first, second), search, training, code)
    except MALFORMED as error:
        raise damaged(place / CONFIG, f"{type(error).__name__}: {error}") from error


def model_config(values: dict[str, Any], source_vocab: int, target_vocab: int) -> ModelConfig:
    if (values.pop("source_vocab"), values.pop("target_vocab")) != (source_vocab, target_vocab):
        raise ValueError("a vocabulary size is not its tokenizer's")
    own = {**values.pop("own", {})}  # which only the model's class can check
    check_values(values)
    return ModelConfig(source_vocab, target_vocab, **values, own=own)


def check_training(training: dict[str, Any]) -> None:
    """Raise one of MALFORMED unless the record of the run, which may be empty, has its shape."""
    options = training.get("options", {})
    check_values({name: value for name, value in options.items() if name in SPECS})
    for name, value in training.get("data", {}).items():
        two_files = isinstance(value, list) and list(map(type, value)) == [str, str]
        if not (value is None or (two_files if name in ("train", "dev") else type(value) is str)):
            raise ValueError(f"the training data's {name} is {value!r}")

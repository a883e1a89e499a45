"""Reading and writing the files that make a model. The format: docs/model-folder.md."""

import json
import os
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.errors import UserError
from scratchnmt.layers import Weights
from scratchnmt.models import EncoderDecoder, ModelConfig, build_model
from scratchnmt.options import SPECS, check_values
from scratchnmt.storage.files import (
    MALFORMED,
    damaged,
    read_tensors,
    write_bytes,
    write_json,
    write_tensors,
)
from scratchnmt.storage.layout import CACHE as CACHE
from scratchnmt.storage.layout import CONFIG, STATE, TOKENIZERS, WEIGHTS, located
from scratchnmt.storage.layout import METRICS as METRICS
from scratchnmt.text.tokenizers import Tokenizer

FORMAT = 1
FIRST_SEARCH = "beam_size", "length_penalty", "max_length", "length_ratio"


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
    """All of a model but its weights."""

    model: ModelConfig
    source: Tokenizer
    target: Tokenizer
    languages: tuple[str, str]
    search: SearchDefaults = field(default_factory=SearchDefaults)
    training: dict[str, Any] = field(default_factory=dict)  # the options, data and fingerprint


class SavedModel(NamedTuple):
    description: Description
    model: EncoderDecoder
    weights: Weights


def write_description(folder: Path, description: Description) -> None:
    """Write the tokenizers and then config.json, whose presence says that they are complete."""
    for name, data in attachments(description).items():
        write_bytes(folder / name, data)
    write_config(folder, description)


def attachments(description: Description) -> dict[str, bytes]:
    """The files whose checksums config.json holds."""
    return dict(zip(TOKENIZERS, (description.source.to_bytes(), description.target.to_bytes())))


def write_config(folder: Path, description: Description) -> None:
    checksums = {name: zlib.crc32(data) for name, data in attachments(description).items()}
    config = {
        "format": FORMAT,
        "languages": description.languages,
        "model": {k: v for k, v in asdict(description.model).items() if k != "own"},
        "search": {k: v for k, v in asdict(description.search).items() if v or k in FIRST_SEARCH},
        "crc32": checksums,
        "training": description.training,
    }
    write_json(folder / CONFIG, config)


def read_tokenizer(path: Path, crc: int) -> Tokenizer:
    if not path.is_file():
        raise UserError(f"{path} is missing. Copy the whole model folder.")
    data = path.read_bytes()
    if zlib.crc32(data) != crc:
        raise damaged(path, f"its checksum is not the one in {CONFIG}")
    return Tokenizer.from_bytes(data)


def check_training(training: dict[str, Any]) -> None:
    """Raise one of MALFORMED unless the record of the run, which may be empty, has its shape."""
    options = training.get("options", {})
    check_values({name: value for name, value in options.items() if name in SPECS})
    for name, value in training.get("data", {}).items():
        two_files = isinstance(value, list) and list(map(type, value)) == [str, str]
        if not (value is None or (two_files if name in ("train", "dev") else type(value) is str)):
            raise ValueError(f"the training data's {name} is {value!r}")


def read_description(folder: Path) -> Description:
    path = located(folder, CONFIG)
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}. Name the folder that training wrote.")
    if not path.is_file():
        raise UserError(f"{folder} is not a model folder: it has no {CONFIG}.")
    try:
        config = json.loads(path.read_bytes())
        if config["format"] > FORMAT:
            raise UserError(
                f"{folder} was saved by a newer scratchnmt, in format {config['format']}; "
                f"this one reads format {FORMAT}. Upgrade scratchnmt."
            )
        source, target = (
            read_tokenizer(located(folder, n), config["crc32"][n]) for n in TOKENIZERS
        )
        sizes = {"source_vocab": len(source), "target_vocab": len(target)}
        if any(config["model"].pop(name) != size for name, size in sizes.items()):
            raise ValueError("a vocabulary size is not its tokenizer's")
        check_values(config["model"] | config["search"])
        check_training(config["training"])
        first, second = map(str, config["languages"])
        model, search = ModelConfig(**config["model"] | sizes), SearchDefaults(**config["search"])
        return Description(model, source, target, (first, second), search, dict(config["training"]))
    except MALFORMED as error:
        raise damaged(path, f"{type(error).__name__}: {error}") from error


def write_weights(folder: Path, weights: Weights, values: Array) -> None:
    """Save `values`, a device buffer laid out as `weights.values` is, as the model's weights."""
    write_tensors(folder / WEIGHTS, weights.split(weights.device.to_host(values)))


def read_model(path: str | os.PathLike[str], trust_code: bool = False) -> SavedModel:
    """Load a model folder onto the active device."""
    folder = Path(path).expanduser()
    description = read_description(folder)
    if (folder / STATE).exists() and not located(folder, WEIGHTS).exists():
        raise UserError(
            f"{folder} has no {WEIGHTS} yet. Training writes it when it first validates."
        )
    model = build_model(description.model)
    shapes = {name: parameter.value.shape for name, parameter in model.parameters().items()}
    tensors, _ = read_tensors(located(folder, WEIGHTS), shapes)
    if broken := [name for name, tensor in tensors.items() if not np.isfinite(tensor).all()]:
        raise damaged(folder / WEIGHTS, f"{broken[0]} is not finite")
    weights = Weights(model)
    weights.load(tensors)
    return SavedModel(description, model, weights)

"""Writing a model's folder, and reading either that or a packed model."""

import json
import os
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array, current
from scratchnmt.backend.cpu.watched import Watched
from scratchnmt.errors import UserError
from scratchnmt.layers import Weights
from scratchnmt.models import EncoderDecoder, build_model
from scratchnmt.options import check_values
from scratchnmt.storage import packed
from scratchnmt.storage.code import stored_class
from scratchnmt.storage.files import (
    MALFORMED,
    check_shapes,
    damaged,
    missing,
    read_tensors,
    saving,
    write_bytes,
    write_tensors,
)
from scratchnmt.storage.layout import CONFIG, STATE, WEIGHTS, located
from scratchnmt.storage.metadata import Metadata, SearchDefaults, config_bytes, from_files, to_files

__all__ = [
    "Metadata",
    "SavedModel",
    "SearchDefaults",
    "read_metadata",
    "read_model",
    "read_to_translate",
    "read_weights",
    "write_config",
    "write_metadata",
    "write_weights",
]


class SavedModel(NamedTuple):
    metadata: Metadata
    model: EncoderDecoder
    weights: Weights


def write_metadata(folder: Path, metadata: Metadata) -> None:
    """config.json comes last: its presence says that the other files are complete."""
    for name, data in to_files(metadata).items():
        with saving(folder / name):
            (folder / name).parent.mkdir(exist_ok=True)
        write_bytes(folder / name, data)


def write_config(folder: Path, metadata: Metadata) -> None:
    """For a change to the search or to the record of the run. The other files stay as they are."""
    checksums = json.loads(read_file(folder, CONFIG))["crc32"]
    write_bytes(folder / CONFIG, config_bytes(metadata, checksums))


def write_weights(folder: Path, weights: Weights, values: Array) -> None:
    """Save `values`, a device buffer laid out as `weights.values` is, as the model's weights."""
    write_tensors(folder / WEIGHTS, weights.split(weights.device.to_host(values)))


def read_file(folder: Path, name: str) -> bytes:
    if not (path := located(folder, name)).is_file():
        raise missing(path)
    return path.read_bytes()


def read_metadata(model: Path) -> Metadata:
    if model.is_file():
        return from_files(partial(packed.read_file, model), model)
    if not model.is_dir():
        raise UserError(f"There is no folder {model}. Name the folder that training wrote.")
    if not located(model, CONFIG).is_file():
        raise UserError(f"{model} is not a model folder: it has no {CONFIG}.")
    return from_files(partial(read_file, model), model)


def read_weights(model: Path, compact: bool = False) -> dict[str, Array]:
    if (model / STATE).exists() and not located(model, WEIGHTS).exists():
        raise UserError(
            f"{model} has no {WEIGHTS} yet. Training writes it when it first validates."
        )
    if model.is_file():
        tensors = packed.read_weights(model, compact)
    else:
        tensors = read_tensors(located(model, WEIGHTS))[0]
    numbers = {name: getattr(tensor, "scales", tensor) for name, tensor in tensors.items()}
    if broken := [name for name, tensor in numbers.items() if not np.isfinite(tensor).all()]:
        raise damaged(model / WEIGHTS, f"{broken[0]} is not finite")
    return tensors


def read_model(
    path: str | os.PathLike[str], trust_code: bool = False, kind: type[EncoderDecoder] | None = None
) -> SavedModel:
    """Load a model onto the active device. A `kind` takes the place of the class that it stores."""
    metadata, model, tensors = read_parts(Path(path).expanduser(), trust_code, kind)
    weights = Weights(model)
    weights.load(tensors)
    return SavedModel(metadata, model, weights)


def read_to_translate(
    path: str | os.PathLike[str], trust_code: bool = False
) -> tuple[Metadata, EncoderDecoder]:
    """`read_model`, but on a device that computes in int8, weights that were packed so stay so."""
    if not (current().precision == "int8" and packed.is_int8(path)):
        return read_model(path, trust_code)[:2]
    metadata, model, tensors = read_parts(Path(path).expanduser(), trust_code, compact=True)
    for name, parameter in model.parameters().items():
        tensor = tensors[name]
        parameter.value = tensor.view(Watched) if isinstance(tensor, np.ndarray) else tensor
    return metadata, model


def read_parts(
    place: Path, trust_code: bool, kind: type[EncoderDecoder] | None = None, compact: bool = False
) -> tuple[Metadata, EncoderDecoder, dict[str, Array]]:
    """The model is empty, and the tensors are known to fit it."""
    metadata = read_metadata(place)
    kind = kind or stored_class(metadata, place, trust_code)
    try:
        check_values(metadata.model.own, kind.OPTIONS)
        kind.check(metadata.model)
    except (UserError, *MALFORMED) as error:
        raise damaged(place / CONFIG, error) from error
    tensors, model = read_weights(place, compact), build_model(metadata.model, kind)
    shapes = {name: parameter.value.shape for name, parameter in model.parameters().items()}
    check_shapes(place / WEIGHTS, tensors, shapes)
    return metadata, model, tensors

"""Exchanging trained models with the CS224N assignment. The files: docs/course.md."""

import logging
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from scratchnmt.backend import CPU, Array
from scratchnmt.corpus.languages import parse_pair
from scratchnmt.course.weights import SOURCE, from_course, to_course
from scratchnmt.errors import UserError
from scratchnmt.models import ModelConfig
from scratchnmt.options import Options, flag
from scratchnmt.storage.files import saving, sync, with_retries, write_bytes, write_tensors
from scratchnmt.storage.folder import (
    Metadata,
    SearchDefaults,
    read_metadata,
    read_model,
    write_metadata,
    write_weights,
)
from scratchnmt.storage.layout import WEIGHTS, is_model_folder
from scratchnmt.storage.lock import lock_folder
from scratchnmt.storage.staging import install, staging
from scratchnmt.text.course import SIDES, VOCAB, Subwords, read_vocabularies, vocabulary_files
from scratchnmt.text.ids import PAD
from scratchnmt.text.slots import SlotTokenizer

FILES = WEIGHTS, VOCAB, *SIDES
FIXED = "arch", "encoder_layers", "layer_norm", "tie_embeddings", "scale_embeddings"
"""The options that change what a model computes, and that the course's model does not have."""

log = logging.getLogger("scratchnmt")


def import_course(
    folder: Path,
    out: Path,
    pair: str = "zh-en",
    hidden_first: bool = False,
    overwrite: bool = False,
) -> ModelConfig:
    """Make the model folder `out` from the course's files."""
    folder, out, languages = folder.expanduser(), out.expanduser(), parse_pair(pair)
    require_files(folder)
    if out.exists() and out.samefile(folder):
        raise UserError(f"--out would replace the course's own {WEIGHTS}. Choose another folder.")
    source, target = read_vocabularies(folder)
    model, weights = from_course(read_state(folder / WEIGHTS), hidden_first, str(folder / WEIGHTS))
    config = model.config
    if (len(source), len(target)) != (config.source_vocab, config.target_vocab):
        raise UserError(
            f"{folder / VOCAB} has {len(source):,} source and {len(target):,} target pieces, but "
            f"the weights are for {config.source_vocab:,} and {config.target_vocab:,}. "
            f"Use the {VOCAB} that the model was trained with."
        )
    search = SearchDefaults(Options.beam_size, Options.length_penalty, Options.max_length)
    training = {"data": {"pair": pair}}  # `evaluate` takes its default direction from here
    with lock_folder(out, may_exist=overwrite), staging(out) as new:
        write_metadata(new, Metadata(config, source, target, languages, search, training))
        write_weights(new, weights, weights.values)
        install(out)
    return config


def require_files(folder: Path) -> None:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Name the one that holds {', '.join(FILES)}.")
    if is_model_folder(folder):
        raise UserError(f"{folder} is a scratchnmt model already. Use it as it is.")
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        cure = "Copy in what the course's vocab.py wrote."
        if WEIGHTS in missing:
            cure = (
                "model.bin is a pickle, which scratchnmt never loads. In the assignment's folder, "
                'run:\npython -c "import torch, safetensors.torch as s; '
                "m = torch.load('model.bin', map_location='cpu', weights_only=False); "
                "s.save_file({k: v.clone() for k, v in m['state_dict'].items()}, "
                f"'{WEIGHTS}')\""
            )
        raise UserError(f"{folder} lacks {', '.join(missing)}. {cure}")


def read_state(path: Path) -> dict[str, Array]:
    try:
        tensors = load_file(path)
    except SafetensorError as error:
        raise UserError(
            f"{path} is damaged or is not in the safetensors format ({error}). "
            "Convert model.bin again; renaming it is not enough."
        ) from None
    except (TypeError, AttributeError) as error:  # NumPy has no bfloat16 and no float8
        raise UserError(f"Cannot read {path} ({error}). Save the tensors as float32.") from None
    if any(tensor.dtype == np.float64 for tensor in tensors.values()):
        log.info("%s is in float64. A model folder holds float32, so it is rounded.", path)
    return tensors


def export_course(
    folder: Path, out: Path, hidden_first: bool = False, overwrite: bool = False
) -> ModelConfig:
    """Write the course's files for a model into `out`."""
    out = out.expanduser()
    metadata = read_metadata(folder.expanduser())
    source, target = metadata.source, metadata.target
    lacking = foreign_options(metadata)
    if lacking or not (isinstance(source, Subwords) and isinstance(target, Subwords)):
        raise UserError(
            f"{folder} uses what the course's model lacks: {', '.join(lacking)}. "
            "Train with --preset course, which may take other sizes."
        )
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file. Name a folder with --out.")
    if is_model_folder(out):
        raise UserError(
            f"{out} holds a scratchnmt model, which would be lost. Choose another --out."
        )
    if not overwrite and (found := [name for name in FILES if (out / name).exists()]):
        raise UserError(
            f"{out} already holds {', '.join(found)}. Choose another --out, or add --overwrite."
        )

    with CPU.active():
        weights = read_model(folder).weights
    tensors = to_course(weights.split(weights.values), hidden_first)
    if "options" in metadata.training:  # trained here, where zeros follow a sentence's end
        tensors[SOURCE][PAD] = 0  # the course's convolution reads this row there
    out.mkdir(parents=True, exist_ok=True)
    with staging(out) as new:
        write_tensors(new / WEIGHTS, tensors)
        for name, data in vocabulary_files(source, target).items():
            write_bytes(new / name, data)
        swap(new, out)
    return metadata.model


def swap(new: Path, out: Path) -> None:
    """Put the files of `new` in place of those in `out`, or else put the old ones back.

    The weights leave first and arrive last, so that they never meet the other's vocabulary.
    """
    moves = [(out / name, new / f"old.{name}") for name in FILES if (out / name).exists()]
    moves += [(new / name, out / name) for name in reversed(FILES)]
    with saving(out), ExitStack() as undo:
        for start, end in moves:
            with_retries(os.replace, start, end)
            undo.callback(with_retries, os.replace, end, start)
        sync(out)
        undo.pop_all()
    shutil.rmtree(new, ignore_errors=True)


def foreign_options(metadata: Metadata) -> list[str]:
    """The flags that made this model differ from the course's, as they would be typed."""
    model = metadata.model
    values = {name: getattr(model, name) for name in FIXED} | dict(model.own)
    found = [
        flag(name) if value is True else f"{flag(name)} {value}"
        for name, value in values.items()
        if value != getattr(Options, name, None)
    ]
    for tokenizer in metadata.source, metadata.target:
        if isinstance(tokenizer, SlotTokenizer):
            return [*found, "kept spans (which --raw leaves out)"]
        if not isinstance(tokenizer, Subwords):
            return [*found, f"--tokenizer {getattr(tokenizer, 'kind', tokenizer.tag)}"]
    return found

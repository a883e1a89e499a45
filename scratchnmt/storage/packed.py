"""A model as one file to give away: a zip of what translating needs, and of nothing private."""

import os
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from scratchnmt.backend import Array
from scratchnmt.backend.quantised import Quantised, quantised
from scratchnmt.errors import UserError
from scratchnmt.storage.files import MALFORMED, damaged
from scratchnmt.storage.layout import WEIGHTS
from scratchnmt.storage.metadata import Metadata, to_files
from scratchnmt.text.protobuf import without_origin
from scratchnmt.text.tokenizers import CourseTokenizer, Tokenizer

SMALL_MEMBER, MOST_COMPRESSION = 100_000_000, 10
"""A member may unpack to this many bytes, or to this many times the file. Weights hardly shrink."""
SHARED = "preset", "options", "shareable_vocabularies"  # of the record of a run
INT8, SCALE = b"int8", "/scale"  # the zip's comment, and how the name of a matrix's scales ends
METHODS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED


def write_packed(
    path: Path, metadata: Metadata, tensors: Mapping[str, Array], half: bool, int8: bool = False
) -> None:
    """The same model always gives the same bytes."""
    if half:
        if large := [name for name, t in tensors.items() if abs(t).max() > np.finfo("f2").max]:
            raise UserError(f"{large[0]} has a value too large for 16 bits. Leave out --half.")
        tensors = {name: tensor.astype(np.float16) for name, tensor in tensors.items()}
    if int8:
        tensors = in_eight_bits(tensors)
    files = to_files(for_others(metadata)) | {WEIGHTS: safetensors.numpy.save(dict(tensors))}
    with zipfile.ZipFile(path, "w") as archive:
        archive.comment = INT8 if int8 else b""
        for name, data in files.items():
            member = zipfile.ZipInfo(name)  # which has no date
            member.external_attr = 0o100644 << 16
            as_it_is = int8 and name == WEIGHTS  # inflating it would hold up the first line
            archive.writestr(member, data, zipfile.ZIP_STORED if as_it_is else zipfile.ZIP_DEFLATED)


def in_eight_bits(tensors: Mapping[str, Array]) -> dict[str, Array]:
    """Each matrix as whole numbers, with a tensor of one scale for each row. Vectors stay."""
    kept = dict(tensors)
    for name, tensor in tensors.items():
        if tensor.ndim > 1:
            whole, kept[name + SCALE] = quantised(tensor.reshape(len(tensor), -1))
            kept[name] = whole.astype(np.int8).reshape(tensor.shape)
    return kept


def is_int8(model: str | os.PathLike[str]) -> bool:
    """Whether this is a file of `pack --int8`. Any fault in it is left for reading to find."""
    faults = OSError, zipfile.BadZipFile, ValueError, RuntimeError
    with suppress(*faults), zipfile.ZipFile(Path(model).expanduser()) as archive:
        return archive.comment == INT8
    return False


def for_others(metadata: Metadata) -> Metadata:
    """Without the paths and hashes of the corpus. The options say how the model reads text."""

    def bare(tokenizer: Tokenizer) -> Tokenizer:
        if isinstance(tokenizer, CourseTokenizer):
            return CourseTokenizer(without_origin(tokenizer.model), tokenizer.table)
        return tokenizer

    record = metadata.training
    training = {name: value for name, value in record.items() if name in SHARED}
    training["data"] = {"pair": record.get("data", {}).get("pair")}
    source, target = bare(metadata.source), bare(metadata.target)
    return replace(metadata, source=source, target=target, training=training)


def read_file(path: Path, name: str) -> bytes:
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise UserError(
                f"{path} is not a model. Name the folder that training wrote, or a file that "
                "`scratchnmt pack` wrote."
            )
        try:
            with zipfile.ZipFile(file) as archive:
                member = archive.getinfo(name)
                most = max(SMALL_MEMBER, MOST_COMPRESSION * path.stat().st_size)
                if member.file_size > most or member.compress_type not in METHODS:
                    raise ValueError(f"{name} is compressed as no model is")
                with archive.open(member) as stream:
                    return stream.read(member.file_size + 1)
        except KeyError:
            raise UserError(f"{path} is not a packed model: it has no {name}.") from None
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            RuntimeError,
            ValueError,
        ) as error:
            raise damaged(path, error) from error


def read_weights(path: Path, compact: bool = False) -> dict[str, Any]:
    """In float32. With `compact`, a matrix that was packed in eight bits stays a `Quantised`."""
    try:
        tensors: dict[str, Any] = safetensors.numpy.load(read_file(path, WEIGHTS))
        for name in [name for name, tensor in tensors.items() if tensor.dtype == np.int8]:
            whole, scales = tensors[name], tensors.pop(name + SCALE)
            if compact and whole.ndim == 2:
                tensors[name] = Quantised(whole, scales)
            else:
                tensors[name] = (whole.reshape(len(whole), -1) * scales).reshape(whole.shape)
    except (SafetensorError, *MALFORMED) as error:
        raise damaged(path, error) from error
    return {n: t.astype(np.float32) if t.dtype == np.float16 else t for n, t in tensors.items()}

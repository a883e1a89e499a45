"""All of a model but its weights, to and from the bytes of its files: docs/model-folder.md."""

import base64
import json
import re
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import msgspec
import numpy as np
from numpy.typing import NDArray

from scratchnmt.models import ARCHITECTURES, ModelConfig
from scratchnmt.options import OPTIONS, check_values
from scratchnmt.storage.files import MALFORMED, damaged
from scratchnmt.storage.layout import CODE, CONFIG, TOKENIZERS
from scratchnmt.storage.migration import FORMAT, migrated
from scratchnmt.text.tokenizers import Tokenizer


@dataclass(frozen=True)
class SearchDefaults:
    """How a model is searched unless the user says otherwise."""

    beam_size: int = 5
    length_penalty: float = 1.0
    max_length: int = 0  # pieces; 0 derives it from the source's length and `length_ratio`
    length_ratio: float = 1.0  # target pieces for each source piece in the training text
    no_repeat_ngram: int = 0


@dataclass(frozen=True)
class Calibration:
    """What turns a model's evidence into a confidence: derivations/34-confidence.md."""

    weights: dict[str, float]  # by feature
    threshold: float  # below which a line is doubted
    rare: str = ""  # a bit for each source piece, set if training seldom had it, in base 64
    longest: int = 0  # pieces; one training source in a thousand had more. 0 is not known
    step: int = 0  # at which the run had ended

    @staticmethod
    def packed(rare: NDArray[np.bool_]) -> str:
        return base64.b64encode(np.packbits(rare).tobytes()).decode()

    def rare_ids(self) -> set[int]:
        bits = np.unpackbits(np.frombuffer(base64.b64decode(self.rare), np.uint8))
        return set(np.flatnonzero(bits).tolist())


@dataclass(frozen=True)
class Metadata:
    model: ModelConfig
    source: Tokenizer
    target: Tokenizer
    languages: tuple[str, str]
    search: SearchDefaults = field(default_factory=SearchDefaults)
    training: dict[str, Any] = field(default_factory=dict)  # the options, data and fingerprint
    code: dict[str, str] = field(default_factory=dict)  # the files of a user's own architecture
    code_format: int = FORMAT  # the format whose interface for models that code was written to
    calibration: Calibration | None = None
    origin: dict[str, str] = field(default_factory=dict)  # of the published model that it came from


class DataRecord(TypedDict, total=False):
    data: str | None
    train: tuple[str, str] | None
    dev: tuple[str, str] | None
    pairs: str
    pair: str | None
    columns: str | None
    encoding: str | None
    quoting: str | None


class RunRecord(TypedDict, total=False):
    """The shape of `Metadata.training`, which is empty for a model that was not trained here."""

    preset: str
    options: dict[str, Any]
    data: DataRecord
    more_data: list[str | tuple[str, str]]
    back_translation: dict[str, str]
    began_with: dict[str, list[str]]
    fingerprint: dict[str, str]
    tuned_at: int
    optimizer_code: dict[str, str]
    shareable_vocabularies: bool  # they are known to list no rare word of anyone's text


@dataclass(frozen=True)
class ConfigFile:
    """The shape of config.json."""

    format: int
    languages: tuple[str, str]
    model: ModelConfig
    search: SearchDefaults
    crc32: dict[str, int]
    code_format: int
    training: dict[str, Any]
    calibration: Calibration | None = None
    origin: dict[str, str] = field(default_factory=dict)


def to_files(metadata: Metadata) -> dict[str, bytes]:
    """By name. config.json, which holds the checksums of the others, comes last."""
    files = dict(zip(TOKENIZERS, (metadata.source.to_bytes(), metadata.target.to_bytes())))
    files |= {f"{CODE}/{name}": text.encode() for name, text in metadata.code.items()}
    checksums = {name: zlib.crc32(data) for name, data in files.items()}
    return files | {CONFIG: config_bytes(metadata, checksums)}


def config_bytes(metadata: Metadata, checksums: dict[str, int]) -> bytes:
    m = metadata
    config = ConfigFile(
        *(FORMAT, m.languages, m.model, m.search, checksums, m.code_format, m.training),
        *(m.calibration, m.origin),
    )
    return json.dumps(asdict(config), indent=2).encode() + b"\n"


def from_files(read: Callable[[str], bytes], place: Path) -> Metadata:
    """The inverse of `to_files`. `place` is for messages. None of the model's code is run."""

    def checked(name: str) -> bytes:
        if zlib.crc32(data := read(name)) != config.crc32[name]:
            raise damaged(place / name, f"its checksum is not the one in {CONFIG}")
        return data

    try:
        config = validated(migrated(json.loads(read(CONFIG)), place))
        model = config.model
        source, target = (Tokenizer.from_bytes(checked(name)) for name in TOKENIZERS)
        names = [re.fullmatch(rf"{CODE}/([^/\\:]+\.py)", name) for name in config.crc32]
        read_code = read if config.code_format < 3 else checked  # old code may be upgraded in place
        code = {name[1]: read_code(name[0]).decode() for name in names if name}
        if (model.source_vocab, model.target_vocab) != (len(source), len(target)):
            raise ValueError("a vocabulary size is not its tokenizer's")
        if model.arch not in ARCHITECTURES and model.arch.rpartition(":")[0] not in code:
            raise ValueError(f"there is no architecture {model.arch}")
    except (msgspec.ValidationError, *MALFORMED) as error:
        raise damaged(place / CONFIG, f"{type(error).__name__}: {error}") from error
    return Metadata(
        model,
        source,
        target,
        config.languages,
        config.search,
        config.training,
        code,
        config.code_format,
        config.calibration,
        config.origin,
    )


def validated(values: dict[str, Any]) -> ConfigFile:
    """Checked for types and ranges. Only the model's class can check the options in `own`."""
    config = msgspec.convert(values, ConfigFile)
    options = msgspec.convert(config.training, RunRecord).get("options", {})
    check_values({name: value for name, value in options.items() if name in OPTIONS})
    sizes = "source_vocab", "target_vocab", "own"
    check_values({name: value for name, value in values["model"].items() if name not in sizes})
    check_values(values["search"])
    if config.calibration:
        config.calibration.rare_ids()
    return config

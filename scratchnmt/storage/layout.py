"""The names in a model folder, and how to tell such a folder from another program's."""

import json
from pathlib import Path

CONFIG, WEIGHTS = "config.json", "model.safetensors"
TOKENIZERS = "source.tokenizer", "target.tokenizer"
CODE = "architecture"  # the source of a model from outside the package
STATE, REWIND = "state.safetensors", "rewind-{}.safetensors"
FROZEN = "frozen.safetensors"  # the weights that a run with adapters started from
METRICS, CACHE = "metrics.jsonl", "cache"
OWN = STATE, WEIGHTS, REWIND.format("*"), FROZEN, METRICS, CONFIG, *TOKENIZERS, CACHE

NEW = ".new"  # a model that is being made, and will replace the one in the folder
READY = ".ready"  # the same once it is whole, while its files are moved up


def own_files(folder: Path) -> list[Path]:
    """What a run would write or replace in the folder."""
    return [*code_files(folder), *(path for name in OWN for path in folder.glob(name))]


def code_files(folder: Path) -> list[Path]:
    """Those that config.json lists. Any other file in a folder of that name is the user's."""
    if not (found := list(folder.glob(f"{CODE}/*.py"))):
        return []
    try:
        listed = json.loads((folder / CONFIG).read_bytes())["crc32"]
        return [path for path in found if f"{CODE}/{path.name}" in listed]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def is_model_folder(folder: Path) -> bool:
    """Whether scratchnmt has written here. Other programs use the name config.json too."""
    return any((folder / name).exists() for name in (*TOKENIZERS, STATE, READY))


def belongs_to_model(path: Path) -> bool:
    """Whether a model or its run keeps, or will keep, a file at `path`."""
    entry = path.parent if path.parent.name == CACHE else path
    if path in code_files(path.parent.parent):
        return True
    return any(map(entry.match, OWN)) and is_model_folder(entry.parent)


def located(folder: Path, name: str) -> Path:
    """Where a file of the model is, even if a replacement was cut off while moving it."""
    return folder / READY / name if (folder / READY / name).exists() else folder / name

"""The names in a model folder, and how to tell such a folder from another program's."""

from pathlib import Path

CONFIG, WEIGHTS = "config.json", "model.safetensors"
TOKENIZERS = "source.tokenizer", "target.tokenizer"
CODE = "architecture"  # the source of a model from outside the package
STATE, REWIND = "state.safetensors", "rewind-{}.safetensors"
METRICS, CACHE = "metrics.jsonl", "cache"
OWN = STATE, WEIGHTS, REWIND.format("*"), METRICS, CONFIG, *TOKENIZERS, CODE, CACHE

NEW = ".new"  # a model that is being made, and will replace the one in the folder
READY = ".ready"  # the same once it is whole, while its files are moved up


def own_files(folder: Path) -> list[Path]:
    """What a run would write or replace in the folder."""
    return [path for name in OWN for path in folder.glob(name)]


def is_model_folder(folder: Path) -> bool:
    """Whether scratchnmt has written here. Other programs use the name config.json too."""
    return any((folder / name).exists() for name in (*TOKENIZERS, STATE, READY))


def belongs_to_model(path: Path) -> bool:
    """Whether a model or its run keeps, or will keep, a file at `path`."""
    entry = path.parent if path.parent.name in (CACHE, CODE) else path
    return any(map(entry.match, OWN)) and is_model_folder(entry.parent)


def located(folder: Path, name: str) -> Path:
    """Where a file of the model is, even if a replacement was cut off while moving it."""
    return folder / READY / name if (folder / READY / name).exists() else folder / name

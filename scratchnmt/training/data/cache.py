"""The encoded corpus, kept beside the run so that resuming need not read the text again."""

import copy
import json
import os
import zlib
from pathlib import Path
from typing import NamedTuple

from scratchnmt.storage.files import saving, sync, write_json
from scratchnmt.storage.layout import CACHE
from scratchnmt.text.encoded import EncodedPairs, load_encoded, save_encoded

MANIFEST, DEV = "manifest.json", "dev.json"


class TrainingData(NamedTuple):
    train: EncodedPairs  # memory-mapped, so that the processes of one machine share it
    dev_sources: list[str]
    dev_targets: list[str]


def manifest(cache: Path, origin: str) -> dict[str, object]:
    """What the cache was made from, and a CRC-32 of each of its files."""
    checksums = {}
    for path in [*cache.glob("train*.npy"), cache / DEV]:
        with path.open("rb") as file:
            crc = 0
            while chunk := file.read(1 << 20):
                crc = zlib.crc32(chunk, crc)
        checksums[path.name] = crc
    return {"origin": origin, "crc32": checksums}


def write_cache(folder: Path, data: TrainingData, origin: str) -> None:
    """The manifest comes last, so a cache whose writing was cut off is not taken for good."""
    cache = folder / CACHE
    with saving(cache):
        cache.mkdir(exist_ok=True)
        save_encoded(data.train, cache, "train")
        for path in cache.glob("train*.npy"):
            sync(path)
        write_json(cache / DEV, [data.dev_sources, data.dev_targets])
        write_json(cache / MANIFEST, manifest(cache, origin))


def cache_is_good(folder: Path, origin: str) -> bool:
    """Whether the cache is whole, and was made from the files that `origin` is the hash of."""
    try:
        cache = folder / CACHE
        return bool(json.loads((cache / MANIFEST).read_bytes()) == manifest(cache, origin))
    except (OSError, ValueError):
        return False


def cache_if_kept(folder: Path) -> TrainingData | None:
    """None for a packed model, and for a folder whose cache is gone or damaged."""
    try:
        return read_cache(folder) if (folder / CACHE).is_dir() else None
    except (OSError, ValueError, TypeError):
        return None


def read_cache(folder: Path) -> TrainingData:
    cache = folder / CACHE
    train = load_encoded(cache, "train")
    if os.name == "nt":  # where a file that is mapped can be neither moved nor removed
        train = copy.deepcopy(train)
    return TrainingData(train, *json.loads((cache / DEV).read_bytes()))

"""Taking a folder for a run, so that no other run shares it and no model is lost unasked."""

import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from scratchnmt.errors import UserError
from scratchnmt.storage.folder import CACHE, CONFIG, METRICS, REWIND, STATE, TOKENIZERS, WEIGHTS

RUNS = Path("runs")
LOCK = ".lock"
OWN = STATE, WEIGHTS, REWIND.format("*"), METRICS, CONFIG, *TOKENIZERS, CACHE


def new_run_folder() -> Path:
    """Create the next numbered folder under runs/."""
    taken = (int(path.name) for path in RUNS.glob("*") if path.name.isdecimal())
    numbers = itertools.count(max(taken, default=0) + 1)
    while True:
        with suppress(FileExistsError):
            folder = RUNS / str(next(numbers))
            folder.mkdir(parents=True)
            return folder


def own_files(folder: Path) -> list[Path]:
    """What a run would write or replace in the folder."""
    return [path for name in OWN for path in folder.glob(name)]


def is_model_folder(folder: Path) -> bool:
    """Whether scratchnmt has written here. Other programs use the name config.json too."""
    return any((folder / name).exists() for name in TOKENIZERS)


def belongs_to_model(path: Path) -> bool:
    """Whether a model or its run keeps, or will keep, a file at `path`."""
    entry = path.parent if path.parent.name == CACHE else path
    return any(map(entry.match, OWN)) and is_model_folder(entry.parent)


@contextmanager
def claim(path: str | os.PathLike[str] | None, may_exist: bool) -> Iterator[Path]:
    """Lock the folder, creating it if need be. With no path, a new one under runs/ is used."""
    folder = new_run_folder() if path is None else Path(path).expanduser()
    created = path is None or not folder.exists()
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a folder with --out.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"Another run is using {folder}. Choose another --out.") from None
    try:
        if not may_exist and (found := own_files(folder)):
            raise UserError(
                f"{folder} already holds a model or a run ({found[0].name}). Choose another "
                "--out, or add --overwrite to replace it; `train --resume` goes on with a run."
            )
        for stale in folder.glob(".*partial"):  # what a kill left
            shutil.rmtree(stale, ignore_errors=True)
        yield folder
    finally:
        lock.release()
        if created and {entry.name for entry in folder.iterdir()} <= {LOCK}:
            shutil.rmtree(folder, ignore_errors=True)  # a refused run leaves nothing behind


def clear(folder: Path) -> None:
    """Remove the files of an earlier run, and nothing else. Its cache is rewritten in place."""
    for path in own_files(folder):
        if path.is_file():
            path.unlink()

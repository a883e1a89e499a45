"""Taking a folder for a run, so that no other run shares it and no model is lost unasked."""

import itertools
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from scratchnmt.errors import UserError
from scratchnmt.storage.files import PARTIAL, UNSUPPORTED
from scratchnmt.storage.layout import is_model_folder, own_files
from scratchnmt.storage.staging import finish_install

log = logging.getLogger("scratchnmt")

RUNS = Path("runs")
LOCK = ".lock"


def new_run_folder() -> Path:
    """Create the next numbered folder under runs/."""
    taken = (int(path.name) for path in RUNS.glob("*") if path.name.isdecimal())
    numbers = itertools.count(max(taken, default=0) + 1)
    while True:
        with suppress(FileExistsError):
            folder = RUNS / str(next(numbers))
            folder.mkdir(parents=True)
            return folder


@contextmanager
def lock_folder(path: str | os.PathLike[str] | None, may_exist: bool) -> Iterator[Path]:
    """Lock the folder, creating it if need be. With no path, a new one under runs/ is used."""
    folder = new_run_folder() if path is None else Path(path).expanduser()
    created = path is None or not folder.exists()
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a folder with --out.")
    if (found := own_files(folder)) and not is_model_folder(folder):
        raise UserError(
            f"{folder} is not a scratchnmt model, and its {found[0].name} would be replaced. "
            "Choose another --out."
        )
    folder.mkdir(parents=True, exist_ok=True)
    lock = locked(folder)
    try:
        finish_install(folder)
        if not may_exist and (found := own_files(folder)):
            raise UserError(
                f"{folder} already holds a model or a run ({found[0].name}). Choose another "
                "--out, or add --overwrite to replace it; `train --resume` goes on with a run."
            )
        for stale in [*folder.glob(PARTIAL.format("?" * 8)), folder / ".partial"]:  # of a kill
            shutil.rmtree(stale, ignore_errors=True)
        yield folder
    finally:
        lock.release()
        if created and {entry.name for entry in folder.iterdir()} <= {LOCK}:
            shutil.rmtree(folder, ignore_errors=True)  # a refused run leaves nothing behind


def locked(folder: Path) -> FileLock:
    # A soft lock would outlive a killed run, and then keep it from being resumed.
    lock = FileLock(folder / LOCK, timeout=0, fallback_to_soft=False)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"Another run is using {folder}. Choose another --out.") from None
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise
        log.warning("The disk of %s has no locks. Do not start a second run there.", folder)
    return lock

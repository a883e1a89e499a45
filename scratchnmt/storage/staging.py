"""Replacing a model folder's files so that, whenever it stops, the old or the new model is whole.

The new model is made in a subfolder, NEW. Renaming that to READY is the moment of replacement:
readers prefer what is in READY, and whoever next locks the folder finishes moving it up.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scratchnmt.storage.files import saving, sync, with_retries
from scratchnmt.storage.layout import CODE, CONFIG, NEW, READY, STATE, own_files


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Yields an empty folder for the model that is to replace the one in `folder`.

    An error removes it. An interruption keeps it if it holds a run that can be resumed.
    """
    new = folder / NEW
    with saving(new):
        remove(new)
        new.mkdir()
    try:
        yield new
    except BaseException as error:
        if isinstance(error, Exception) or not (new / STATE).exists():
            shutil.rmtree(new, ignore_errors=True)
        raise


def install(folder: Path) -> None:
    """Let the staged model take the place of the old one."""
    with saving(folder):
        with_retries(os.replace, folder / NEW, folder / READY)
        sync(folder)
    finish_install(folder)


def finish_install(folder: Path) -> None:
    """Finish an `install`. It may be stopped and called again at any point."""
    ready = folder / READY
    if not ready.is_dir():
        return
    with saving(folder):
        if (ready / CONFIG).exists():  # it moves first, so all that is in the folder is old
            clear(folder)
            with_retries(os.replace, ready / CONFIG, folder / CONFIG)
            sync(folder)
        if (ready / CODE).exists() and (folder / CODE).exists():  # which holds the user's files
            for path in list((ready / CODE).iterdir()):
                with_retries(os.replace, path, folder / CODE / path.name)
            (ready / CODE).rmdir()
        for path in list(ready.iterdir()):
            with_retries(os.replace, path, folder / path.name)
        sync(folder)
        ready.rmdir()


def clear(folder: Path) -> None:
    """Remove the files of an earlier run, and nothing else."""
    for path in own_files(folder):
        remove(path)
    with suppress(OSError):
        (folder / CODE).rmdir()  # if it is empty


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        with_retries(shutil.rmtree, path)
    elif os.path.lexists(path):
        with_retries(os.unlink, path)

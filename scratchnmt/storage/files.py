"""Files that are either whole or absent, and that notice when they are damaged."""

import errno
import json
import os
import secrets
import shutil
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from scratchnmt.backend import Array
from scratchnmt.errors import UserError

Shapes = Mapping[str, tuple[int, ...]]

PARTIAL = ".{}.partial"  # a folder in which a file is written before it gets its name
UNSUPPORTED = errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOLCK
"""How a shared folder or a network disk says that it cannot sync or lock at all."""
HELD_SECONDS = 5.0 if os.name == "nt" else 0.0
"""How long to wait for a virus scanner or an editor: Windows cannot replace a file that is open."""
MALFORMED = ValueError, KeyError, TypeError, AttributeError, RecursionError
"""What picking apart JSON of the wrong shape raises."""


def damaged(path: Path, cause: object) -> UserError:
    return UserError(f"{path} is damaged or truncated ({cause}). Copy the model again.")


def missing(path: Path) -> UserError:
    return UserError(f"{path} is missing. Copy the whole model folder.")


class SaveError(UserError):
    """A file could not be written."""


@contextmanager
def saving(path: Path) -> Iterator[None]:
    """Turn a failure to write `path` into advice."""
    try:
        yield
    except (OSError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or error
        cure = "If the disk is full, make room."
        if isinstance(error, PermissionError):
            cure = "Check that you may write there, and that no program has it open."
        raise SaveError(f"Could not save {path}: {cause}. {cure}") from error


def sync(path: Path) -> None:
    """Wait until a file's bytes, or a folder's names, are on the disk, where that can be asked."""
    if path.is_dir() and (os.name == "nt" or not os.access(path, os.R_OK)):
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise
    finally:
        os.close(descriptor)


def with_retries(change: Callable[..., object], *paths: Path) -> None:
    """Rename or remove a file, trying again while another program holds it."""
    deadline = time.monotonic() + HELD_SECONDS
    while True:
        try:
            change(*paths)
            return
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.05)


@contextmanager
def replacing(path: Path, rescue: bool = False) -> Iterator[Path]:
    """Yields a path of the same name to write to. If the block succeeds, that becomes `path`.

    With `rescue`, a finished file that may not take the place of `path` is kept beside it.
    """
    token = secrets.token_hex(4)
    workspace = path.parent / PARTIAL.format(token)
    draft = workspace / path.name
    with saving(path), ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, workspace, ignore_errors=True)
        workspace.mkdir()
        yield draft
        sync(draft)
        with suppress(OSError):  # not every disk has modes; safetensors ignores the umask
            draft.chmod(path.stat().st_mode if path.exists() else workspace.stat().st_mode & 0o666)
        try:
            with_retries(os.replace, draft, path)
        except PermissionError as error:
            if not rescue:
                raise
            kept = draft.replace(path.with_stem(f"{path.stem}-{token}"))
            raise SaveError(
                f"Could not replace {path}, which another program may have open "
                f"({error.strerror}). The result is in {kept}."
            ) from error
        sync(path.parent)  # the new name is safe only once its folder is synced too


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)


def write_json(path: Path, value: object) -> None:
    write_bytes(path, json.dumps(value, indent=2).encode() + b"\n")


def checksum(tensors: Mapping[str, Array], notes: object) -> int:
    """A CRC-32 of the notes as JSON, then of each tensor's bytes in the order of their names."""
    crc = zlib.crc32(json.dumps(notes, sort_keys=True).encode())
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].data, crc)
    return crc


def write_tensors(path: Path, tensors: Mapping[str, Array], notes: object = None) -> None:
    # safetensors saves a strided array wrongly, and orders several metadata keys at random.
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    header = json.dumps({"crc32": checksum(contiguous, notes), "notes": notes})
    with replacing(path) as draft:
        save_file(contiguous, draft, {"scratchnmt": header})


def read_tensors(path: Path, shapes: Shapes | None = None) -> tuple[dict[str, Array], Any]:
    """The tensors, which must have the `shapes` if those are given, and the notes.

    A file that another program wrote has no checksum to check, and its notes are None.
    """
    if not path.is_file():
        raise missing(path)
    try:
        with safe_open(path, "numpy") as file:
            stamp = (file.metadata() or {}).get("scratchnmt")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        notes = None if stamp is None else json.loads(stamp)["notes"]
        if stamp is not None and json.loads(stamp)["crc32"] != checksum(tensors, notes):
            raise ValueError("its checksum is wrong")
    except (SafetensorError, *MALFORMED) as error:
        raise damaged(path, error) from error
    if shapes is not None:
        check_shapes(path, tensors, shapes)
    return tensors, notes


def check_shapes(path: Path, tensors: Mapping[str, Array], shapes: Shapes) -> None:
    """Refuse anything but float32 tensors with exactly these names and shapes."""
    found = {name: t.shape for name, t in tensors.items() if t.dtype == np.float32}
    if misfits := found.items() ^ shapes.items():
        raise damaged(path, f"{min(misfits)[0]} does not fit config.json")

"""Where `-o` sends a command's result."""

import gzip
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TextIO

from scratchnmt.errors import UserError

StrPath = str | os.PathLike[str]


@contextmanager
def destination(path: StrPath, *inputs: StrPath | None) -> Iterator[Path]:
    """Yields a file to write, which replaces `path` only once it is complete.

    `path` may be neither a file of a model folder nor one of the command's `inputs`.
    """
    from scratchnmt.storage.files import replacing
    from scratchnmt.storage.layout import belongs_to_model

    target = Path(path).expanduser()
    if target.is_dir():
        raise UserError(f"The output names a folder, {target}. Name a file.")
    if target.exists() and not target.is_file():  # a pipe or a device
        yield target
        return
    read = [Path(each).expanduser() for each in inputs if each]
    if target.exists() and any(each.exists() and each.samefile(target) for each in read):
        raise UserError(f"The output names the input, {path}. Choose another file, to keep it.")
    if belongs_to_model(target) or belongs_to_model(target.resolve()):
        raise UserError(f"The output names a model's own file, {path}. Choose another file.")
    target = target.resolve()
    if not target.parent.is_dir():
        raise UserError(f"There is no folder {target.parent} for the output. Create it first.")
    with replacing(target, rescue=True) as draft:
        yield draft


@contextmanager
def writing(path: StrPath | None, *inputs: StrPath | None) -> Iterator[TextIO]:
    """Standard output, or a `destination` for text, compressed if its name ends in .gz."""
    if path is None or path == "-" or same_file(path, sys.stdout):
        yield sys.stdout
        return
    opener: Any = gzip.open if Path(path).suffix.lower() == ".gz" else open
    with (
        destination(path, *inputs) as draft,
        opener(draft, "wt", encoding="utf-8", newline="\n") as file,
    ):
        yield file


def same_file(path: StrPath, stream: IO[Any]) -> bool:
    """Whether `path` is a name of the ordinary file behind `stream`."""
    try:
        return os.path.isfile(path) and os.path.samestat(os.stat(path), os.fstat(stream.fileno()))
    except OSError:
        return False

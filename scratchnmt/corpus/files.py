"""The text files of a corpus, each on disk or inside a zip."""

from __future__ import annotations

import gzip
import hashlib
import lzma
import uuid
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import BinaryIO, cast

from scratchnmt.errors import UserError
from scratchnmt.text.lines import StrPath, open_bytes, read_available
from scratchnmt.text.pairs import Pairs


@dataclass(frozen=True)
class TextFile:
    path: Path
    member: str | None = None  # its name in the zip at `path`

    def __str__(self) -> str:
        return f"{self.path}:{self.member}" if self.member else str(self.path)

    @property
    def spelt_name(self) -> str:
        return PurePosixPath(self.member).name if self.member else self.path.name

    @property
    def name(self) -> str:
        """The last part of its name, in lower case and without .gz."""
        return self.spelt_name.lower().removesuffix(".gz")

    @property
    def suffix(self) -> str:
        return self.name.rpartition(".")[2]

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        try:
            if self.member is None:
                with open_bytes(self.path) as stream:
                    yield stream
                return
            with _open_zip(self.path) as archive, archive.open(self.member) as member:
                gzipped = self.member.lower().endswith(".gz")
                yield cast(BinaryIO, gzip.open(member) if gzipped else member)  # noqa: SIM115
        except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
            raise UserError(f"{self} is damaged or cut short ({error}). Fetch it again.") from None

    def raw_hash(self) -> str:
        """A hash of the bytes on disk: of the whole zip, for a file inside one."""
        if self.path.exists() and not self.path.is_file() and not self.path.is_dir():
            return uuid.uuid4().hex  # a pipe can be read only once, and may differ each time
        digest = hashlib.sha256()
        with open_bytes(self.path, unzip=False) as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
        return digest.hexdigest()

    def lines(self, encoding: str | None) -> Iterator[str]:
        with self.open() as stream:
            for lines in read_available(stream, str(self), encoding):
                yield from lines


@dataclass(frozen=True)
class Table:
    """The pairs of one table or of two aligned files, and where each of them is."""

    pairs: Pairs
    languages: tuple[str, str]
    name: str
    lines: Sequence[int]
    skipped: Counter[str] = field(default_factory=Counter)  # rows that gave no pair, by reason
    corpus: int = 0  # which of a run's corpora it belongs to


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def files_in(path: Path) -> list[TextFile]:
    """The files of a folder or a zip, without hidden ones and notes such as a README."""
    if is_zip(path):
        with _open_zip(path) as archive:
            files = [TextFile(path, name) for name in archive.namelist() if name[-1:] != "/"]
    else:
        try:
            files = [TextFile(child) for child in path.iterdir() if child.is_file()]
        except OSError as error:
            raise UserError(f"Cannot list {path}: {error.strerror}.") from None
    notes = (".", "_about", "readme", "license", "licence")
    return sorted((file for file in files if not file.name.startswith(notes)), key=str)


def single_file(path: StrPath) -> TextFile:
    """The file at `path` or, if that is a zip, the one file in it."""
    path = Path(path).expanduser()
    if not is_zip(path):
        return TextFile(path)
    files = files_in(path)
    if len(files) != 1:
        raise UserError(f"{path} holds {len(files)} files. Unzip it and name the one to read.")
    return files[0]


@contextmanager
def _open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with open_bytes(path) as stream, zipfile.ZipFile(stream) as archive:
            yield archive
    except (zipfile.BadZipFile, OSError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is damaged or not a zip ({error}). Fetch it again.") from None
    except RuntimeError as error:  # a password, or a compression method that Python lacks
        raise UserError(f"Cannot read {path} ({error}). Unzip it first.") from None

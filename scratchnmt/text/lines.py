"""Bytes to lines, in bounded memory. Only LF ends a line; a CR before it is dropped."""

from __future__ import annotations

import gzip
import logging
import os
import zlib
from collections.abc import Iterator
from typing import BinaryIO, cast

import webencodings

from scratchnmt.errors import UserError

MAX_LINE_CHARS = 100_000
LINES_AT_A_TIME = 2000
_BLOCK_BYTES = 1 << 18

StrPath = str | os.PathLike[str]

log = logging.getLogger("scratchnmt")


def open_bytes(path: StrPath, *, unzip: bool = True) -> BinaryIO:
    """Open a file for reading, through gzip if its name ends in .gz."""
    try:
        if unzip and os.fspath(path).lower().endswith(".gz"):
            return cast(BinaryIO, gzip.open(path))
        return open(path, "rb")
    except FileNotFoundError:
        raise UserError(f"There is no file {path}. Check the path.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Name a readable file.") from None


def read_lines(path: StrPath, encoding: str | None = None) -> Iterator[str]:
    """The lines of a plain or gzipped file, without their ends."""
    with open_bytes(path) as stream:
        for lines in read_available(stream, os.fspath(path), encoding):
            yield from lines


def read_available(stream: BinaryIO, name: str, encoding: str | None = None) -> Iterator[list[str]]:
    """Yield the lines that have arrived so far, never waiting for more while it holds some.

    `name` stands for the stream in messages. A line over MAX_LINE_CHARS is cut, with a warning.
    """
    count = 0
    unfinished = ""
    for text in decode(stream, name, encoding):
        *lines, rest = (unfinished + text).split("\n")
        if lines and not count:
            _check_first_line(lines[0], name)
        unfinished = rest[: MAX_LINE_CHARS + 2]  # still overlong once a CR is taken off
        for start in range(0, len(lines), LINES_AT_A_TIME):
            yield _finish(lines[start : start + LINES_AT_A_TIME], name, count + start)
        count += len(lines)
    if unfinished:
        if not count:
            _check_first_line(unfinished, name)
        yield _finish([unfinished], name, count)


def _check_first_line(line: str, name: str) -> None:
    """Refuse the two ways of saving a file that would be read as something else without a word."""
    if 4 * line.count("\0") > max(len(line), 4):
        raise UserError(
            f"{name} is full of NUL characters, so it is not text in this encoding. "
            "If it is UTF-16, pass --encoding utf-16le or utf-16be."
        )
    if line.rstrip("\r").count("\r") + line.endswith("\r") > 1:
        raise UserError(
            f"{name} ends its lines with CR (carriage return) alone, as old Macs did. "
            "Save it with LF or CRLF line ends."
        )


def _finish(lines: list[str], name: str, lines_before: int) -> list[str]:
    """Take the CR of a CRLF off each line, and cut the overlong ones."""
    lines = [line.removesuffix("\r") for line in lines]
    if max(map(len, lines)) > MAX_LINE_CHARS:
        for i, line in enumerate(lines):
            if len(line) > MAX_LINE_CHARS:
                lines[i] = line[:MAX_LINE_CHARS]
                where = f"{name}, line {lines_before + i + 1}"
                log.warning(f"{where}: cut to the limit of {MAX_LINE_CHARS:,} characters.")
    return lines


def decode(stream: BinaryIO, name: str, encoding: str | None) -> Iterator[str]:
    """The stream's text, block by block. A byte-order mark overrides `encoding`."""
    try:
        decoder = webencodings.IncrementalDecoder(encoding or "utf-8", errors="strict")
    except (LookupError, UnicodeError):
        raise UserError(
            f"--encoding {encoding} is not known. Use a web name such as utf-8, gbk, gb18030, "
            "big5, shift_jis, utf-16le, windows-1252 or iso-8859-1."
        ) from None
    line = 1
    while True:
        block = _read_block(stream, name)
        # The decoder waits for three bytes to rule out a mark; a shorter line must not wait.
        short_first_line = decoder.encoding is None and len(block) < 3 and block.endswith(b"\n")
        try:
            text = decoder.decode(block, final=not block or short_first_line)
        except UnicodeDecodeError as error:
            before, _ = decoder.encoding.codec_info.decode(error.object[: error.start], "replace")
            line += before.count("\n")
            raise UserError(
                f"{name}, line {line}: not valid {decoder.encoding.name}. Name the file's "
                "encoding with --encoding (such as gbk, big5 or windows-1252), or save it as UTF-8."
            ) from None
        line += text.count("\n")
        yield text
        if not block:
            return


def read_at_most(stream: BinaryIO, name: str, count: int) -> bytes:
    """The stream's bytes, until it ends or they are at least `count`."""
    data = bytearray()
    while len(data) < count and (block := _read_block(stream, name)):
        data += block
    return bytes(data)


def _read_block(stream: BinaryIO, name: str) -> bytes:
    try:
        return getattr(stream, "read1", stream.read)(_BLOCK_BYTES)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"{name} is damaged or cut short ({error}). Fetch it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {name}: {error}.") from None

"""Text in through -t, -i or standard input, and out through -o, a block of lines at a time."""

import io
import os
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import click

from scratchnmt.commands import flags
from scratchnmt.commands.output import same_file, writing
from scratchnmt.documents import refuse_by_signature
from scratchnmt.errors import UserError

if TYPE_CHECKING:
    from scratchnmt.spans.glossary import Glossary

Convert = Callable[[Sequence[str], Sequence[int]], list[str]]
"""From lines and their numbers to the lines that are written."""

FILE_OR_DASH = flags.GivenPath(allow_dash=True)

options = flags.together(
    click.option(
        "-t", "--text", "texts", multiple=True, metavar="TEXT", help="A line of text. May repeat."
    ),
    flags.once("-i", "--input", "source", type=FILE_OR_DASH, help="Default: standard input."),
    click.option(
        "-o", "--output", type=click.Path(allow_dash=True), help="Default: standard output."
    ),
)


class Streams(NamedTuple):
    texts: Sequence[str]
    source: str | None
    output: str | None
    encoding: str | None

    @classmethod
    def take(cls, given: dict[str, Any]) -> "Streams":
        """Remove the `options` and --encoding from a command's flags."""
        streams = cls(*(given.pop(name) for name in cls._fields))
        if streams.texts and streams.source:
            raise UserError("Give the text with -t or with -i, not both.")
        return streams._replace(source=None) if streams.source == "-" else streams

    @property
    def name(self) -> str:
        return self.source or "standard input"

    @contextmanager
    def reading(self) -> Iterator[BinaryIO]:
        """The input, unless the output would replace it, or be added to it and so never end."""
        from scratchnmt.text.lines import open_bytes

        with open_bytes(self.source) if self.source else nullcontext(sys.stdin.buffer) as stream:
            if self.output and same_file(self.output, stream):
                raise UserError(f"-o names the input, {self.output}. Choose another file.")
            with suppress(OSError, ValueError):  # a stream with no file behind it
                read, written = (os.fstat(each.fileno()) for each in (stream, sys.stdout))
                appends = stat.S_ISREG(read.st_mode) and os.path.samestat(read, written)
                if appends and self.output in (None, "-"):
                    raise UserError("The output is sent to the input file. Choose another file.")
            yield stream

    def glossary(self, path: str | None) -> "Glossary | None":
        from scratchnmt.spans.glossary import read_glossary

        return None if path is None else read_glossary(path, self.encoding)

    def blocks(self) -> Iterator[list[str]]:
        from scratchnmt.text.lines import read_available

        if self.texts:
            yield [line for text in self.texts for line in text.removesuffix("\n").split("\n")]
            return
        with self.reading() as stream:
            if isinstance(stream, io.BufferedReader):
                refuse_by_signature(stream.peek(8), self.name)
            yield from read_available(stream, self.name, self.encoding)

    def line_by_line(self, convert: Convert, *inputs: str | None) -> None:
        """Write the result for whatever has arrived. -o may name none of the other `inputs`."""
        with writing(self.output, *inputs) as out:
            first = 1
            for lines in self.blocks():
                results = convert(lines, range(first, first + len(lines)))
                out.writelines(f"{line}\n" for line in results)
                out.flush()
                first += len(lines)

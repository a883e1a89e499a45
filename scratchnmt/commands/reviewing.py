"""What `translate` says of the lines that it doubts."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TextIO

from scratchnmt.commands.output import writing
from scratchnmt.errors import UserError
from scratchnmt.text.review import Review

log = logging.getLogger("scratchnmt")

MOST_NAMED = 8  # line numbers in the summary


class Tally:
    """Counts lines as they pass, and writes the doubted ones to a file if there is one."""

    def __init__(self, file: TextIO | None) -> None:
        self.file, self.lines, self.doubted, self.first = file, 0, 0, list[int]()

    def add(self, reviews: Iterable[Review]) -> None:
        for review in reviews:
            self.lines += bool(review.source.strip())
            if review.reasons:
                self.doubted += 1
                self.first = [*self.first, review.line][: MOST_NAMED + 1]
                if self.file:
                    self.file.write(json.dumps(review._asdict(), ensure_ascii=False) + "\n")

    def summary(self) -> str:
        lines = "line" if self.lines == 1 else "lines"
        verb = "is" if 1 in (self.lines, self.doubted) else "are"
        count = f"{self.doubted:,} of {self.lines:,} {lines} {verb} doubtful"
        if not self.doubted:
            return count + "."
        named = ", ".join(map(str, self.first[:MOST_NAMED]))
        more = " and others" if self.doubted > MOST_NAMED else ""
        return f"{count}: {named}{more}." + " --review FILE says why." * (not self.file)


@contextmanager
def reviewing(
    path: str | None, output: str | None, always: bool, *inputs: str | None
) -> Iterator[Tally]:
    """Ends with a summary if any line is doubted, or if that is `always` wanted."""
    if path and Path(path).expanduser().resolve() == Path(output or "-").expanduser().resolve():
        raise UserError("--review and the translation cannot go to one place. Name another file.")
    with writing(path, *inputs) if path else nullcontext() as file:
        yield (tally := Tally(file))
    if tally.doubted or always or path:
        log.info(tally.summary())

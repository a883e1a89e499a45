"""What a run tells the world: rows of metrics.jsonl, log lines, and a bar on a terminal."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scratchnmt.storage.files import saving, sync

log = logging.getLogger("scratchnmt")


def clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02d}"


class Journal:
    """Appends to the metrics file, after dropping what follows its first `keep` bytes."""

    def __init__(self, path: Path, keep: int, silent: bool = False) -> None:
        self.path, self.silent = path, silent
        self.bar: Any = None
        if not silent:
            with saving(path), path.open("ab") as file:
                file.truncate(min(keep, file.tell()))

    @contextmanager
    def showing(self) -> Iterator[None]:
        """Draw the progress bar within a `with` block, if there is a terminal to draw it on."""
        if self.silent or not (sys.stderr.isatty() and log.isEnabledFor(logging.INFO)):
            yield
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}")
        console = Console(stderr=True, soft_wrap=True)
        with Progress(*columns, console=console, transient=True, refresh_per_second=2) as self.bar:
            self.bar.add_task("", total=1.0)
            yield

    def write(self, row: dict[str, float]) -> None:
        with saving(self.path), self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")

    def sync(self) -> int:
        """Make the rows durable, and return their size in bytes."""
        with saving(self.path):
            self.path.touch()
            sync(self.path)
            return self.path.stat().st_size

    def advance(self, share: float) -> None:
        if self.bar:
            self.bar.update(0, completed=share)

    def training(self, row: dict[str, float], share: float) -> None:
        if self.silent:
            return
        self.write(row)
        left = row["seconds"] * max(0.0, 1 - share) / share
        line = (
            f"step {row['step']}  epoch {row['epoch']:.1f}  loss {row['loss']:.3f}  "
            f"{row['tokens_per_second']:,.0f} tokens/s  {clock(left)} left"
        )
        if self.bar:
            self.bar.update(0, description=line)
        else:
            log.info("%s", line)

    def validation(self, row: dict[str, float], samples: list[tuple[str, str]], best: bool) -> None:
        self.write(row)
        bleu = f", BLEU {row['dev_bleu']:.1f}" if "dev_bleu" in row else ""
        saved = "; saved as the best" if best else ""
        log.info(
            "dev at step %d: perplexity %.2f%s%s", row["step"], row["dev_perplexity"], bleu, saved
        )
        for source, translation in samples:
            log.info("    %.100s -> %.100s", source, translation)

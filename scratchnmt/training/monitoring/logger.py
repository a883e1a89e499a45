"""What a run tells the world: rows of metrics.jsonl, log lines, and a bar on a terminal."""

import json
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scratchnmt.storage.files import saving, sync
from scratchnmt.training.state import Progress

log = logging.getLogger("scratchnmt")

Callback = Callable[[dict[str, float]], object]
"""Is given each row of metrics.jsonl as it is written."""


def clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02d}"


class TrainingLogger:
    """Appends to the metrics file, after dropping what follows its first `keep` bytes."""

    def __init__(self, path: Path, keep: int, silent: bool, callback: Callback | None) -> None:
        self.path, self.silent, self.callback = path, silent, callback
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
        from rich.progress import BarColumn, TaskProgressColumn, TextColumn
        from rich.progress import Progress as Bar

        columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}")
        console = Console(stderr=True, soft_wrap=True)
        with Bar(*columns, console=console, transient=True, refresh_per_second=2) as self.bar:
            self.bar.add_task("", total=1.0)
            yield

    def write(self, row: dict[str, float]) -> None:
        with saving(self.path), self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")
        if self.callback:
            self.callback(dict(row))

    def sync(self) -> int:
        """Make the rows durable, and return their size in bytes."""
        with saving(self.path):
            self.path.touch()
            sync(self.path)
            return self.path.stat().st_size

    def advance(self, share: float) -> None:
        if self.bar:
            self.bar.update(0, completed=share)

    def training(self, progress: Progress, batches: int, rate: float, share: float) -> None:
        """A row for the steps in `progress.window`, when `share` of the budget is spent."""
        if self.silent:
            return
        window = progress.window
        if window.skipped:
            log.warning("Skipped %d updates whose gradient was not finite.", window.skipped)
        updates = max(1, window.steps - window.skipped - window.overflows)
        seconds = max(progress.seconds - window.began, 1e-6)
        row = {
            "step": progress.step,
            "epoch": round(progress.epoch + progress.batch / batches, 4),
            "seconds": round(progress.seconds, 3),
            "loss": round(window.loss / window.tokens, 6),
            "gradient_norm": round(window.norm / updates, 6),
            "lr": rate,
            "tokens_per_second": round(window.tokens / seconds, 1),
        }
        self.write(row)
        left = progress.seconds * max(0.0, 1 - share) / max(share, 1e-9)
        line = (
            f"step {row['step']}  epoch {row['epoch']:.1f}  loss {row['loss']:.3f}  "
            f"{row['tokens_per_second']:,.0f} tokens/s  {clock(left)} left"
        )
        if self.bar:
            self.bar.update(0, description=line)
        else:
            log.info("%s", line)

    def validation(
        self, step: int, scores: dict[str, float], samples: list[tuple[str, str]], best: bool
    ) -> None:
        self.write({"step": step} | {f"dev_{name}": round(scores[name], 4) for name in scores})
        line = f"dev at step {step}: perplexity {scores['perplexity']:.2f}"
        if "bleu" in scores:
            line += f", BLEU {scores['bleu']:.1f}, chrF {scores['chrf']:.1f}"
        log.info("%s%s", line, "; saved as the best" if best else "")
        for source, translation in samples:
            log.info("    %.100s -> %.100s", source, translation)

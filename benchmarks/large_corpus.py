"""Memory to start training on millions of pairs, and time to resume.

    python benchmarks/large_corpus.py SRC TGT [--pairs 2000000]

The corpus is synthetic: each pair joins two pairs drawn from the aligned files SRC and TGT. Both
figures are taken from the launch of `scratchnmt train` to its first step. Needs Linux or macOS.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from scratchnmt.corpus.splits import read_aligned

RSS_UNIT = 1 if sys.platform == "darwin" else 1024  # bytes


def write_corpus(source: str, target: str, count: int, seed: int, folder: Path) -> list[Path]:
    real = read_aligned(source, target)
    draws = np.random.default_rng(seed).integers(len(real), size=(count, 2))
    paths = [folder / "train.src", folder / "train.tgt"]
    for path, lines in zip(paths, (real.source, real.target)):
        with path.open("w", encoding="utf-8") as file:
            file.writelines(f"{lines[first]} {lines[second]}\n" for first, second in draws)
    return paths


def first_step(flags: list[str], stop: bool = True) -> dict[str, float]:
    """The seconds until a step is logged. Memory and CPU time count until the run has stopped."""
    command = [sys.executable, "-m", "scratchnmt", "train", "--log-every", "1", *flags]
    began, seconds = time.monotonic(), 0.0
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as process:
        assert process.stderr
        for line in process.stderr:
            click.echo(line, nl=False, err=True)
            if line.startswith("step ") and not seconds:
                seconds = time.monotonic() - began
                if stop:
                    process.terminate()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != (128 + signal.SIGTERM if stop else 0):
        raise click.ClickException("The run failed.")
    return {
        "seconds": round(seconds, 2),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 2),
        "peak_megabytes": round(usage.ru_maxrss * RSS_UNIT / 1e6),
    }


def megabytes(paths: list[Path]) -> int:
    return round(sum(path.stat().st_size for path in paths) / 1e6)


@click.command(help=__doc__)
@click.argument("source", type=click.Path(exists=True, dir_okay=False))
@click.argument("target", type=click.Path(exists=True, dir_okay=False))
@click.option("--pairs", type=click.IntRange(1), default=2_000_000, show_default=True)
@click.option("--seed", type=int, default=1, show_default=True)
def main(source: str, target: str, pairs: int, seed: int) -> None:
    with TemporaryDirectory() as scratch:
        files, run = write_corpus(source, target, pairs, seed, Path(scratch)), Path(scratch, "run")
        flags = ["--train", *map(str, files), "--out", str(run), "--device", "cpu", "--resume"]
        result = {
            "pairs": pairs,
            "text_megabytes": megabytes(files),
            "start": first_step(flags),
            "resume": first_step(flags),
            "cache_megabytes": megabytes(list(run.rglob("*.npy"))),
        }
    click.echo(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()

"""How much faster several processes train than one, on the same global batch.

    python benchmarks/scaling.py [--processes 2] -- --data multi30k --pair de-en

What follows `--` goes to `scratchnmt train`. Every process has one BLAS thread. For comparison, the
last row gives the same cores to the threads of a single process. Runs take turns, so that a change
in the machine's speed falls on all alike, and each row is the median of its runs.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click

from scratchnmt.backend.cores import THREAD_SETTINGS
from scratchnmt.storage.layout import METRICS


def measure(processes: int, threads: int, steps: int, flags: list[str]) -> tuple[float, float]:
    """Target tokens a second, and the loss, over `steps` steps after as many to warm up."""
    with TemporaryDirectory() as folder:
        launcher = ["mpiexec", "-n", str(processes)] if processes > 1 else []
        command = [*launcher, sys.executable, "-m", "scratchnmt", "train", "--out", folder]
        command += [f"--max-steps={2 * steps}", f"--log-every={steps}"]
        command += [f"--valid-every={2 * steps}", "--select-by=perplexity", "--save-every=1e6"]
        run = subprocess.run(
            [*command, *flags],
            env=os.environ | dict.fromkeys(THREAD_SETTINGS, str(threads)),
            capture_output=True,
            encoding="utf-8",
        )
        if run.returncode:
            raise click.ClickException(f"Training failed:\n{run.stderr}")
        rows = map(json.loads, Path(folder, METRICS).read_text(encoding="utf-8").splitlines())
        last = [row for row in rows if "loss" in row][-1]
    return last["tokens_per_second"], last["loss"]


@click.command(help=__doc__)
@click.option("--processes", type=click.IntRange(2), multiple=True, default=[2], show_default=True)
@click.option("--steps", type=click.IntRange(1), default=30, show_default=True)
@click.option("--repeats", type=click.IntRange(1), default=3, show_default=True)
@click.argument("flags", nargs=-1)
def main(processes: tuple[int, ...], steps: int, repeats: int, flags: tuple[str, ...]) -> None:
    layouts = [(1, 1), *((count, 1) for count in processes), (1, max(processes))]
    turns = [[measure(*layout, steps, list(flags)) for layout in layouts] for _ in range(repeats)]
    alone = median(turn[0][0] for turn in turns)
    click.echo("| Processes | Threads in each | Tokens/s (range) | Speed-up | Loss |")
    click.echo("|---|---|---|---|---|")
    for (count, threads), runs in zip(layouts, zip(*turns)):
        speeds, losses = zip(*runs)
        click.echo(
            f"| {count} | {threads} | {median(speeds):,.0f} ({min(speeds):,.0f} to "
            f"{max(speeds):,.0f}) | {median(speeds) / alone:.2f} | {median(losses):.4f} |"
        )


if __name__ == "__main__":
    main()

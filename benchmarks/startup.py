"""Time `--help` and one sentence from a cold start, and measure the memory of `small` training.

Each figure is of a new process, with the files that it reads already in the system's cache.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import click
from timing import Spread, alternate, machine

from scratchnmt.backend.choose import KERNELS

PROGRAM = Path(sys.executable).with_name("scratchnmt")


def run(*arguments: str, text: str = "") -> float:
    """Run scratchnmt to its end, and return its peak resident memory in MB."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as log:
        given.write(text.encode())
        given.seek(0)
        child = subprocess.Popen([PROGRAM, *arguments], stdin=given, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            log.seek(0)
            raise click.ClickException(f"scratchnmt {arguments[0]} failed:\n{log.read().decode()}")
    return usage.ru_maxrss * 1024 / 1e6


@click.command(help=__doc__)
@click.argument("data")
@click.argument("pair")
@click.argument("sentence")
@click.option("--model", help="Translate with this model. Default: the one trained here.")
@click.option("--steps", type=click.IntRange(1), help="Of training. Default: one epoch.")
@click.option("--rounds", type=click.IntRange(1), default=11, show_default=True)
@click.option("--kernels", type=click.Choice(KERNELS), default="auto", show_default=True)
def main(
    data: str,
    pair: str,
    sentence: str,
    model: str | None,
    steps: int | None,
    rounds: int,
    kernels: str,
) -> None:
    device = "--device=cpu", f"--kernels={kernels}"
    click.echo(machine("numpy"))
    with tempfile.TemporaryDirectory() as folder:
        budget = f"--max-steps={steps}" if steps else "--max-epochs=1"
        corpus, trained = (f"--data={data}", f"--pair={pair}"), os.path.join(folder, "model")
        peak = run("train", "--preset=small", *device, *corpus, budget, f"--out={trained}")
        click.echo(f"{'small training, peak':24}{peak:.0f} MB, with preparation and validation")

        translate = partial(run, "translate", model or trained, *device, text=sentence)
        click.echo(f"{'one sentence, peak':24}{translate():.0f} MB")
        tasks = {"--help": partial(run, "--help"), "one sentence": translate}
        for name, seconds in alternate(tasks, rounds).items():
            click.echo(f"{name:24}{Spread.of(seconds):.3f} s")


if __name__ == "__main__":
    main()

"""The flags that `speed.py` and `beam.py` share: where we run, and where the results go."""

import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from timing import machine

from scratchnmt.backend.choose import KERNELS, PRECISIONS
from scratchnmt.commands.flags import together

OURS = "scratchnmt"

devices = together(
    click.option("--device", "where", type=click.Choice(["cpu", "gpu"]), default="cpu"),
    click.option(
        "--precision",
        "precisions",
        type=click.Choice(PRECISIONS),
        multiple=True,
        help="Ours, on a GPU. Repeat to time several.",
    ),
    click.option(
        "--kernels",
        type=click.Choice(KERNELS),
        multiple=True,
        help="Ours, on the CPU. Repeat to time several.",
    ),
    click.option(
        "--compile/--no-compile",
        "compiling",
        default=None,
        help="Whether PyTorch is also timed with torch.compile. Default: on the CPU.",
    ),
    click.option("--json", "output", type=click.Path(dir_okay=False, path_type=Path)),
)


def named(precisions: Sequence[str], kernels: Sequence[str]) -> dict[str, dict[str, str]]:
    """Our contestants, each with the arguments that choose its device."""
    chosen = {"precision": precisions, "kernels": kernels}
    chosen = {flag: values for flag, values in chosen.items() if values}
    return {
        ", ".join([OURS, *values]): dict(zip(chosen, values))
        for values in itertools.product(*chosen.values())
    }


def save(output: Path | None, device: str, results: dict[str, Any]) -> None:
    if output:
        run = {"device": device, "machine": machine("numpy", "torch"), "results": results}
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(json.dumps(run, indent=2) + "\n")

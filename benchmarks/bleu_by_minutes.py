"""Draw the dev BLEU of runs against their minutes, for docs/results.md.

python benchmarks/bleu_by_minutes.py -o bleu.svg "Tatoeba, luong=runs/1" "Multi30k=runs/2"
"""

import json
from pathlib import Path

import click
import numpy as np

from scratchnmt.evaluation.plots import drawing, pen
from scratchnmt.storage.layout import METRICS


def curve(folder):
    """A validation's time is read between those of the steps that were logged round it."""
    rows = [json.loads(line) for line in (folder / METRICS).read_text().splitlines()]
    clock = zip(*((row["step"], row["seconds"] / 60) for row in rows if "seconds" in row))
    steps, scores = zip(*((row["step"], row["dev_bleu"]) for row in rows if "dev_bleu" in row))
    return np.interp(steps, *clock), scores


@click.command(help=__doc__)
@click.argument("runs", metavar="NAME=FOLDER...", nargs=-1, required=True)
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), required=True)
def main(runs, output):
    with drawing(output, 7, 4) as figure:
        axes = figure.subplots()
        for index, (name, _, folder) in enumerate(run.rpartition("=") for run in runs):
            axes.plot(*curve(Path(folder)), marker="o", label=name, **pen(index))
        axes.set(title="Dev BLEU of a greedy search", xlabel="Minutes on one core", xlim=0)
        axes.legend(loc="lower right")


if __name__ == "__main__":
    main()

"""Draw the results that `speed.py --json` wrote."""

import json
from pathlib import Path

import click
from timing import Spread

from scratchnmt.evaluation.plots import COLOURS, drawing

BAR = 0.24  # inches
TITLES = {
    "course-32": "course, batch 32",
    "course-256": "course, batch 256",
    "small": "small, luong",
    "small-plain": "small, plain",
    "small-bahdanau": "small, bahdanau",
    "small-transformer": "small, transformer",
}


def colour(contestant: str) -> str:
    if contestant.startswith("PyTorch"):
        return COLOURS[4 if "graph" in contestant or "compiled" in contestant else 1]
    return "0.75" if contestant.endswith("numpy") else COLOURS[0]


@click.command(help=__doc__)
@click.argument("results", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="docs/figures/speed.svg",
    show_default=True,
)
def main(results: Path, output: Path) -> None:
    run = json.loads(results.read_text())
    bars = [len(result["seconds"]) for result in run["results"].values()]
    output.parent.mkdir(parents=True, exist_ok=True)
    with drawing(output, 8, BAR * (sum(bars) + 1.6 * len(bars)) + 0.6) as figure:
        panels = figure.subplots(len(bars), squeeze=False, height_ratios=bars)[:, 0]
        for axes, (name, result) in zip(panels, run["results"].items()):
            rates = {
                contestant: Spread.of([result["tokens"] / time for time in times])
                for contestant, times in result["seconds"].items()
            }
            for contestant, (median, low, high) in rates.items():
                bar = axes.barh(
                    contestant,
                    median,
                    xerr=[[median - low], [high - median]],
                    color=colour(contestant),
                    error_kw={"linewidth": 1},
                )
                axes.bar_label(bar, [f"{median:,.0f}"], padding=4)
            axes.set(title=TITLES.get(name, f"small, batches of {name}"), xticks=[])
            axes.set_xlim(0, 1.12 * max(rate.highest for rate in rates.values()))
            axes.invert_yaxis()
            axes.grid(False)
            axes.spines["bottom"].set_visible(False)
            axes.tick_params(length=0)
        cpu = run["device"].startswith("cpu")
        where = run["machine"].partition(",")[0] if cpu else run["device"]
        figure.suptitle(f"Target tokens trained a second on {where}")
        figure.supxlabel("Median and range of the rounds. Each panel has its own scale.", size=9)


if __name__ == "__main__":
    main()

"""The flags with which the two grading commands report to Gradescope."""

from collections.abc import Iterable
from pathlib import Path

import click

from scratchnmt.commands.flags import together
from scratchnmt.commands.output import writing
from scratchnmt.study.grading.gradescope import Result, results_json

flags = together(
    click.option(
        "--gradescope",
        type=click.Path(dir_okay=False, path_type=Path),
        metavar="results.json",
        help="Add the grades to this file, in Gradescope's format.",
    ),
    click.option(
        "--points",
        type=click.FloatRange(0, 1e6),
        default=10,
        show_default=True,
        help="What each solution is worth on Gradescope.",
    ),
)


def write(results: Iterable[Result], gradescope: Path | None, points: float) -> None:
    if gradescope:
        text = results_json(gradescope.expanduser(), results, points)
        with writing(gradescope) as file:
            file.write(text)

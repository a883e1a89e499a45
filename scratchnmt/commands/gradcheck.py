"""`scratchnmt gradcheck`: a table of every gradient against finite differences."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from scratchnmt.errors import UserError

if TYPE_CHECKING:
    from scratchnmt.checking.verdict import Report

WIDTH = 45  # of the longest tensor's name


def reports(names: tuple[str, ...]) -> Iterator[tuple[str, str, "Report"]]:
    """The name, variant and report of each check that was asked for."""
    from scratchnmt.study.checks import CHECKS
    from scratchnmt.study.practice import check_file

    for name in names:
        if name not in CHECKS and not name.endswith(".py"):
            raise UserError(f"There is no check '{name}'. Name a .py file or: {', '.join(CHECKS)}.")
    for name in names or CHECKS:
        if name in CHECKS:
            yield from ((name, check.variant, check.probe().report()) for check in CHECKS[name])
        else:
            yield from check_file(Path(name))


@click.command("gradcheck")
@click.argument("names", nargs=-1, metavar="[NAME | FILE.py]...")
def command(names: tuple[str, ...]) -> None:
    """Check hand-written gradients against finite differences.

    With no NAME, check every parameter and input of every layer and model. NAME is a layer, such as
    lstm, or an architecture, such as luong. FILE.py, which is run, comes from `scratchnmt practice`
    or defines example() to return a layer and its inputs.

    The error is the distance between the two gradients as a share of the gradient's norm. The exit
    status is 1 if a gradient is wrong.
    """
    from scratchnmt.checking.verdict import Verdict, heading
    from scratchnmt.study.practice import where_to_read

    verdicts: list[Verdict] = []
    complaints: dict[tuple[str, str], str] = {}  # the first for each tensor
    for name, variant, report in reports(names):
        title = f"{name} ({variant})" if variant else name
        if not verdicts:
            click.echo(f"  {heading(WIDTH)}")
        click.echo("\n".join([title, *(f"  {verdict.row(WIDTH)}" for verdict in report)]))
        verdicts += report
        for verdict in report.failures:
            advice = "" if verdict.agrees else where_to_read(name, verdict.tensor)
            complaint = f"{title}, {verdict.complaint()}\n  {advice}".rstrip()
            complaints.setdefault((name, verdict.tensor), complaint)

    for complaint in complaints.values():
        click.echo(f"\n{complaint}")
    if complaints:
        wrong = sum(not verdict.ok for verdict in verdicts)
        click.echo(f"\nWrong gradients: {wrong} of {len(verdicts)}.")
        raise click.exceptions.Exit(1)
    worst, tolerance = max(verdict.error for verdict in verdicts), verdicts[0].tolerance
    click.echo(
        f"\nEvery gradient is right: {len(verdicts)} checked, "
        f"largest error {worst:.1e}, tolerance {tolerance:.0e}."
    )

"""`scratchnmt check-course`: find the first wrong equation in a solution of the assignment."""

import json
from pathlib import Path
from typing import Any

import click

from scratchnmt.commands import gradescope
from scratchnmt.errors import UserError


@click.command("check-course")
@click.argument(
    "folders", nargs=-1, required=True, metavar="DIR...", type=click.Path(path_type=Path)
)
@click.option(
    "--python",
    metavar="PATH",
    help="A Python that has PyTorch. By default this one or else the active environment's.",
)
@click.option(
    "--time-limit",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="Stop a model that computes or sleeps for longer.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
@gradescope.flags
def command(
    folders: tuple[Path, ...], python: str | None, time_limit: float, as_json: bool, **given: Any
) -> None:
    """Find the first wrong equation in each solution of the CS224N assignment.

    This runs the nmt_model.py in DIR at a tiny size, with PyTorch, and compares each of the
    equations (1) to (13) with ours. It is no sandbox: the code can do whatever you can.

    The exit status is 1 if a model is wrong.
    """
    from scratchnmt.course.limited import side_by_side
    from scratchnmt.course.outcome import check_folder
    from scratchnmt.study.grading.gradescope import Result

    done, several = [], len(folders) > 1
    for outcome in side_by_side(lambda folder: check_folder(folder, python, time_limit), folders):
        done.append(outcome)
        if several and not as_json:
            click.echo(f"{outcome.folder}: {outcome}\n")
    gradescope.write((Result(str(each.folder), each.score, str(each)) for each in done), **given)
    ok, results = all(each.ok for each in done), [each.as_json() for each in done]
    if done[0].error and not several:
        raise UserError(done[0].error)
    if as_json:
        reply = {"ok": ok, "results": results} if several else results[0]
        click.echo(json.dumps(reply, ensure_ascii=False))
    elif several:
        width = max(len(str(each.folder)) for each in done)
        click.echo("\n".join(f"{each.folder!s:{width}}  {each.summary}" for each in done))
    else:
        click.echo(done[0])
    if not ok:
        raise click.exceptions.Exit(1)

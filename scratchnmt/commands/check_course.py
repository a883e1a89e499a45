"""`scratchnmt check-course`: find the first wrong equation in a solution of the assignment."""

import json
from dataclasses import asdict
from pathlib import Path

import click


@click.command("check-course")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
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
    help="Stop a model that takes longer.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
def command(folder: Path, python: str | None, time_limit: float, as_json: bool) -> None:
    """Find the first wrong equation in a solution of the CS224N assignment.

    This runs the nmt_model.py in DIR at a tiny size, with PyTorch, and compares each of the
    equations (1) to (13) with ours. It is no sandbox: the code can do whatever you can.

    The exit status is 1 if the model is wrong.
    """
    from scratchnmt.course.check import diagnose
    from scratchnmt.course.recording import parse, run_probe

    folder = folder.expanduser()
    folder = folder.parent if folder.name == "nmt_model.py" else folder
    finding, passed, variants = diagnose(parse(run_probe(folder, python, time_limit)))
    if as_json:
        result = {
            "first_wrong_equation": finding and finding.equation,
            "finding": finding and asdict(finding) | {"note": finding.note},
            "passed": passed,
            "variants": variants,
        }
        click.echo(json.dumps(result, ensure_ascii=False))
    else:
        click.echo(f"{finding or 'Your model agrees with ours in equations (1) to (13).'}\n")
        if passed:
            click.echo(f"Passed: {', '.join(passed)}.")
        for variant in variants:
            click.echo(f"Accepted: {variant}.")
    if finding:
        raise click.exceptions.Exit(1)

"""`scratchnmt practice`: write an exercise."""

from pathlib import Path

import click

from scratchnmt.errors import quoted


@click.command("practice")
@click.argument("name", required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The file to create; my_NAME.py by default. An existing file is never overwritten.",
)
@click.option("--forward", is_flag=True, help="Leave out a layer's forward pass instead.")
def command(name: str | None, output: Path | None, forward: bool) -> None:
    """Write an exercise to a file: a layer without its backward pass, or a function to fill in.

    With no NAME, list the exercises, in the order of their notes.
    """
    from scratchnmt.study.practice import EXERCISES, FORWARD, find_exercise, write_exercise

    if name is None:
        for listed, exercise in EXERCISES.items():
            if exercise.is_layer or not forward:
                click.echo(f"{listed:<19} derivations/{exercise.note}.md")
        return
    name = name.removesuffix(FORWARD) + FORWARD if forward else name
    path, exercise = output or Path(f"my_{name}.py"), find_exercise(name)
    write_exercise(name, path)
    blank = "forward" if name.endswith(FORWARD) else "backward" if exercise.is_layer else name
    click.echo(f"Wrote {path}. Read derivations/{exercise.note}.md and fill in `{blank}`.")
    click.echo(f"Then check it: scratchnmt gradcheck {quoted(path)}")

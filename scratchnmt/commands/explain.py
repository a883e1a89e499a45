"""`scratchnmt explain`."""

from typing import Any

import click

from scratchnmt.commands import flags
from scratchnmt.commands.output import writing


@click.command()
@click.argument("model", type=click.Path())
@click.argument("sentence")
@click.option(
    "--target", metavar="SENTENCE", help="Follow this translation, and show the backward pass too."
)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, allow_dash=True),
    metavar="PAGE.html",
    help="The page to write.",
)
@flags.beam
@flags.device
def command(model: str, sentence: str, target: str | None, output: str, **given: Any) -> None:
    """Follow one sentence through a model, on a web page.

    The page shows the pieces, the attention, the beam's tree, and each equation with its values
    and its line of code. It is one file, and works offline.
    """
    from scratchnmt.decoding.translator import load
    from scratchnmt.study.explain import explain, render

    translator = load(model, **flags.take_device(given))
    found = explain(translator, sentence, target, **given)
    page = render(found)
    if found.caveat:
        click.echo(found.caveat, err=True)
    with writing(output, model) as file:
        file.write(page)
    if output != "-":
        click.echo(f"Wrote {output}. Open it in a browser.", err=True)

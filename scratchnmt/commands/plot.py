"""`scratchnmt plot`."""

import click

from scratchnmt.commands import flags


@click.command()
@flags.models
@click.option(
    "-o", "--output", required=True, type=click.Path(), metavar="FILE", help="A .png or .svg file."
)
def command(models: tuple[str, ...], output: str) -> None:
    """Draw the training curves of one run or several.

    The panels show the loss, dev perplexity, BLEU and chrF, learning rate, gradient norm and speed,
    as far as each folder's metrics.jsonl has them. A run may still be training.
    """
    from scratchnmt.evaluation.plots import plot

    click.echo(f"Wrote {plot(*models, output=output).path}.", err=True)

"""`scratchnmt plot`."""

from pathlib import Path

import click

from scratchnmt.commands import flags


@click.command()
@flags.models
@click.option(
    "-o", "--output", required=True, type=click.Path(), metavar="FILE", help="A .png or .svg file."
)
def command(models: tuple[str, ...], output: str) -> None:
    """Draw the training curves of one run or several.

    The panels show the loss, dev perplexity, dev BLEU, learning rate, gradient norm and speed, as
    far as each folder's metrics.jsonl has them. A run may still be training.
    """
    from scratchnmt.evaluation.plots import figure_path, plot_runs, read_curves

    path = figure_path(output)
    plot_runs([(model, read_curves(Path(model).expanduser())) for model in models], path)
    click.echo(f"Wrote {path}.", err=True)

"""`scratchnmt score`."""

from typing import Any

import click

from scratchnmt.commands import flags


@click.command()
@click.argument("model", type=click.Path())
@click.argument("source", metavar="SRC", type=click.Path())
@click.argument("target", metavar="TGT", type=click.Path())
@flags.encoding
@flags.device
def command(model: str, source: str, target: str, encoding: str | None, **given: Any) -> None:
    """Print the log-likelihood of each line of TGT, given that line of SRC."""
    from scratchnmt.corpus.splits import read_aligned
    from scratchnmt.decoding.translator import load

    translator = load(model, **flags.take_device(given))
    pairs = read_aligned(source, target, encoding)
    for value in translator.score(pairs.source, pairs.target):
        click.echo(f"{value:.6f}")

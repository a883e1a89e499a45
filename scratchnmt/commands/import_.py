"""`scratchnmt import`."""

from pathlib import Path

import click

from scratchnmt.commands.flags import GivenPath
from scratchnmt.errors import quoted


@click.command()
@click.argument("name", metavar="NAME|DIR", type=GivenPath())
@click.option(
    "--out", required=True, type=GivenPath(path_type=Path), metavar="MODEL", help="The new model."
)
@click.option(
    "--pair", metavar="SRC-TGT", help="The languages, which choose T5's prompt or Marian's tag."
)
@click.option("--prefix", metavar="TEXT", help="Any other text to put before each source.")
@click.option("--overwrite", is_flag=True, help="Replace the model in --out.")
def command(name: str, out: Path, pair: str | None, prefix: str | None, overwrite: bool) -> None:
    """Fetch a published model, such as T5 or one of OPUS-MT.

    NAME is its name on the Hugging Face Hub, such as google-t5/t5-small. DIR is a folder that
    transformers saved. Every command then takes the result, and `train --init-from` fine-tunes it.
    """
    from scratchnmt.exchange.importing import import_model

    metadata = import_model(name, out, pair, prefix, overwrite)
    source, target = metadata.languages
    click.echo(
        f"Wrote {out}: {metadata.model.arch}, from {source} to {target}. "
        f"Licence: {metadata.origin['licence']}."
    )
    if chosen := getattr(metadata.source, "prefix", ""):
        click.echo(f'It puts "{chosen}" before each source by itself.', err=True)
    click.echo(f"Next: scratchnmt translate {quoted(out)} -i FILE", err=True)

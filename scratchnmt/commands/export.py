"""`scratchnmt export`."""

from pathlib import Path

import click

from scratchnmt.commands.flags import GivenPath


@click.command()
@click.argument("model", type=GivenPath(path_type=Path))
@click.option(
    "--to",
    required=True,
    type=click.Choice(["transformers", "ctranslate2"], case_sensitive=False),
    help="The library that is to load it.",
)
@click.option(
    "--out", required=True, type=GivenPath(path_type=Path), metavar="DIR", help="Where to write."
)
@click.option("--overwrite", is_flag=True, help="Replace the model in --out.")
def command(model: Path, to: str, out: Path, overwrite: bool) -> None:
    """Write a model for transformers or CTranslate2.

    Both take marian and t5. CTranslate2 also takes our own transformer.
    """
    from scratchnmt.exchange.exporting import export_model, losses

    metadata = export_model(model, to, out, overwrite)
    click.echo(f"Wrote {out}, for {to}.")
    click.echo("\n".join(losses(metadata)), err=True)

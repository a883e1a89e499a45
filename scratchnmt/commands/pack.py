"""`scratchnmt pack`."""

from pathlib import Path

import click

from scratchnmt.commands import flags
from scratchnmt.commands.output import destination


@click.command()
@click.argument("model", type=flags.PATH)
@click.option(
    "-o", "--output", required=True, type=flags.PATH, metavar="FILE", help="The new file."
)
@click.option("--half", "--fp16", is_flag=True, help="Keep 16 bits of each weight: half the size.")
def command(model: str, output: str, half: bool) -> None:
    """Write a model as one small file, to give to others.

    The file holds no training text and no path, and cannot be resumed. Wherever a command takes a
    MODEL, it takes this file.
    """
    from scratchnmt.storage.folder import read_metadata, read_weights
    from scratchnmt.storage.packed import write_packed

    place = Path(model).expanduser()
    metadata, tensors = read_metadata(place), read_weights(place)
    with destination(output, model) as draft:
        write_packed(draft, metadata, tensors, half)
        size = draft.stat().st_size
    code = " It holds the model's source, and so needs --trust-code." if metadata.code else ""
    click.echo(f"Wrote {output}: {size / 1e6:.1f} MB.{code}", err=True)

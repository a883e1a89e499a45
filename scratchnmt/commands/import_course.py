"""`scratchnmt import-course`."""

from pathlib import Path

import click

from scratchnmt.commands.flags import GivenPath
from scratchnmt.errors import quoted


@click.command()
@click.argument("folder", metavar="DIR", type=GivenPath(path_type=Path))
@click.option(
    "--out", required=True, type=GivenPath(path_type=Path), metavar="MODEL", help="The new model."
)
@click.option(
    "--hidden-first", is_flag=True, help="The solution concatenates [h; a] in equation 9."
)
@click.option("--pair", default="zh-en", metavar="SRC-TGT", help="The languages. Default: zh-en.")
@click.option("--overwrite", is_flag=True, help="Replace the model in --out.")
def command(folder: Path, out: Path, hidden_first: bool, pair: str, overwrite: bool) -> None:
    """Read a model that was trained with CS224N's assignment.

    DIR holds model.safetensors, vocab.json, src.model and tgt.model. The files do not say in which
    order the solution's `step` builds U_t: if dec_hidden comes before a_t, add --hidden-first.
    """
    from scratchnmt.course.exchange import import_course

    config = import_course(folder, out, pair, hidden_first, overwrite)
    click.echo(f"Wrote {out}: luong with e = {config.embed_size} and h = {config.hidden_size}.")
    order, other = ("dec_hidden, a_t", "without") if hidden_first else ("a_t, dec_hidden", "with")
    click.echo(
        f"This takes U_t to be [{order}]. If yours is not, import {other} --hidden-first.\n"
        f"Next: scratchnmt translate {quoted(out)} -i FILE",
        err=True,
    )

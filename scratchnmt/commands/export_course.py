"""`scratchnmt export-course`."""

from pathlib import Path

import click

from scratchnmt.commands.flags import GivenPath


@click.command()
@click.argument("model", type=GivenPath(path_type=Path))
@click.option(
    "--out", required=True, type=GivenPath(path_type=Path), metavar="DIR", help="Where to write."
)
@click.option(
    "--hidden-first", is_flag=True, help="For a solution that concatenates [h; a] in equation 9."
)
@click.option("--overwrite", is_flag=True, help="Replace the course's files in --out.")
def command(model: Path, out: Path, hidden_first: bool, overwrite: bool) -> None:
    """Write a model as the files of CS224N's assignment.

    They are model.safetensors, vocab.json, src.model and tgt.model. The model must have the
    course's form, as one trained with --preset course has.
    """
    from scratchnmt.course.exchange import export_course

    config = export_course(model, out, hidden_first, overwrite)
    sizes = f"embed_size={config.embed_size}, hidden_size={config.hidden_size}"
    order = "dec_hidden, a_t" if hidden_first else "a_t, dec_hidden"
    click.echo(f"Wrote {out}, for NMT({sizes}) with U_t = [{order}].")

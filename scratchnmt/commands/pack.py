"""`scratchnmt pack`."""

import mimetypes
from dataclasses import replace
from pathlib import Path

import click

from scratchnmt.commands import flags
from scratchnmt.commands.output import destination
from scratchnmt.errors import UserError

OTHER_FORMATS = """
    7z ckpt engine ggml gguf h5 joblib keras mlmodel mlpackage model msgpack npy npz onnx ort pb
    pickle pkl pt pth rar safetensors spm tflite zst
"""
"""Suffixes that promise another kind of file, beside those that have a media type."""


@click.command()
@click.argument("model", type=flags.PATH)
@click.option(
    "-o", "--output", required=True, type=flags.PATH, metavar="FILE", help="The new file."
)
@click.option("--half", "--fp16", is_flag=True, help="Keep 16 bits of each weight: half the size.")
@click.option(
    "--int8", is_flag=True, help="Keep 8 bits: a quarter of the size, and faster on a CPU."
)
@click.option(
    "--allow-rare-words", is_flag=True, help="Pack vocabularies that give away training text."
)
def command(model: str, output: str, half: bool, int8: bool, allow_rare_words: bool) -> None:
    """Write a model as one small file, to give to others.

    The file is a zip. It lists no rare word of the training text and no path, and cannot be
    resumed. Wherever a command takes a MODEL, it takes this file.
    """
    from scratchnmt.storage.folder import read_metadata, read_weights
    from scratchnmt.storage.packed import write_packed
    from scratchnmt.training.data.sharing import refuse_if_leaky

    if half and int8:
        raise UserError("Give --half or --int8, not both.")
    refuse_other_format(Path(output))
    place = Path(model).expanduser()
    metadata, tensors = read_metadata(place), read_weights(place)
    if not allow_rare_words:
        refuse_if_leaky(place, metadata)
        metadata = replace(metadata, training=metadata.training | {"shareable_vocabularies": True})
    with destination(output, model) as draft:
        write_packed(draft, metadata, tensors, half, int8)
        size = draft.stat().st_size
    code = " It holds the model's source, and so needs --trust-code." if metadata.code else ""
    click.echo(f"Wrote {output}: {size / 1e6:.1f} MB.{code}", err=True)


def refuse_other_format(path: Path) -> None:
    suffix = path.suffix.lower()
    has_type = any(mimetypes.MimeTypes().guess_type(f"file{suffix}"))
    if suffix != ".zip" and (has_type or suffix[1:] in OTHER_FORMATS.split()):
        raise UserError(
            f"pack writes a zip that scratchnmt reads, and not a {suffix} file. "
            f"Call it {path.with_suffix('.zip')}."
        )

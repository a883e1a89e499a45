"""`scratchnmt tokenize`."""

from pathlib import Path
from typing import Any

import click

from scratchnmt.commands import flags, streams


@click.command()
@click.argument("model", type=click.Path())
@streams.options
@click.option("--target", is_flag=True, help="The text is in the target language.")
@click.option("--ids", "as_ids", is_flag=True, help="Write the pieces' ids instead.")
@click.option("--glossary", type=click.Path(), metavar="FILE.tsv", help="As for translate.")
@click.option("--raw", is_flag=True, help="As for translate.")
@flags.encoding
def command(model: str, target: bool, as_ids: bool, **given: Any) -> None:
    """Show the pieces that a model reads for each line, with spaces between them.

    These are the source pieces whose positions `translate --alignments` counts.
    """
    from scratchnmt.decoding.arguments import checked_search
    from scratchnmt.decoding.processor import Processor
    from scratchnmt.storage.folder import read_metadata

    text = streams.Streams.take(given)
    metadata = read_metadata(Path(model).expanduser())
    processor, glossary = Processor(metadata), text.glossary(given["glossary"])
    search = checked_search(metadata.search, given | {"glossary": glossary})

    def tokenized(line: str) -> str:
        if target:
            tokenizer, ids = metadata.target, metadata.target.encode(line)
        else:
            tokenizer, ids = (
                metadata.source,
                [i for m in processor.read(line, search) for i in m.ids],
            )
        return " ".join(map(str, ids) if as_ids else tokenizer.pieces(ids))

    text.line_by_line(lambda lines, _: list(map(tokenized, lines)), model, given["glossary"])

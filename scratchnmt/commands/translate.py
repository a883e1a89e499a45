"""`scratchnmt translate`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from scratchnmt.commands import flags, streams
from scratchnmt.commands.output import writing
from scratchnmt.errors import UserError

if TYPE_CHECKING:
    from scratchnmt.decoding.translator import Search, Translator

SUBTITLES = {".srt", ".vtt"}


class Details(NamedTuple):
    """What is written beside a translation, or in its place."""

    n_best: bool
    alignments: bool
    pieces: bool

    def lines(
        self,
        translator: "Translator",
        lines: Sequence[str],
        search: "Search",
        numbers: Sequence[int],
    ) -> Iterator[str]:
        """The fields are Marian's, and line ids count from 0 as they do there."""
        results = translator.whole_lines(lines, search, numbers)
        found = [(number - 1, each) for number, best in zip(numbers, results) for each in best]
        links = translator.align([each for _, each in found]) if self.alignments else []
        for row, (index, each) in enumerate(found):
            cells = [" ".join(translator.target.pieces(each.ids)) if self.pieces else each.text]
            if self.n_best:
                cells = [str(index), *cells, f"F0= {each.log_probability:.6f}", f"{each.score:.6f}"]
            if self.alignments and (each.text or self.n_best):
                pairs = sorted((source, target) for target, source in enumerate(links[row]))
                cells.append(" ".join(f"{source}-{target}" for source, target in pairs))
            yield " ||| ".join(cells)


@click.command()
@flags.models
@streams.options
@flags.search
@click.option(
    "--glossary", type=click.Path(), metavar="FILE.tsv", help="Terms, and their translations."
)
@click.option("--raw", is_flag=True, help="Give the model the text as it is, and keep no spans.")
@click.option(
    "--split-sentences/--no-split-sentences",
    default=None,
    help="Translate each line sentence by sentence. Default: if the model keeps spans.",
)
@click.option(
    "--n-best", type=int, metavar="N", help="Write N translations of a line, with scores."
)
@click.option("--alignments", is_flag=True, help="Append source-target pairs of piece positions.")
@click.option("--pieces", is_flag=True, help="Write the model's pieces in place of the text.")
@click.option("--sample", is_flag=True, help="Draw a translation at random instead of searching.")
@click.option("--temperature", type=float, metavar="T", help="Below 1 is safer; above 1, bolder.")
@click.option(
    "--top-p", type=float, metavar="P", help="Draw among the likeliest pieces that sum to P."
)
@click.option("--seed", type=int, metavar="N", help="For --sample. Default: 1.")
@flags.encoding
@flags.device
def command(
    models: tuple[str, ...],
    alignments: bool,
    pieces: bool,
    split_sentences: bool | None,
    **given: Any,
) -> None:
    """Translate text, one line out for each line in, or subtitles (.srt, .vtt).

    Several models translate together, as an ensemble.
    """
    from scratchnmt.decoding.translator import load, text_of

    text = streams.Streams.take(given)
    details, subtitles = (
        Details(given["n_best"] is not None, alignments, pieces),
        are_subtitles(text),
    )
    if any(details) and (split_sentences or subtitles):
        what = "A subtitle file" if subtitles else "--split-sentences"
        raise UserError(f"{what} does not go with --n-best, --alignments or --pieces.")
    translator, inputs = load(*models, **flags.take_device(given)), (*models, given["glossary"])
    search = translator.settings(**given | {"glossary": text.glossary(given["glossary"])})

    def translate(lines: Sequence[str], numbers: Sequence[int]) -> list[str]:
        if any(details):
            return list(details.lines(translator, lines, search, numbers))
        return list(map(text_of, translator.by_sentence(lines, search, numbers, split_sentences)))

    if not subtitles:
        text.line_by_line(translate, *inputs)
        return
    from scratchnmt.documents.subtitles import read_subtitles, translate_subtitles

    with writing(text.output, *inputs) as out, text.reading() as stream:
        lines = read_subtitles(stream, text.name, text.encoding)
        out.write(translate_subtitles(lines, translate, translator.processor.keeps(search)))


def are_subtitles(text: streams.Streams) -> bool:
    """Whether the input is subtitles, by its name or, for standard input, by the output's."""
    names = ((path or "").lower().removesuffix(".gz") for path in (text.source, text.output))
    source, output = (Path(name).suffix for name in names)
    if {source, output} == SUBTITLES:
        raise UserError(f"Subtitles keep their format. End the name after -o with {source} too.")
    return not text.texts and (source if text.source else output) in SUBTITLES

"""`scratchnmt translate`."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from scratchnmt.commands import flags, streams
from scratchnmt.commands.output import writing
from scratchnmt.commands.reviewing import reviewing
from scratchnmt.documents import FORMATS, format_of, read_document
from scratchnmt.errors import UserError

if TYPE_CHECKING:
    from scratchnmt.decoding.translator import Search, Translator
    from scratchnmt.text.review import Review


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
@click.option(
    "--review",
    type=click.Path(allow_dash=True),
    metavar="FILE.jsonl",
    help="List the doubtful lines, with the reasons.",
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
    review: str | None,
    split_sentences: bool | None,
    **given: Any,
) -> None:
    """Translate text, one line out for each line in, or a document.

    A document is known by its name: .md, .html, .po, .xlf, .xliff, .srt, .vtt or .ass.
    Several models translate together, as an ensemble.
    """
    from scratchnmt.decoding.translator import load
    from scratchnmt.text.lines import LINES_AT_A_TIME

    text = streams.Streams.take(given)
    details, form = Details(given["n_best"] is not None, alignments, pieces), format_asked(text)
    if any(details) and (split_sentences or review or form != "text"):
        what = "--split-sentences" if split_sentences else "--review" if review else "A document"
        raise UserError(f"{what} does not go with --n-best, --alignments or --pieces.")
    translator, inputs = load(*models, **flags.take_device(given)), (*models, given["glossary"])
    search = translator.settings(**given | {"glossary": text.glossary(given["glossary"])})
    if any(details):
        text.line_by_line(lambda ls, ns: list(details.lines(translator, ls, search, ns)), *inputs)
        return

    if form != "text" and split_sentences is None and not search.raw:
        split_sentences = translator.processor.conventions.single_sentences

    def reviews(lines: Sequence[str], numbers: Sequence[int]) -> list["Review"]:
        blocks = (slice(n, n + LINES_AT_A_TIME) for n in range(0, len(lines), LINES_AT_A_TIME))
        found = (translator.reviews(lines[b], search, numbers[b], split_sentences) for b in blocks)
        return [each for block in found for each in block]

    def translate(lines: Sequence[str], numbers: Sequence[int]) -> list[str]:
        tally.add(found := reviews(lines, numbers))
        return [each.translation for each in found]

    with reviewing(review, text.output, bool(text.source), text.source, *inputs) as tally:
        if form == "text":
            text.line_by_line(translate, *inputs)
            return
        with writing(text.output, *inputs) as out, text.reading() as stream:
            language = translator.metadata.languages[1]
            document = read_document(stream, text.name, form, language, text.encoding)
            translated = document.translate(reviews)
            out.write(translated.text)
            tally.add(translated.reviews)


def format_asked(text: streams.Streams) -> str:
    """By the input's name or, for standard input, by the output's."""
    if text.texts:
        return "text"
    if not text.source:
        return format_of(text.output or "") if _is_document(text.output) else "text"
    source = format_of(text.source)
    if source != "text" and _is_document(text.output) and format_of(text.output or "") != source:
        ending = PurePath(text.source.removesuffix(".gz")).suffix
        raise UserError(f"Documents keep their format. End the name after -o with {ending} too.")
    return source


def _is_document(name: str | None) -> bool:
    return PurePath((name or "").lower().removesuffix(".gz")).suffix in FORMATS

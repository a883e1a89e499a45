"""`scratchnmt inspect`."""

import csv
import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from scratchnmt.commands import flags
from scratchnmt.commands.output import writing
from scratchnmt.commands.test_sets import pair_of
from scratchnmt.errors import UserError

if TYPE_CHECKING:
    from scratchnmt.corpus.inspection import Inspection, Scores
    from scratchnmt.corpus.splits import Pairs
    from scratchnmt.decoding.translator import Translator


def table_option(name: str, help: str) -> flags.Decorator:
    return click.option(name, type=click.Path(), metavar="FILE", help=help)


@click.command()
@flags.corpora
@click.option("--model", type=click.Path(), metavar="MODEL", help="Rank the pairs by this model.")
@click.option(
    "--reject-below",
    type=click.FloatRange(max=0),
    metavar="X",
    help="The lowest log-likelihood for each piece to keep. Default: found from the scores.",
)
@click.option(
    "--examples", type=click.IntRange(0), default=3, metavar="N", help="Of each fault. Default: 3."
)
@table_option("--kept", "Write the sound training pairs to this .tsv or .csv.")
@table_option("--rejected", "Write the others, each with its line and reasons.")
@table_option("--ranked", "Write all the training pairs with their scores, least likely first.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with every line.")
@flags.device
def command(
    model: str | None, reject_below: float | None, examples: int, as_json: bool, **given: Any
) -> None:
    """Find what is wrong in a corpus, without changing it.

    Reports duplicates, untranslated copies, odd length ratios, wrong scripts, mixed Unicode forms
    and sentences that two splits share. With --model it also finds pairs that do not seem to
    translate each other.
    """
    from scratchnmt.corpus.files import TextFile
    from scratchnmt.corpus.formats import READERS
    from scratchnmt.corpus.inspection import inspect
    from scratchnmt.corpus.languages import warn_if_reversed
    from scratchnmt.corpus.locate import files_of
    from scratchnmt.corpus.spec import data_spec
    from scratchnmt.corpus.splits import in_memory
    from scratchnmt.decoding.translator import load

    outputs = {name: path for name in ("kept", "rejected", "ranked") if (path := given.pop(name))}
    if not model and (reject_below is not None or "ranked" in outputs):
        raise UserError("--reject-below and --ranked need a --model to score the pairs.")
    if len({Path(path).resolve() for path in outputs.values()}) < len(outputs):
        raise UserError("--kept, --rejected and --ranked each need a file of their own.")
    for path in outputs.values():
        if TextFile(Path(path)).suffix in READERS:
            raise UserError(f"inspect cannot write the format of {path}. End it in .tsv or .csv.")
    translator = load(model, **flags.take_device(given)) if model else None
    given = {name: value for name, value in given.items() if value not in (None, ())}
    if not given.get("data") and not given.get("train"):
        raise UserError("Name the corpus with --data DATA or --train SRC TGT.")
    if translator and "pair" not in given:
        given["pair"] = pair_of(translator.metadata)
    spec = data_spec(given)
    inputs = [file.path for file in files_of(spec)]
    with ExitStack() as stack:
        files = {name: stack.enter_context(writing(outputs[name], *inputs)) for name in outputs}
        with in_memory(spec):
            found = inspect(spec)
        if translator:
            warn_if_reversed(translator.metadata.languages, found.languages)
            found.rank(lambda pairs: per_piece(translator, pairs), reject_below)
        for name, file in files.items():
            write_table(file, outputs[name], *found.table(name))
    click.echo(json.dumps(as_object(found)) if as_json else "\n".join(report(found, examples)))
    for path in outputs.values():
        click.echo(f"Wrote {path}.", err=True)


def per_piece(translator: "Translator", pairs: "Pairs") -> "Scores":
    import numpy as np

    pieces = [len(ids) + 1 for ids in translator.target.encode_all(pairs.target)]
    return np.array(translator.score(pairs.source, pairs.target)) / pieces


def as_object(found: "Inspection") -> dict[str, Any]:
    splits = {}
    for name, split in found.splits.items():
        faults = {
            fault: [{"file": split.entries[i].file, "line": split.entries[i].line} for i in at]
            for fault, at in split.found()
        }
        splits[name] = {"pairs": len(split.entries), "faults": faults}
    rejected = sum(map(bool, found.reasons()))
    return {
        "languages": found.languages,
        "splits": splits,
        "kept": len(found.splits["train"].entries) - rejected,
        "rejected": rejected,
        "reject_below": found.threshold,
    }


def report(found: "Inspection", examples: int) -> Iterator[str]:
    from scratchnmt.corpus.inspection import UNLIKELY
    from scratchnmt.corpus.report import first_pair, shortened

    train = found.splits["train"]
    yield from first_pair(train.pairs.source[0], train.pairs.target[0], found.languages)
    for name, split in found.splits.items():
        yield f"\n{name}: {len(split.entries):,} pairs"
        for fault, places in split.found():
            limit = f" (below {found.threshold:.2f} a piece)" if fault == UNLIKELY else ""
            yield f"  {fault}: {len(places):,}{limit}"
            for place in places[:examples]:
                file, line, source, target = split.entries[place]
                score = f" ({split.scores[place]:.2f})" if limit else ""
                yield f"    {file}, line {line}{score}: {shortened(source)} | {shortened(target)}"
    rejected = sum(map(bool, found.reasons()))
    yield f"\nOf the training pairs, {len(train.entries) - rejected:,} pass and {rejected:,} fail."


def write_table(file: TextIO, path: str, header: Sequence[str], rows: list[list[str]]) -> None:
    """Cells are quoted throughout or not at all, so that `train` reads them back as they were."""
    from scratchnmt.corpus.formulas import as_text
    from scratchnmt.text.tokenizer_base import one_line

    rows = [
        list(header),
        *(
            [
                cell if name == "score" else as_text(one_line(cell).strip())
                for name, cell in zip(header, row)
            ]
            for row in rows
        ),
    ]
    mark = "," if path.lower().removesuffix(".gz").endswith(".csv") else "\t"
    if mark == "," or any(cell.startswith('"') for row in rows for cell in row):
        writer = csv.writer(file, delimiter=mark, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writerows(rows)
    else:
        file.writelines(mark.join(row) + "\n" for row in rows)

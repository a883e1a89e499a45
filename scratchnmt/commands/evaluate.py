"""`scratchnmt evaluate`."""

import json
import logging
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import click

from scratchnmt.commands import flags
from scratchnmt.commands.output import writing
from scratchnmt.commands.test_sets import take_test_set, test_set

log = logging.getLogger("scratchnmt")


@click.command()
@flags.models
@test_set
@flags.search
@click.option("-o", "--output", type=click.Path(), metavar="FILE", help="Save the translations.")
@click.option(
    "--worst", type=click.IntRange(1), metavar="N", help="Show the N lines with the lowest chrF."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@flags.device
def command(
    models: tuple[str, ...],
    lowercase: bool,
    output: str | None,
    worst: int | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Measure BLEU, chrF and perplexity on a test set.

    Several models are scored together, as an ensemble. For comparison, the source is scored too,
    as if it were the translation.
    """
    from scratchnmt.decoding.translator import load
    from scratchnmt.evaluation.report import evaluate, worst_lines

    translator = load(*models, **flags.take_device(given))
    pairs, inputs = take_test_set(given, models, translator.metadata)
    with ExitStack() as stack:
        file = stack.enter_context(writing(output, *models, *inputs)) if output else None
        translations = translator.translate(pairs.source, warn=False, **given)
        if file:
            file.writelines(f"{line}\n" for line in translations)
    perplexity = translator.perplexity(pairs.source, pairs.target)
    scores = evaluate(pairs, translations, perplexity, translator.metadata.languages[1], lowercase)
    if worst:
        scores["worst"] = worst_lines(pairs, translations, worst, lowercase)
    click.echo(json.dumps(scores) if as_json else "\n".join(table(scores)))
    if scores["chrf"] <= scores["copy_chrf"]:
        log.warning("By chrF, the model does no better than copying the source.")


def table(scores: dict[str, Any]) -> Iterator[str]:
    from scratchnmt.text.tokenizer_base import one_line

    yield f"BLEU        {scores['bleu']:6.2f}  {scores['signature']}"
    yield f"chrF        {scores['chrf']:6.2f}  {scores['chrf_signature']}"
    yield f"perplexity  {scores['perplexity']:6.2f}  over {scores['sentences']:,} sentences"
    yield f"chrF++      {scores['chrf++']:6.2f}  {scores['chrf++_signature']}"
    yield f"length      {scores['length_ratio']:6.2f}  times that of the references, in characters"
    bleu, chrf = ("{:.1f} to {:.1f}".format(*scores[f"{n}_interval"]) for n in ("bleu", "chrf"))
    yield f"95% confidence intervals: BLEU {bleu}, chrF {chrf}"
    yield "Copying the source scores: BLEU {copy_bleu:.1f}, chrF {copy_chrf:.1f}".format(**scores)
    for line in scores.get("worst", ()):
        yield f"\nPair {line['line']}, chrF {line['chrf']:.1f}"
        for name in "source", "reference", "translation":
            yield f"  {name:<13}{one_line(line[name])}"

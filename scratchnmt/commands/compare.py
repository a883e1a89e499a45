"""`scratchnmt compare`."""

import json
import logging
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from scratchnmt.commands import flags
from scratchnmt.commands.test_sets import take_test_set, test_set

if TYPE_CHECKING:
    from scratchnmt.evaluation.bootstrap import Score
    from scratchnmt.evaluation.compare import Comparison, Result

log = logging.getLogger("scratchnmt")


@click.command()
@flags.models
@test_set
@click.option(
    "--join",
    type=click.IntRange(1, 20),
    default=1,
    metavar="N",
    help="For the scores by length, also join consecutive sentences, 2 to N at a time.",
)
@flags.search
@click.option("-o", "--output", type=click.Path(), metavar="FILE", help="Draw a .png or .svg too.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@flags.device
def command(
    models: tuple[str, ...],
    lowercase: bool,
    join: int,
    output: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Compare models, overall and by source length.

    Each model translates the same test set, and is scored by BLEU and chrF. A paired bootstrap
    tests each against the first: p below 0.05 means that the choice of test sentences is unlikely
    to explain the difference. It says nothing of how much another training seed would change.
    """
    from scratchnmt.decoding.translator import load
    from scratchnmt.evaluation.compare import compare, lengthened
    from scratchnmt.evaluation.plots import figure_path, plot_comparison

    path, device = figure_path(output) if output else None, flags.take_device(given)
    translators = [load(model, **device) for model in models]
    first, *others = (translator.metadata for translator in translators)
    for model, other in zip(models[1:], others):
        warn_if_unlike(model, other, first, on_dev=given["split"] == "dev")
    test, _ = take_test_set(given, models, first)
    pairs, systems = lengthened(test, join), []
    for model, translator in zip(models, translators):
        log.info("Translating %s lines with %s", f"{len(pairs):,}", model)
        systems.append((model, translator.translate(pairs.source, warn=False, **given)))

    comparison = compare(systems, pairs, len(test), lowercase, first.languages[1])
    click.echo(json.dumps(as_object(comparison)) if as_json else "\n".join(tables(comparison)))
    if path:
        plot_comparison(comparison, path)
        click.echo(f"Wrote {path}.", err=True)


def warn_if_unlike(name: str, model: Any, first: Any, on_dev: bool) -> None:
    """The test set is chosen to suit the first model, and may be unfair to another."""
    from scratchnmt.corpus.languages import is_language, language_code

    codes = [list(map(language_code, each.languages)) for each in (model, first)]
    dev_sets = {each.training.get("fingerprint", {}).get("dev source") for each in (model, first)}
    if codes[0] != codes[1] and all(map(is_language, codes[0] + codes[1])):
        log.warning("%s translates %s, and the first model %s.", name, *map("-".join, codes))
    elif on_dev and len(dev_sets - {None}) > 1:
        log.warning(
            "%s had another dev set than the first model, and may have trained on this one.", name
        )


def as_object(comparison: "Comparison") -> dict[str, Any]:
    def fields(metric: str, score: "Score") -> dict[str, Any]:
        return {metric: score.value, f"{metric}_interval": [score.low, score.high]}

    models: list[dict[str, Any]] = [{"model": name} for name in comparison.names]
    for index, model in enumerate(models):
        bands = [asdict(band) for band in comparison.bands]
        for title, results in comparison.results.items():
            metric, result = title.lower(), results[index]
            model |= fields(metric, result.overall) | {f"{metric}_p_value": result.p_value}
            for band, score in zip(bands, result.by_length):
                band |= fields(metric, score)
        model["by_length"] = bands
    return {
        "sentences": comparison.sentences,
        "length_unit": comparison.unit,
        "signature": comparison.signatures["BLEU"],
        "chrf_signature": comparison.signatures["chrF"],
        "models": models,
    }


def overall_cells(result: "Result") -> list[str]:
    score, p = result.overall, "" if result.p_value is None else f"{result.p_value:.3f}"
    return [f"{score.value:.2f}", f"{score.low:.1f}-{score.high:.1f}", p]


def tables(comparison: "Comparison") -> Iterator[str]:
    names, bands, results = comparison.names, comparison.bands, comparison.results
    rows = [[f"{comparison.sentences:,} sentences"], *([name] for name in names)]
    for title in results:
        for row, cells in zip(rows, [[title, "95%", "p"], *map(overall_cells, results[title])]):
            row += cells
    yield from aligned(rows)
    if len(names) > 1:
        yield f"p is for the difference from {names[0]}, by paired bootstrap."
    for title in results:
        rows = [[f"{title} by source {comparison.unit}", *map(str, bands)]]
        rows.append(["(lines)", *(f"{band.lines:,}" for band in bands)])
        for name, result in zip(names, results[title]):
            rows.append([name, *(f"{score.value:.1f}" for score in result.by_length)])
        yield from ["", *aligned(rows)]
    yield ""
    yield from (f"{title}  {signature}" for title, signature in comparison.signatures.items())


def aligned(rows: list[list[str]]) -> Iterator[str]:
    """Names on the left and numbers on the right. A Chinese character takes two columns."""
    from rich.cells import cell_len

    first, *widths = (max(map(cell_len, column)) for column in zip(*rows))
    for name, *cells in rows:
        numbers = "".join(cell.rjust(width + 2) for cell, width in zip(cells, widths))
        yield f"{name}{' ' * (first - cell_len(name))}{numbers}".rstrip()

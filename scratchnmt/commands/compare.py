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

    Each model translates the same test set, and is scored by BLEU and chrF. Runs that differ only
    in --seed form a group, and each group is tested against the first: p below 0.05 means that
    neither the seeds nor the choice of test sentences is likely to explain the difference. That
    takes at least two runs in each group, and three or more are better.
    """
    from scratchnmt.decoding.translator import load
    from scratchnmt.evaluation.compare import compare, lengthened
    from scratchnmt.evaluation.plots import figure_path, plot_comparison
    from scratchnmt.evaluation.seeds import group_by_seed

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

    seeds = group_by_seed([first, *others])
    comparison = compare(systems, pairs, len(test), lowercase, first.languages[1], seeds)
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
            model |= fields(metric, result.overall) | {f"{metric}_p_value": None}
            for band, score in zip(bands, result.by_length):
                band |= fields(metric, score)
        model["by_length"] = bands
    groups: list[dict[str, Any]] = [
        {"models": [comparison.names[run] for run in runs]} for runs in comparison.groups
    ]
    for title, group_results in comparison.group_results.items():
        for group, runs, judged in zip(groups, comparison.groups, group_results):
            group |= {f"{title.lower()}_{key}": value for key, value in asdict(judged).items()}
            for run in runs:
                models[run][f"{title.lower()}_p_value"] = judged.p_value
    return {
        "sentences": comparison.sentences,
        "length_unit": comparison.unit,
        "signature": comparison.signatures["BLEU"],
        "chrf_signature": comparison.signatures["chrF"],
        "models": models,
        "groups": groups,
    }


def overall_cells(result: "Result") -> list[str]:
    score = result.overall
    return [f"{score.value:.2f}", f"{score.low:.1f}-{score.high:.1f}"]


def group_table(comparison: "Comparison") -> Iterator[str]:
    names, groups = comparison.names, comparison.groups
    if max(map(len, groups)) > 1:
        rows = [["Across seeds", "runs"], *([names[runs[0]], str(len(runs))] for runs in groups)]
        for title, results in comparison.group_results.items():
            rows[0] += [title, "sd", "p"]
            for row, result in zip(rows[1:], results):
                figures = (result.mean, 2), (result.deviation, 2), (result.p_value, 3)
                row += ["" if x is None else f"{x:.{digits}f}" for x, digits in figures]
        yield from ["", *aligned(rows)]
    tested = [result.p_value is not None for result in comparison.group_results["BLEU"][1:]]
    if any(tested):
        yield f"p is for the difference from the seeds of {names[0]}."
    if not tested:
        yield "These are runs of one recipe, so their differences are chance."
    elif not all(tested):
        yield "One run cannot show that a difference is real. Train again with --seed 2 and 3."


def tables(comparison: "Comparison") -> Iterator[str]:
    names, bands, results = comparison.names, comparison.bands, comparison.results
    rows = [[f"{comparison.sentences:,} sentences"], *([name] for name in names)]
    for title in results:
        for row, cells in zip(rows, [[title, "95%"], *map(overall_cells, results[title])]):
            row += cells
    yield from aligned(rows)
    if len(names) > 1:
        yield from group_table(comparison)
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

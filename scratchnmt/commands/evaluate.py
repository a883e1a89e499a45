"""`scratchnmt evaluate`."""

import json
from typing import Any

import click

from scratchnmt.commands import flags


@click.command()
@flags.models
@flags.test_data
@flags.search
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@flags.device
def command(models: tuple[str, ...], lowercase: bool, as_json: bool, **given: Any) -> None:
    """Measure BLEU, chrF and perplexity on a test set.

    Several models are scored together, as an ensemble.
    """
    from scratchnmt.decoding.translator import load
    from scratchnmt.evaluation.metrics import all_scores

    translator = load(*models, **flags.take_device(given))
    pairs = flags.take_test_data(given, translator.description)
    scores = all_scores(translator.translate(pairs.source, **given), pairs.target, lowercase)
    scores |= {
        "perplexity": translator.perplexity(pairs.source, pairs.target),
        "sentences": len(pairs),
    }
    if as_json:
        click.echo(json.dumps(scores))
        return
    click.echo(f"BLEU        {scores['bleu']:6.2f}  {scores['signature']}")
    click.echo(f"chrF        {scores['chrf']:6.2f}  {scores['chrf_signature']}")
    click.echo(f"perplexity  {scores['perplexity']:6.2f}  over {len(pairs):,} sentences")

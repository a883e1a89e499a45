"""Train a reduced model once for each change to one recipe, and score each on dev."""

import json
import multiprocessing
from functools import partial
from pathlib import Path
from typing import Any

import click
from threadpoolctl import threadpool_limits

import scratchnmt
from scratchnmt.decoding.metrics import bleu
from scratchnmt.text.lines import read_lines

RECIPE = {
    "embed_size": 128,
    "hidden_size": 128,
    "vocab_size": 2000,
    "source_vocab_size": 3000,
    "batch_tokens": 500,
    "max_epochs": 12,
    "valid_every": 10**6,
    "lr": 3e-3,
    "scale_embeddings": True,
    "dropout": 0.3,
    "embedding_dropout": 0.2,
    "word_dropout": 0.0,
    "encoder_dropout": 0.0,
    "subword_sampling": 0.0,
    "weight_decay": 0.0,
    "averaging": 0.0,
    "consistency": 0.0,
    "joint_vocab": False,
    "join_pairs": 0.0,
    "tune_search": False,
    "raw": True,
}
"""Laid over the `small` preset, and over all that it would choose for so small a corpus."""

CHANGES: dict[str, dict[str, Any]] = {
    "consistency": {"consistency": 1.0},
    "none": {},
    "weight-decay": {"weight_decay": 0.3},
    "word-dropout": {"word_dropout": 0.1},
    "encoder-dropout": {"encoder_dropout": 0.2},
    "subword-sampling": {"subword_sampling": 0.1},
    "unscaled": {"scale_embeddings": False},
    "two-layers": {"encoder_layers": 2},
    "seed": {"seed": 2},
    "no-embedding-dropout": {"embedding_dropout": 0.0},
    "no-smoothing": {"label_smoothing": 0.0},
    "untied": {"tie_embeddings": False},
    "no-layer-norm": {"layer_norm": False},
    "uniform-weights": {"init_range": 0.1},
    "constant-rate": {"schedule": "plateau"},
    "constant-rate-averaged": {"schedule": "plateau", "averaging": 0.998},
}


def row(title: str, models: list[Path], dev: list[Path], **search: Any) -> str:
    sources, targets = (list(read_lines(path)) for path in dev)
    translator = scratchnmt.load(*models, device="cpu")
    score = bleu(translator.translate(sources, **search), targets)
    return f"| {title} | {score:.1f} | {translator.perplexity(sources, targets):.1f} |"


def attempt(name: str, out: Path, train: list[Path], dev: list[Path]) -> str:
    with threadpool_limits(1):
        options = RECIPE | CHANGES[name]
        scratchnmt.train(train=train, dev=dev, out=out / name, resume=True, device="cpu", **options)
        return row(json.dumps(CHANGES[name]), [out / name], dev)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("pair")
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--pairs", type=click.IntRange(1), default=6000, help="Train on the first N.")
@click.option("--jobs", type=click.IntRange(1), default=2, help="Runs at a time, one core each.")
def main(data: Path, pair: str, out: Path, pairs: int, jobs: int) -> None:
    out.mkdir(parents=True, exist_ok=True)
    train = [out / f"train.{language}" for language in pair.split("-")]
    dev = [data / f"dev.{language}" for language in pair.split("-")]
    for path in train:
        path.write_text("\n".join(list(read_lines(data / path.name))[:pairs]) + "\n", "utf-8")
    click.echo("| Change | Dev BLEU | Dev perplexity |\n|---|---|---|")
    with multiprocessing.get_context("spawn").Pool(jobs) as pool:
        for line in pool.imap(partial(attempt, out=out, train=train, dev=dev), CHANGES):
            click.echo(line)
    click.echo(row("no length penalty", [out / "none"], dev, length_penalty=0.0))
    click.echo(row("beam 1", [out / "none"], dev, beam_size=1))
    click.echo(row("ensemble of both seeds", [out / "none", out / "seed"], dev))


if __name__ == "__main__":
    main()

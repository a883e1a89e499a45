"""Write a corpus whose training text has long sentences too, made by joining consecutive ones.

A model that fails on long input may simply never have seen any. Trained on this corpus it has, so
what `scratchnmt compare --join` then shows is a limit of the architecture. The training split is
every pair as it is, and then every pair once more, in runs of 2 to N. Dev and test are unchanged.
"""

from itertools import cycle
from pathlib import Path

import click
from splits import write_split

from scratchnmt.corpus.splits import DataSpec, Pairs, load_split
from scratchnmt.text.sentences import join_sentences


def with_runs(lines: list[str], most: int) -> list[str]:
    runs, start = [], 0
    for size in cycle(range(2, most + 1)):
        if start + size > len(lines):
            break
        runs.append(join_sentences(lines[start : start + size]))
        start += size
    return lines + runs


@click.command(help=__doc__)
@click.argument("data")
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--pair", default="de-en", show_default=True)
@click.option("--join", type=click.IntRange(2), default=4, show_default=True, metavar="N")
def main(data: str, out: Path, pair: str, join: int) -> None:
    if out.resolve() == Path(data).resolve():
        raise click.UsageError("OUT is DATA, whose files would be replaced. Name another folder.")
    for split in "train", "dev", "test":
        pairs = load_split(DataSpec(data, pair), split, seed=1)
        if split == "train":
            pairs = Pairs(*(with_runs(list(side), join) for side in (pairs.source, pairs.target)))
        write_split(out, split, pair, pairs)


if __name__ == "__main__":
    main()

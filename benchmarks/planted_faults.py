"""Plant duplicates, copies and shuffled pairs in a corpus, and count what `inspect` finds."""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import click
from splits import write_split

from scratchnmt.corpus.splits import DataSpec, Pairs, load_split

DUPLICATES, COPIES, SHUFFLED = 200, 200, 300


def planted(pairs: Pairs) -> list[tuple[str, str, str]]:
    """Each source and target, with what was done to it."""
    rows = [(source, target, "sound") for source, target in pairs.rows()]
    chosen = random.Random(0).sample(range(len(rows)), SHUFFLED + COPIES + DUPLICATES)
    shuffled, copies = chosen[:SHUFFLED], chosen[SHUFFLED:-DUPLICATES]
    for index, other in zip(shuffled, [*shuffled[1:], shuffled[0]]):
        rows[index] = pairs.source[index], pairs.target[other], "shuffled"
    for index in copies:
        rows[index] = pairs.source[index], pairs.source[index], "copy"
    return rows + [(*rows[index][:2], "duplicate") for index in chosen[-DUPLICATES:]]


@click.command(help=__doc__)
@click.argument("data")
@click.argument("pair")
@click.argument("model")
def main(data: str, pair: str, model: str) -> None:
    sources, targets, kinds = zip(*planted(load_split(DataSpec(data, pair), "train", 1)))
    with tempfile.TemporaryDirectory() as folder:
        write_split(Path(folder), "train", pair, Pairs(sources, targets))
        words = "inspect", "--data", folder, "--pair", pair, "--model", model, "--json"
        found = json.loads(subprocess.check_output([sys.executable, "-m", "scratchnmt", *words]))
    faults = found["splits"]["train"]["faults"]
    lines = {fault: {place["line"] for place in places} for fault, places in faults.items()}
    for kind in "duplicate", "copy", "shuffled", "sound":
        own = {line for line, each in enumerate(kinds, 1) if each == kind}
        rejected = len(own & set().union(*lines.values()))
        counts = {fault: len(own & at) for fault, at in lines.items() if own & at}
        click.echo(f"{kind}: {rejected:,} of {len(own):,} rejected {counts}")


if __name__ == "__main__":
    main()

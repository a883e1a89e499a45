"""Rebuild a Tatoeba split of docs/results.md from manythings.org's zip."""

import random
import re
from pathlib import Path

import click
from splits import write_split

from scratchnmt.corpus.reading import all_pairs, read_split
from scratchnmt.corpus.spec import DataSpec
from scratchnmt.text.pairs import Pairs, content_hash, linked_groups

HELD_OUT = 1000  # pairs for test, and as many for dev
SPLITS = "test", "dev", "train"
PUBLISHED = {
    "zh-en": ["e26012b45faf6348", "4f9f66099b94d632", "6a899a6de5e8547f"],
    "de-en": ["4b357a065863936b", "1fb941cbfded4449", "752c1f8e73e342d5"],
}
"""The hash of each split, for Chinese in the release of 2022-05-02 and German in that of 2018."""


def split(pairs: Pairs) -> dict[str, Pairs]:
    """Shuffle the groups of pairs that share a sentence, and deal them to test, dev and train."""
    bare = [[re.sub(r"\W", "", line) for line in side] for side in (pairs.source, pairs.target)]
    groups: dict[int, list[int]] = {}
    for index, group in enumerate(linked_groups(Pairs(*bare)).tolist()):
        groups.setdefault(group, []).append(index)
    shuffled = list(groups.values())
    random.Random(0).shuffle(shuffled)
    dealt: dict[str, list[int]] = {name: [] for name in SPLITS}
    for group in shuffled:
        name = next((name for name in ("test", "dev") if len(dealt[name]) < HELD_OUT), "train")
        dealt[name] += group
    return {name: pairs.take(indices) for name, indices in dealt.items()}


@click.command(help=__doc__)
@click.argument("archive", metavar="ZIP", type=click.Path(exists=True, dir_okay=False))
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--pair", type=click.Choice([*PUBLISHED]), default="zh-en", show_default=True)
def main(archive: str, out: Path, pair: str) -> None:
    splits = split(all_pairs(read_split(DataSpec(archive, pair), "train")))
    for name, pairs in splits.items():
        write_split(out, name, pair, pairs)
    if [content_hash([*p.source, *p.target]) for p in splits.values()] == PUBLISHED[pair]:
        click.echo("This is the published split, line for line.")
    else:
        click.echo("This is another release, so its split and scores will differ.")


if __name__ == "__main__":
    main()

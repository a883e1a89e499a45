"""Write two synthetic corpora, as folders for `scratchnmt train --data FOLDER --pair src-tgt`."""

import random
import string
import unicodedata
from pathlib import Path

import click
from splits import write_split

from scratchnmt.decoding.metrics import bleu
from scratchnmt.text.lines import read_lines
from scratchnmt.text.pairs import Pairs

PAIR = "src-tgt"
REVERSAL = {"train": (30_000, 3, 30), "dev": (200, 25, 30), "test": (500, 25, 30)}
"""For each split: how many strings, and the fewest and most symbols in one."""

out = click.argument("out", type=click.Path(file_okay=False, path_type=Path))
seed = click.option("--seed", default=1, show_default=True)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@out
@seed
def reversal(out: Path, seed: int) -> None:
    """Strings of random letters, to be written backwards."""
    rng = random.Random(seed)
    for split, (count, fewest, most) in REVERSAL.items():
        lengths = (rng.randint(fewest, most) for _ in range(count))
        sources = [" ".join(rng.choices(string.ascii_lowercase, k=length)) for length in lengths]
        write_split(out, split, PAIR, Pairs(sources, [source[::-1] for source in sources]))


def spoiled(line: str, swaps: float, rng: random.Random) -> str:
    """Without capitals or punctuation, and with some neighbours swapped. No word moves twice."""
    kept = (c for c in line.lower().replace("-", " ") if unicodedata.category(c)[0] != "P")
    words, place = "".join(kept).split(), 0
    while place + 1 < len(words):
        if rng.random() < swaps:
            words[place], words[place + 1] = words[place + 1], words[place]
            place += 1
        place += 1
    return " ".join(words)


@main.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@out
@click.option(
    "--swaps",
    type=click.FloatRange(0, 1),
    default=0.15,
    show_default=True,
    help="The chance that a word changes places with the next.",
)
@seed
def restoration(data: Path, out: Path, swaps: float, seed: int) -> None:
    """Spoiled English, to be restored. DATA holds train.en, dev.en and test.en."""
    rng, seen = random.Random(seed), set()
    for split in "train", "dev", "test":
        targets = []
        for line in map(str.strip, read_lines(data / f"{split}.en")):
            words = spoiled(line, 0, rng)
            if words and words not in seen:  # so that no held-out sentence was trained on
                seen.add(words)
                targets.append(line)
        sources = [spoiled(line, swaps, rng) for line in targets]
        write_split(out, split, PAIR, Pairs(sources, targets))
        if split != "train":
            click.echo(f"Copying the input scores BLEU {bleu(sources, targets):.2f} on {split}.")


if __name__ == "__main__":
    main()

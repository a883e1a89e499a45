"""The flags that name a test set for `evaluate` and `compare`, and the pairs that they mean."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from scratchnmt.commands import flags
from scratchnmt.errors import UserError

if TYPE_CHECKING:
    from scratchnmt.corpus.splits import DataSpec, Pairs
    from scratchnmt.storage.folder import Metadata

test_set = flags.together(
    flags.data,
    click.option(
        "--split",
        type=click.Choice(["train", "dev", "test"]),
        default="test",
        help="Of --data. Default: test.",
    ),
    flags.once("--test", **flags.TWO_FILES, help="Two aligned files."),
    click.option("--lowercase", is_flag=True, help="Ignore case when scoring."),
    click.option("--raw", is_flag=True, help="As for translate: keep no spans."),
)


def take_test_set(
    given: dict[str, Any], models: tuple[str, ...], first: "Metadata"
) -> tuple["Pairs", list[Path]]:
    """Take the `test_set` flags that name data from `given`; return the pairs and their files.

    The first model supplies the direction, and the dev set if the data has none.
    """
    from scratchnmt.corpus.languages import warn_if_reversed
    from scratchnmt.corpus.locate import files_of, stated_languages
    from scratchnmt.corpus.report import first_pair
    from scratchnmt.corpus.splits import DataSpec, has_split, read_aligned
    from scratchnmt.training.data.held_out import (
        choose_split,
        refuse_if_trained_on,
        warn_if_trained_on,
    )

    files, split = given.pop("test"), given.pop("split")
    named = {name: given.pop(name) for name in ("data", "pair", "columns", "quoting", "encoding")}
    if bool(files) == bool(named["data"]):
        raise UserError("Name the test set with either --data DATA or --test SRC TGT.")
    folders = [Path(model).expanduser() for model in models]
    if files:
        spec, pairs = DataSpec(train=files), read_aligned(files[0], files[1], named["encoding"])
    else:
        spec = as_in_training(named, first)
        pairs = choose_split(spec, split, folders[0], first)
    if not len(pairs):
        raise UserError("The test set is empty. Check the files.")
    if languages := stated_languages(spec):
        warn_if_reversed(first.languages, languages)
    for line in first_pair(pairs.source[0], pairs.target[0], languages or first.languages):
        click.echo(line, err=True)
    if not files and split == "dev" and not has_split(spec, "dev"):
        for other in folders[1:]:
            refuse_if_trained_on(pairs, other, folders[0])
    if files or split != "train":
        for folder in dict.fromkeys(folders):
            warn_if_trained_on(pairs, folder, None if files else spec, split)
    return pairs, [file.path for file in files_of(spec, [split]) or files_of(spec, ["train"])]


def pair_of(metadata: "Metadata") -> str | None:
    """The model's direction as a --pair, if its languages are known."""
    from scratchnmt.corpus.languages import is_language

    given = metadata.training.get("data", {}).get("pair")
    if given or not all(map(is_language, metadata.languages)):
        return given
    return "-".join(name.replace("-", "_") for name in metadata.languages)


def as_in_training(named: dict[str, Any], metadata: "Metadata") -> "DataSpec":
    """The data flags, with those that were left out taken from the model's training."""
    from scratchnmt.corpus.spec import data_spec

    trained = metadata.training.get("data", {}) | {"pair": pair_of(metadata)}
    same_way = named["pair"] in (None, trained.get("pair"))
    path = Path(named["data"]).expanduser().resolve()
    same_text = bool(trained.get("data")) and Path(trained["data"]).resolve() == path
    applies = {"pair": same_way, "columns": same_way, "dev": same_way and same_text}
    applies |= {"encoding": same_text, "quoting": same_text}
    return data_spec(named | {n: named.get(n) or trained.get(n) for n in applies if applies[n]})

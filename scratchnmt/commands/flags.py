"""Flags that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from scratchnmt.errors import UserError
from scratchnmt.options import MAX_BEAM

if TYPE_CHECKING:
    from scratchnmt.corpus.splits import Pairs

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


models = click.argument("models", nargs=-1, required=True, type=click.Path(), metavar="MODEL...")

device = together(
    click.option(
        "--device",
        type=click.Choice(["cpu", "gpu", "auto"]),
        help="Default: a GPU if there is one.",
    ),
    click.option(
        "--precision",
        type=click.Choice(["fp32", "tf32", "bf16", "fp16"]),
        help="Of a GPU's matrix products. Default: the fastest that it has.",
    ),
)

encoding = click.option(
    "--encoding", metavar="NAME", help="Of the input, if not UTF-8: gbk, big5..."
)

data = together(
    click.option(
        "--data",
        type=click.Path(),
        metavar="DATA",
        help="A folder of splits, a table of pairs, demo, multi30k or tatoeba:CODE.",
    ),
    click.option("--pair", metavar="SRC-TGT", help="The two languages, such as zh-en."),
    click.option("--columns", metavar="SRC,TGT", help="A table's columns, by name or number."),
    click.option("--quoting", metavar="HOW", help="What a table's quotation marks are."),
    encoding,
)

beam = together(
    click.option(
        "--beam-size",
        type=click.IntRange(1, MAX_BEAM),
        metavar="K",
        help="Default: the model's own.",
    ),
    click.option(
        "--length-penalty", type=float, metavar="A", help="Rank by log-probability / length ** A."
    ),
    click.option("--max-length", type=int, metavar="N", help="Most pieces in a translation."),
)

search = together(
    beam, click.option("--batch-size", type=int, metavar="N", help="Sentences searched at once.")
)

test_data = together(
    data,
    click.option(
        "--split",
        type=click.Choice(["train", "dev", "test"]),
        default="test",
        help="Of --data. Default: test.",
    ),
    click.option(
        "--test", nargs=2, type=click.Path(), metavar="SRC TGT", help="Two aligned files."
    ),
    click.option("--lowercase", is_flag=True, help="Ignore case when scoring."),
)


def take_device(flags: dict[str, Any]) -> dict[str, Any]:
    """Remove the `device` flags from `flags`, and return them as arguments for `load`."""
    return {"device": flags.pop("device") or "auto", "precision": flags.pop("precision")}


def take_test_data(flags: dict[str, Any], description: Any) -> "Pairs":
    """Remove the `test_data` flags but --lowercase from `flags`, and read the pairs they name.

    The model's description supplies the direction, and the seed by which its dev set was held out.
    """
    from scratchnmt.corpus.languages import warn_if_reversed
    from scratchnmt.corpus.locate import stated_languages
    from scratchnmt.corpus.report import first_pair
    from scratchnmt.corpus.splits import DataSpec, load_split, read_aligned

    files, split = flags.pop("test"), flags.pop("split")
    spec = {name: flags.pop(name) for name in ("data", "pair", "columns", "quoting", "encoding")}
    if bool(files) == bool(spec["data"]):
        raise UserError("Name the test set with either --data DATA or --test SRC TGT.")
    if files:
        named = DataSpec(train=files)
        pairs = read_aligned(files[0], files[1], spec["encoding"])
    else:
        named = DataSpec(**as_in_training(spec, description))
        pairs = load_split(named, split, description.training.get("options", {}).get("seed", 1))
    if not len(pairs):
        raise UserError("The test set is empty. Check the files.")
    if languages := stated_languages(named):
        warn_if_reversed(description.languages, languages)
    for line in first_pair(pairs.source[0], pairs.target[0], languages or description.languages):
        click.echo(line, err=True)
    return pairs


def as_in_training(spec: dict[str, Any], description: Any) -> dict[str, Any]:
    """The data flags, with those that were left out taken from the model's training."""
    from scratchnmt.corpus.languages import is_language

    trained = dict(description.training.get("data", {}))
    if not trained.get("pair") and all(map(is_language, description.languages)):
        trained["pair"] = "-".join(description.languages)
    same_way = spec["pair"] in (None, trained.get("pair"))
    path = Path(spec["data"]).expanduser().resolve()
    same_text = bool(trained.get("data")) and Path(trained["data"]).resolve() == path
    applies = {"pair": same_way, "columns": same_way, "dev": same_way and same_text}
    applies |= {"encoding": same_text, "quoting": same_text}
    return spec | {name: spec.get(name) or trained.get(name) for name in applies if applies[name]}

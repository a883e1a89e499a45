"""Flags that several commands share."""

from collections.abc import Callable
from typing import Any

import click

from scratchnmt.options import MAX_BEAM

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


class GivenPath(click.Path):
    """A path that is not empty, as that of an unset shell variable is."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":
            self.fail("It is empty. Give a path.", param, ctx)
        return super().convert(value, param, ctx)


def once(*names: str, **settings: Any) -> Decorator:
    """An option that may not repeat, where click would keep the last value without a word."""

    def only(context: click.Context, option: click.Parameter, values: tuple[Any, ...]) -> Any:
        if len(values) > 1:
            raise click.BadParameter("It is given more than once. Keep one.")
        return values[0] if values else None

    return click.option(*names, multiple=True, callback=only, **settings)


PATH = GivenPath()
TWO_FILES: dict[str, Any] = {"nargs": 2, "type": PATH, "metavar": "SRC TGT"}

models = click.argument("models", nargs=-1, required=True, type=PATH, metavar="MODEL...")

device = together(
    click.option(
        "--device",
        type=click.Choice(["cpu", "gpu", "auto"]),
        help="Default: a GPU if there is one.",
    ),
    click.option(
        "--precision",
        type=click.Choice(["fp32", "tf32", "bf16", "fp16", "int8"]),
        help="Of matrix products. Default: a GPU's fastest, or fp32. int8 is for the CPU.",
    ),
    click.option(
        "--kernels",
        type=click.Choice(["numpy", "compiled", "auto"]),
        help="How the CPU computes. Default: compiled, if there is a C++ compiler.",
    ),
    click.option(
        "--trust-code",
        is_flag=True,
        help="Run the source that a model of a user's own class keeps.",
    ),
)

encoding = click.option(
    "--encoding", metavar="NAME", help="Of the input, if not UTF-8: gbk, big5..."
)

DATA_HELP = "A folder of splits, a file of pairs, demo, multi30k or tatoeba:CODE."

reading = together(
    click.option("--pair", metavar="SRC-TGT", help="The two languages, such as zh-en."),
    click.option("--columns", metavar="SRC,TGT", help="A table's columns, by name or number."),
    click.option("--quoting", metavar="HOW", help="What a table's quotation marks are."),
    encoding,
)

data = together(once("--data", type=PATH, metavar="DATA", help=DATA_HELP), reading)

corpora = together(
    click.option(
        "--data", type=PATH, multiple=True, metavar="DATA", help=f"{DATA_HELP} May repeat."
    ),
    click.option("--train", **TWO_FILES, multiple=True, help="Two aligned files. May repeat."),
    once("--dev", **TWO_FILES, help="Default: the corpus's own, or held out."),
    reading,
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
    click.option(
        "--no-repeat-ngram", type=int, metavar="N", help="No run of N pieces may come twice."
    ),
)

search = together(
    beam, click.option("--batch-size", type=int, metavar="N", help="Sentences searched at once.")
)


def take_device(flags: dict[str, Any]) -> dict[str, Any]:
    """Remove the `device` flags from `flags`, and return them as arguments for `load`."""
    chosen = {name: flags.pop(name) or "auto" for name in ("device", "kernels")}
    return chosen | {name: flags.pop(name) for name in ("precision", "trust_code")}

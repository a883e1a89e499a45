"""Time beam search in scratchnmt and in PyTorch, and check that they write the same lines.

Both use our tokenizers, our batches of similar length and our length limits, and neither keeps
spans. They translate the whole file, and then its first lines one at a time.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import click
import torch
from setting import devices, named, save
from timing import Spread, alternate, machine, speedup
from torch_search import TorchTranslator

from scratchnmt import UserError, load
from scratchnmt.decoding.translator import Translation, Translator
from scratchnmt.text.lines import read_lines

TIE = 1e-4  # translations whose scores are this close may be ranked either way

Task = Callable[[], list[Translation]]


def whole(translator: Translator, lines: Sequence[str], **flags: Any) -> list[Translation]:
    search = translator.settings(raw=True, no_repeat_ngram=0, **flags)
    return [best for best, *_ in translator.search(lines, search, range(1, len(lines) + 1))]


def singly(translator: Translator, lines: Sequence[str], **flags: Any) -> list[Translation]:
    return [whole(translator, [line], **flags)[0] for line in lines]


def on_threads(count: int, task: Task) -> list[Translation]:
    torch.set_num_threads(count)
    return task()


def race(title: str, tasks: dict[str, Task], rounds: int, per: int = 1) -> dict[str, Any]:
    """Print and return the seconds, over `per`, and the lines that differ from the last task's."""
    found = {name: task() for name, task in tasks.items()}
    *_, reference = found.values()
    different = {
        name: {
            number: abs(ours.score - theirs.score) < TIE
            for number, (ours, theirs) in enumerate(zip(lines, reference), 1)
            if ours.text != theirs.text
        }
        for name, lines in found.items()
    }
    seconds = {name: [t / per for t in times] for name, times in alternate(tasks, rounds).items()}
    first = next(iter(seconds.values()))
    click.echo(f"\n{title:34}{'ms: median (range)':30}{'other lines':18}the first's rate over this")
    for name, times in seconds.items():
        took = Spread.of([1000 * time for time in times])
        other = f"{len(different[name])} ({sum(different[name].values())} ties)"
        ratio = "" if times is first else f"{speedup(first, times):.2f}"
        style = ",.0f" if median(times) > 0.1 else ".2f"
        click.echo(f"{name:34}{format(took, style):30}{other:18}{ratio}".rstrip())
    untied = {name: [n for n, tie in lines.items() if not tie] for name, lines in different.items()}
    return {"lines": len(reference), "seconds": seconds, "different": untied}


@click.command(help=__doc__)
@click.argument("model", type=click.Path(exists=True, file_okay=False))
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@click.option("--beam-size", type=click.IntRange(1), default=5, show_default=True)
@click.option("--batch-size", type=click.IntRange(1), help="Ours. Default: that of `translate`.")
@click.option(
    "--torch-batch-size",
    "torch_sizes",
    type=click.IntRange(1),
    multiple=True,
    default=(64, 256, 512),
    show_default=True,
    help="PyTorch is timed at each.",
)
@click.option("--rounds", type=click.IntRange(1), default=5, show_default=True)
@click.option(
    "--single",
    type=click.IntRange(0),
    default=50,
    show_default=True,
    help="How many lines are also translated one at a time.",
)
@devices
def main(
    model: str,
    file: str,
    beam_size: int,
    batch_size: int | None,
    torch_sizes: tuple[int, ...],
    rounds: int,
    single: int,
    where: str,
    precisions: tuple[str, ...],
    kernels: tuple[str, ...],
    compiling: bool | None,
    output: Path | None,
) -> None:
    lines, cpu = list(read_lines(file)), where == "cpu"
    if not any(map(str.strip, lines)):
        raise click.ClickException(f"{file} has nothing to translate.")
    ours = {
        name: load(model, device=where, **{"precision": "fp32"} | flags)
        for name, flags in named(precisions, kernels).items()
    }
    for translator in ours.values():
        translator.speed_up()
    first = next(iter(ours.values()))
    torch.backends.cudnn.allow_tf32 = False  # in float32, it is the reference for our lines
    theirs = {"PyTorch": TorchTranslator(first, compiled=False)}
    if cpu if compiling is None else compiling:
        theirs = {"PyTorch compiled": TorchTranslator(first, compiled=True)} | theirs
    click.echo(f"{first.device.describe()}: {machine('numpy', 'torch')}")

    whole_file = partial(whole, lines=lines, beam_size=beam_size)
    one_by_one = partial(singly, lines=lines[:single], beam_size=beam_size)
    batched = {name: partial(whole_file, t, batch_size=batch_size) for name, t in ours.items()}
    alone = {name: partial(one_by_one, translator) for name, translator in ours.items()}
    for name, translator in theirs.items():
        for size in torch_sizes:  # a batch on each core, with one thread each, is its fastest way
            task = partial(whole_file, translator, batch_size=size)
            batched[f"{name}, batch {size}"] = partial(on_threads, 1, task)
        for count in sorted({1, torch.get_num_threads()} if cpu else {1}):
            task = partial(one_by_one, translator)
            alone[f"{name}, threads {count}"] = partial(on_threads, count, task)

    results = {"file": race(f"Beam {beam_size}, {len(lines):,} lines", batched, rounds)}
    save(output, first.device.describe(), results)
    if single:
        results["sentence"] = race("One sentence", alone, rounds, per=len(lines[:single]))
        save(output, first.device.describe(), results)
    rounded = {name for name, translator in ours.items() if translator.device.precision != "fp32"}
    for result in results.values():
        for name, numbers in result["different"].items():
            if numbers and name not in rounded:
                raise click.ClickException(f"{name} differs, without a tie, in lines {numbers}.")


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        raise SystemExit(f"Error: {error}") from None

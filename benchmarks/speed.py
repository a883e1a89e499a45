"""Time training in scratchnmt and in PyTorch: the same model, weights and batches, in turn."""

import gc
import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import click
import torch
import workloads
from arithmetic import operations, peak
from contestants import REHEARSALS, Captured, Compiled, Eager, Ours
from setting import devices, named, save
from timing import Spread, alternate, machine, speedup
from workloads import SHAPES, Workload, target_tokens

from scratchnmt import UserError
from scratchnmt.backend import Device, get_device
from scratchnmt.errors import summary

EXACT = {"cpu": 1e-5, "gpu": 5e-3}
"""How far apart, relatively, losses without dropout may be. A GPU rounds its products' inputs."""
WITH_DROPOUT = 0.03  # the two libraries draw different masks
CPU_REAL_STEPS, GPU_STEPS = 12, 20
LONG_ROUND = 4096  # target tokens in a step, from which a CPU makes three rounds and not five


def rivals(work: Workload, ours: Ours, compiling: bool) -> dict[str, Callable[[], Eager]]:
    found = {"PyTorch compiled": partial(Compiled, work, ours)} if compiling else {}
    if ours.device.name == "cpu":
        return {"PyTorch": partial(Eager, work, ours), **found}
    fixed = work.padding is None
    torch.set_float32_matmul_precision("high")  # TF32, on a card that has it
    torch.backends.cudnn.benchmark = fixed
    full, half = (
        ("tf32", "bf16") if torch.cuda.get_device_capability()[0] >= 8 else ("fp32", "fp16")
    )
    found[f"PyTorch eager, {full}"] = partial(Eager, work, ours)
    if fixed:  # cuDNN takes the lengths of padded sentences on the host, out of a graph's reach
        found[f"PyTorch graph, {full}"] = partial(Captured, work, ours)
        found[f"PyTorch graph, {half}"] = partial(Captured, work, ours, half)
    return found


def warm_up(trainer: Ours | Eager, rounds: int) -> tuple[float, float]:
    """The summed loss of the first batch without dropout, and that of the first of the rounds."""
    losses = trainer.exact_loss(), trainer()
    for _ in range(rounds - 1):
        trainer()
    return losses


def race(
    work: Workload, places: dict[str, Device], rounds: int | None, compiling: bool
) -> dict[str, Any]:
    ours = {name: Ours(work, device) for name, device in places.items()}
    first = next(iter(ours.values()))
    cpu, tokens = first.device.name == "cpu", list(map(target_tokens, work.batches))
    warming = 1 if cpu else REHEARSALS + 2  # by the last of these, every graph is replayed
    theirs, warmed, failures = {}, {}, {}
    for name, make in rivals(work, first, compiling).items():  # before our weights move
        try:
            warmed[name] = warm_up(rival := make(), warming)
            theirs[name] = rival
        except Exception as error:  # no compiler, say. The others can still be timed.
            failures[name] = summary(error)
    warmed = {name: warm_up(trainer, warming) for name, trainer in ours.items()} | warmed
    for index, tolerance in enumerate((EXACT[first.device.name], WITH_DROPOUT)):
        losses = {name: pair[index] for name, pair in warmed.items()}
        if not all(
            math.isclose(x, min(losses.values()), rel_tol=tolerance) for x in losses.values()
        ):
            raise click.ClickException(f"The losses differ: {losses}")
    for trainer in ours.values():
        trainer()  # so that every shape has its program

    rounds = rounds or (3 if cpu and tokens[0] >= LONG_ROUND else 5)
    return {
        "parameters": sum(p.value.size for p in first.weights.parameters.values()),
        "steps": len(tokens),
        "tokens": sum(tokens),
        "padding": work.padding,
        "losses": {name: exact / tokens[0] for name, (exact, _) in warmed.items()},
        "failures": failures,
        "seconds": alternate(ours | theirs, rounds),
        "operations": operations(work),
        "peak": peak() if cpu else None,
    }


def report(name: str, result: dict[str, Any]) -> Iterator[str]:
    seconds, losses, best = result["seconds"], list(result["losses"].values()), result["peak"]
    ours = next(iter(seconds.values()))
    yield (
        f"\n{name}: {result['parameters']:,} parameters; {len(ours)} rounds of "
        f"{result['steps']} steps and {result['tokens']:,} target tokens"
    )
    yield f"  loss {losses[0]:.5f} a token, and within {max(losses) - min(losses):.0e} in all"
    if result["padding"] is not None:
        yield f"  padding is {result['padding']:.1%} of the positions computed in an epoch"
    if best:
        yield f"  the machine's peak is {best / 1e9:.0f} GFLOP/s"
    yield f"  {'':24}{'tokens/s: median (range)':38}{'GFLOP/s':14}the first's rate over this"
    for contestant, times in seconds.items():
        rate = f"{Spread.of([result['tokens'] / time for time in times]):,.0f}"
        flops = result["operations"] / median(times)
        share = f"{flops / 1e9:,.0f}" + (f" ({flops / best:.0%})" if best else "")
        ratio = "" if times is ours else f"{speedup(ours, times):.2f}"
        yield f"  {contestant:24}{rate:38}{share:14}{ratio}".rstrip()
    for contestant, cause in result["failures"].items():
        yield f"  {contestant:24}failed: {cause}"


@click.command(help=__doc__)
@click.option(
    "--shape",
    "shapes",
    multiple=True,
    type=click.Choice([*SHAPES, "none"]),
    help="Repeat for several. Default: all.",
)
@click.option(
    "--corpus",
    "corpora",
    multiple=True,
    nargs=2,
    metavar="DATA PAIR",
    help="Also time batches of this corpus, as `train --data DATA --pair PAIR` makes them.",
)
@click.option("--arch", default="luong", show_default=True, help="For each --corpus.")
@click.option("--rounds", type=click.IntRange(1), help="Default: 5, or 3 where they are long.")
@click.option("--steps", type=click.IntRange(1), help="In a round. Default: suits the device.")
@click.option("--size", type=click.IntRange(2), help="Replaces e and h, for a quick trial.")
@devices
def main(
    shapes: tuple[str, ...],
    corpora: tuple[tuple[str, str], ...],
    arch: str,
    rounds: int | None,
    steps: int | None,
    size: int | None,
    where: str,
    precisions: tuple[str, ...],
    kernels: tuple[str, ...],
    compiling: bool | None,
    output: Path | None,
) -> None:
    places = {
        name: get_device(where, **flags) for name, flags in named(precisions, kernels).items()
    }
    device, cpu = next(iter(places.values())), where == "cpu"
    changes = {"embed_size": size, "hidden_size": size} if size else {}
    todo = {}
    for name in shapes or SHAPES:
        if shape := SHAPES.get(name):
            count = steps or (shape.cpu_steps if cpu else GPU_STEPS)
            todo[name] = workloads.synthetic(shape, count, device.bucket, **changes)
    for data, pair in corpora:
        sample = steps or (CPU_REAL_STEPS if cpu else None)
        todo[Path(data).name] = workloads.real(
            data, pair, sample, device.bucket, arch=arch, **changes
        )

    click.echo(f"{device.describe()}: {machine('numpy', 'torch')}")
    results = {}
    for name, work in todo.items():
        results[name] = race(work, places, rounds, cpu if compiling is None else compiling)
        gc.collect()  # graphs are in reference cycles, and must not be freed during a capture
        click.echo("\n".join(report(name, results[name])))
        save(output, device.describe(), results)


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        raise SystemExit(f"Error: {error}") from None

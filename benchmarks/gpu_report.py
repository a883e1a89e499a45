"""Test and time scratchnmt on a GPU within ten minutes, and write the results as one table.

The most important parts come first. Each is a process with a share of the time, and the table is
rewritten after each, so one that fails or hangs costs only its own rows.
"""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import click
from timing import Spread, machine, speedup

from scratchnmt import UserError
from scratchnmt.backend import get_device
from scratchnmt.corpus.splits import DataSpec, load_split

HERE = Path(__file__).resolve().parent
AIMS = {"PyTorch eager": 10, "PyTorch graph": 2, "beam": 5}  # times PyTorch's rate
BLEU_GAP = 0.5


class Row(NamedTuple):
    what: str
    result: str
    aim: str = ""


class PartError(Exception):
    """A part of the report gave no result."""


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def verdict(aim: str, met: bool) -> str:
    return f"{aim}: {'met' if met else '**missed**'}"


class Report:
    """The parts. Each yields rows, and keeps its logs and models in `folder`."""

    def __init__(self, folder: Path, device: str, precisions: list[str]) -> None:
        self.folder, self.device, self.precisions = folder, device, precisions
        self.deadline = 0.0  # of the part that is running
        self.bleu: dict[str, float] = {}

    def run(self, log: str, *arguments: object) -> str:
        """Run Python, and return what it printed."""
        path, command = self.folder / f"{log}.log", [sys.executable, *map(str, arguments)]
        with path.open("w") as file:
            try:
                limit = self.deadline - time.monotonic()
                status = subprocess.run(command, stdout=file, stderr=file, timeout=limit).returncode
            except subprocess.TimeoutExpired:
                status = None
        text = path.read_text("utf-8", "replace")
        if status != 0:
            cause = "ran out of time" if status is None else f"ended with status {status}"
            raise PartError(f"{cause}, at `{last_line(text)[:200]}`; see {path}")
        return text

    def benchmark(self, script: str, log: str, *arguments: object) -> dict[str, Any]:
        output = self.folder / f"{log}.json"
        flags = [f"--precision={precision}" for precision in self.precisions]
        flags += [f"--device={self.device}", "--no-compile", f"--json={output}"]
        self.run(log, HERE / script, *arguments, *flags)
        return json.loads(output.read_text())["results"]

    def tests(self, *selection: str) -> Iterator[Row]:
        text = self.run(
            "tests", "-m", "pytest", "-q", "-m", "gpu", HERE.parent / "tests", *selection
        )
        summary = last_line(text)
        yield Row("`gpu` tests", summary, verdict("all pass", "passed" in summary))

    def speed(self, shape: str, *flags: str) -> Iterator[Row]:
        result = self.benchmark("speed.py", f"speed-{shape}", f"--shape={shape}", *flags)[shape]
        ours, theirs = sides(result["seconds"])
        for name, times in result["seconds"].items():
            rate = Spread.of([result["tokens"] / seconds for seconds in times])
            step = 1000 * median(times) / result["steps"]
            yield Row(f"Training `{shape}`: {name}", f"{rate:,.0f} tokens/s, {step:.2f} ms a step")
        for name, cause in result["failures"].items():
            yield Row(f"Training `{shape}`: {name}", f"**failed**: {cause}")
        for kind in dict.fromkeys(name.partition(",")[0] for name in theirs):
            rivals = {name: times for name, times in theirs.items() if name.startswith(kind)}
            aim = AIMS.get(kind) if shape == "course-32" else None
            yield from ratios(f"Training `{shape}`", ours, rivals, aim)

    def real_run(self, precision: str, data: list[str], budget: list[str]) -> Iterator[Row]:
        model, place = (
            self.folder / precision,
            (f"--device={self.device}", f"--precision={precision}"),
        )
        train = "-m", "scratchnmt", "train", *data, *place, *budget, f"--out={model}", "--overwrite"
        text = self.run(f"train-{precision}", *train)
        with (model / "metrics.jsonl").open() as file:
            rows = list(map(json.loads, file))
        last = [row for row in rows if "loss" in row][-1]
        self.bleu[precision] = bleu = max(row["dev_bleu"] for row in rows if "dev_bleu" in row)
        rate = median(row["tokens_per_second"] for row in rows if "loss" in row)
        result = (
            f"best dev BLEU {bleu:.2f}, last loss {last['loss']:.3f}; {last['step']:,} steps in "
            f"{last['seconds']:.0f} s, at a median {rate:,.0f} tokens/s"
        )
        if re.search("graphs off|without CUDA graphs", text):
            result += "; **without graphs**"
        aim = ""
        if precision != "fp32" and "fp32" in self.bleu:
            aim = verdict(f"within {BLEU_GAP} of fp32", bleu >= self.bleu["fp32"] - BLEU_GAP)
        yield Row(f"`train {' '.join(budget)}`, {precision}", result, aim)

    def beam(self, spec: DataSpec, *flags: str) -> Iterator[Row]:
        lines = self.folder / "dev-sources.txt"
        lines.write_text("\n".join(load_split(spec, "dev", 1).source[:1000]) + "\n", "utf-8")
        results = self.benchmark("beam.py", "beam", self.folder / "fp32", lines, *flags)
        for part, result in results.items():
            title = f"Beam 5, {result['lines']:,} lines" if part == "file" else "One sentence"
            ours, theirs = sides(result["seconds"])
            for name, times in (ours | fastest(theirs)).items():
                took, other = Spread.of([1000 * t for t in times]), len(result["different"][name])
                yield Row(
                    f"{title}: {name}", f"{took:,.1f} ms; {other} lines differ from PyTorch's"
                )
            yield from ratios(title, ours, theirs, AIMS["beam"] if part == "file" else None)


Seconds = dict[str, list[float]]


def sides(seconds: Seconds) -> tuple[Seconds, Seconds]:
    theirs = {name: times for name, times in seconds.items() if name.startswith("PyTorch")}
    return {name: times for name, times in seconds.items() if name not in theirs}, theirs


def fastest(seconds: Seconds) -> Seconds:
    return dict([min(seconds.items(), key=lambda item: median(item[1]))])


def ratios(title: str, ours: Seconds, theirs: Seconds, aim: float | None) -> Iterator[Row]:
    """Each of our precisions against the fastest of `theirs`."""
    ((rival, their_times),) = fastest(theirs).items()
    for name, times in ours.items():
        ratio = speedup(times, their_times)
        met = verdict(f"{aim} times", ratio.median >= aim) if aim else ""
        yield Row(f"{title}: {name} over {rival}", f"{ratio:.2f} times", met)


def table(heading: str, rows: list[Row]) -> str:
    cells = [Row("Measurement", "Result: median (range)", "Aim"), Row(*["---"] * 3), *rows]
    lines = ("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in cells)
    return "\n".join([heading, "", *lines, ""])


@click.command(help=__doc__)
@click.option("--data", default="tatoeba:cmn", show_default=True, help="Of the real runs.")
@click.option("--pair", default="zh-en", show_default=True)
@click.option("--epochs", type=click.IntRange(1), default=15, show_default=True)
@click.option("--minutes", type=click.FloatRange(0, min_open=True), default=9.5, show_default=True)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="runs/gpu-report.md",
    show_default=True,
    help="Logs and models go into a folder beside it.",
)
@click.option(
    "--device", type=click.Choice(["cpu", "gpu"]), default="gpu", help="cpu: with --trial."
)
@click.option(
    "--trial", is_flag=True, help="Tiny sizes, to try this script. The figures mean nothing."
)
def main(
    data: str, pair: str, epochs: int, minutes: float, output: Path, device: str, trial: bool
) -> None:
    end, precisions, where = time.monotonic() + 60 * minutes, ["fp32"], "The CPU"
    if device == "gpu":
        card = get_device("gpu")
        where, newer = card.identity(), card.precision == "bf16"
        precisions += ["bf16", "fp16", "tf32"] if newer else ["fp16"]
    folder = output.with_name(f"{output.stem}-files")
    folder.mkdir(parents=True, exist_ok=True)
    report = Report(folder, device, precisions)

    tests, timing, searching, budget = [], [], ["--rounds=3"], [f"--max-epochs={epochs}"]
    if trial:
        tests, timing = ["-k", "test_graphs"], ["--size=8", "--steps=1", "--rounds=1"]
        searching = ["--rounds=1", "--single=2", "--torch-batch-size=256"]
        budget = ["--max-steps=6", "--valid-every=6", "--hidden-size=16", "--embed-size=16"]
    real_run = partial(report.real_run, data=[f"--data={data}", f"--pair={pair}"], budget=budget)
    parts: list[tuple[str, float, Callable[[], Iterator[Row]]]] = [  # with the most time of each
        ("`gpu` tests", 0.35, partial(report.tests, *tests)),
        ("Training `course-32`", 0.25, partial(report.speed, "course-32", *timing)),
        ("`train`, fp32", 0.2, partial(real_run, "fp32")),  # the search needs its model
        ("Beam 5", 0.15, partial(report.beam, DataSpec(data=data, pair=pair), *searching)),
        *((f"`train`, {name}", 0.2, partial(real_run, name)) for name in precisions[1:]),
        ("Training `small`", 0.2, partial(report.speed, "small", *timing)),
    ]

    heading = f"{where}. Host: {machine('numpy')}." + " A trial." * trial
    rows: list[Row] = []
    for title, share, part in parts:
        click.echo(f"{title}, with {end - time.monotonic():.0f} s left", err=True)
        report.deadline = min(end, time.monotonic() + 60 * minutes * share)
        try:
            if time.monotonic() >= end:
                raise PartError("no time was left for it")
            rows += part()
        except (PartError, UserError) as error:
            rows.append(Row(title, f"**Failed**: {error}"))
        output.write_text(table(heading, rows), "utf-8")
    click.echo(f"{table(heading, rows)}\nThis is in {output}.")
    sys.exit(any("**Failed**" in row.result for row in rows))


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        raise SystemExit(f"Error: {error}") from None

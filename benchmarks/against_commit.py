"""Training and search on the CPU, in this checkout and in an earlier commit, as ratios in one run.

    python benchmarks/against_commit.py 61759a3 --data multi30k --pair en-de

The earlier commit trains a model of each architecture, which both then train on from, and translate
the dev set with. Each time is that of a new process, so tracing counts. Compiling does not: a first
round, which is not timed, fills the cache. The two take turns, and the best round of each is kept.
"""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import click

ROOT = Path(__file__).parents[1]
ARCHITECTURES = "luong", "plain", "bahdanau", "transformer"

WORKER = """
import json, sys, time, scratchnmt
task, model, data, pair, steps, out = sys.argv[1:]
clock = time.process_time if scratchnmt_threads == 1 else time.perf_counter
if task == "train":
    marks = []
    scratchnmt.train(
        data=data, pair=pair, init_from=model, out=out, overwrite=True, device="cpu",
        max_steps=int(steps), log_every=5, valid_every=10**6, tune_search=False, save_every=10**6,
        progress=lambda row: marks.append((row, clock())) if "tokens_per_second" in row else None,
    )
    print(json.dumps((marks[-1][1] - marks[0][1]) / (marks[-1][0]["step"] - marks[0][0]["step"])))
else:
    lines = open(f"{data}/dev.{pair.split('-')[0]}", encoding="utf-8").read().splitlines()
    translator = scratchnmt.load(model, device="cpu")
    began = clock()
    if task == "file":
        translator.translate(lines)
    else:
        for line in lines[:200]:
            translator.translate([line])
    print(json.dumps(clock() - began))
"""
TASKS = {"train": "a training step", "file": "the dev set", "lines": "200 lines, one by one"}


def python(tree: Path, threads: int, *arguments: object) -> str:
    limits = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(threads))
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | limits | {"PYTHONPATH": str(tree)}
    done = subprocess.run(command, cwd=tree, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(done.stderr[-2000:])
    return done.stdout


@click.command()
@click.argument("commit")
@click.option("--data", required=True, type=click.Path(exists=True, resolve_path=True))
@click.option("--pair", required=True)
@click.option("--arch", "architectures", multiple=True, default=ARCHITECTURES)
@click.option("--task", "tasks", multiple=True, default=[*TASKS], type=click.Choice([*TASKS]))
@click.option("--models", type=Path, help="Keep the models here, and use those that are there.")
@click.option("--steps", default=100, help="Steps that are timed.")
@click.option(
    "--threads", default=1, help="With one, the time is the processor's, not the clock's."
)
@click.option("--rounds", default=3)
def main(commit, data, pair, architectures, tasks, models, steps, threads, rounds):
    with tempfile.TemporaryDirectory() as temporary:
        old, out = Path(temporary, "old"), Path(temporary, "out")
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(old, filter="data")
        worker = WORKER.replace("scratchnmt_threads", str(threads))
        print(f"| Model | Work | {commit}, s | Now, s | Ratio of rates |\n|---|---|---|---|---|")
        for arch in architectures:
            model = (models or Path(temporary)).resolve() / arch
            if not model.exists():
                flags = "--arch", arch, "--max-steps", 500, "--no-tune-search", "--out", model
                python(
                    old,
                    threads,
                    "-m",
                    "scratchnmt",
                    "train",
                    "--data",
                    data,
                    "--pair",
                    pair,
                    *flags,
                )
            for task in tasks:
                times = {old: [], ROOT: []}
                for turn in range(rounds + 1):
                    for tree, found in times.items():
                        arguments = task, model, data, pair, steps if turn else 10, out
                        found.append(json.loads(python(tree, threads, "-c", worker, *arguments)))
                before, now = (min(found[1:]) for found in times.values())
                row = (
                    f"| `{arch}` | {TASKS[task]} | {before:.3f} | {now:.3f} | {before / now:.2f} |"
                )
                print(row, flush=True)


if __name__ == "__main__":
    main()

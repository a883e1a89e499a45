"""Measure what docs/limits.md states: killed runs, huge input, memory, and preparing a corpus.

    python benchmarks/limits.py kills
    python benchmarks/limits.py extremes MODEL
    python benchmarks/limits.py streaming MODEL FILE
    python benchmarks/limits.py preparation deu-eng.zip

Linux only. Each measurement runs the real command in a process of its own.
"""

import itertools
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from safetensors.numpy import load_file

PROGRAM = [sys.executable, "-m", "scratchnmt"]
CAP = 10**9  # bytes of address space
TINY = ["--embed-size", "16", "--hidden-size", "16", "--device", "cpu"]
EXISTING = click.Path(exists=True, path_type=Path)


class Usage(NamedTuple):
    status: int
    wall: float
    cpu: float
    megabytes: float  # the peak resident size
    lines: int  # of standard output
    last_message: str

    def __str__(self) -> str:
        times = f"{self.wall:.2f} s, {self.cpu:.2f} s of CPU"
        return f"exit {self.status}, {self.lines:,} lines out, {times}, {self.megabytes:.0f} MB"


def measure(*words: object, cap: int | None = None) -> Usage:
    import resource  # Windows has none, and tests import this file there

    cap = cap or resource.RLIM_INFINITY
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        began = time.monotonic()
        process = subprocess.Popen(
            [*PROGRAM, *map(str, words)],
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)),
        )
        _, status, used = os.wait4(process.pid, 0)
        process.returncode, wall = os.waitstatus_to_exitcode(status), time.monotonic() - began
        out.seek(0)
        err.seek(0)
        cpu, message = used.ru_utime + used.ru_stime, err.read().decode().strip().split("\n")[-1]
        size = used.ru_maxrss * 1024 / 1e6
        return Usage(process.returncode, wall, cpu, size, sum(1 for _ in out), message)


def outcome(folder: Path) -> dict[str, Any]:
    """All that a run leaves which does not depend on the clock."""
    rows = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    timed = "seconds", "tokens_per_second"
    state = load_file(folder / "state.safetensors")
    return {
        "best weights": (folder / "model.safetensors").read_bytes(),
        "last weights and moments": {name: tensor.tobytes() for name, tensor in state.items()},
        "metrics": [{key: row[key] for key in row if key not in timed} for row in rows],
    }


def kill_repeatedly(flags: Sequence[str], folder: Path, marks: Sequence[int], seed: int) -> int:
    """Resume a run and SIGKILL it soon after its metrics reach each size in `marks`, in bytes.

    Every second kill waits for a save to be under way. Returns how many fell inside one.
    """
    rng, inside = random.Random(seed), 0
    metrics = folder / "metrics.jsonl"

    def stamp(path: Path) -> tuple[int, int]:
        try:
            return path.stat().st_mtime_ns, path.stat().st_size
        except FileNotFoundError:
            return 0, 0

    for count, mark in enumerate(marks):
        old_metrics, old_drafts = stamp(metrics), set(folder.glob(".*.partial"))
        words = [*PROGRAM, "train", *flags, "--out", str(folder), "--resume"]
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            while process.poll() is None:
                time.sleep(rng.uniform(0, 0.005))
                if stamp(metrics) == old_metrics or stamp(metrics)[1] < mark:
                    continue
                process.send_signal(signal.SIGSTOP)  # so that what is seen is what is killed
                os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                saving = bool(set(folder.glob(".*.partial")) - old_drafts)
                if saving or count % 2:
                    inside += saving
                    break
                process.send_signal(signal.SIGCONT)
        finally:
            process.kill()
        if process.wait() != -signal.SIGKILL:
            raise RuntimeError(f"The run ended with {process.returncode} before kill {count + 1}.")
    return inside


@click.group(help=__doc__.partition("\n")[0])
def main() -> None:
    pass


@main.command()
@click.option("--count", default=20)
@click.option("--seed", default=1)
def kills(count: int, seed: int) -> None:
    """Kill a run at random moments, and compare its end with that of an undisturbed run."""
    flags = [*TINY, "--max-epochs", "3", "--batch-size", "32", "--log-every", "3"]
    flags += ["--valid-every", "100", "--save-every", "0.1", "--averaging", "0.9"]
    flags += ["--subword-sampling", "0.1"]
    with tempfile.TemporaryDirectory() as scratch:
        calm, killed = Path(scratch, "calm"), Path(scratch, "killed")
        print("undisturbed:", measure("train", *flags, "--out", calm))
        size = (calm / "metrics.jsonl").stat().st_size
        marks = sorted(random.Random(seed).sample(range(size * 3 // 4), count))
        inside = kill_repeatedly(flags, killed, marks, seed)
        print(f"{count} kills, {inside} inside a save")
        print("last resume:", measure("train", *flags, "--out", killed, "--resume"))
        expected, found = outcome(calm), outcome(killed)
    for name in expected:
        print(f"{name}: {'identical' if found[name] == expected[name] else 'DIFFERENT'}")
    sys.exit(found != expected)


@main.command()
@click.argument("model", type=EXISTING)
@click.option("--text", default="我不知道你在说什么。", help="What the long line repeats.")
def extremes(model: Path, text: str) -> None:
    """A line of 100 MB and a beam of a million, under a cap of 1 GB."""
    with tempfile.NamedTemporaryFile() as file:
        for _ in range(100):
            file.write(text.encode() * -(-(10**6) // len(text.encode())))
        file.flush()
        cases = {"100 MB line": [], "beam of a million": ["--beam-size", 10**6]}
        for name, flags in cases.items():
            usage = measure("translate", model, "--device", "cpu", "-i", file.name, *flags, cap=CAP)
            print(f"{name}: {usage}\n    {usage.last_message}")


@main.command()
@click.argument("model", type=EXISTING)
@click.argument("source", metavar="FILE", type=EXISTING)
def streaming(model: Path, source: Path) -> None:
    """The memory that 10,000 and 100,000 lines take, drawn from FILE."""
    lines = source.read_bytes().removesuffix(b"\n").split(b"\n")
    for count in 10_000, 100_000:
        with tempfile.NamedTemporaryFile() as file:
            file.writelines(line + b"\n" for line in random.Random(1).choices(lines, k=count))
            file.flush()
            print(measure("translate", model, "--device", "cpu", "-i", file.name))


@main.command()
@click.argument("archive", metavar="deu-eng.zip", type=EXISTING)
def preparation(archive: Path) -> None:
    """Prepare a Tatoeba download as far as its first step, and train on ten times its text."""
    from large_corpus import first_step  # tests import this file as part of a package

    text = zipfile.ZipFile(archive).read(archive.name[:3] + ".txt").decode()
    pairs = [line.split("\t")[:2] for line in text.strip().split("\n")]
    with tempfile.TemporaryDirectory() as scratch:
        larger = Path(scratch, "larger.tsv")
        with larger.open("w", encoding="utf-8") as file:
            for copy, (english, other) in itertools.product(range(10), pairs):
                file.write(f"{other} {copy}\t{english} {copy}\n")  # no two copies are equal
        for data in archive, larger:
            out = Path(scratch, data.stem)
            flags = ["--data", str(data), "--out", str(out), "--quoting", "none", "--device", "cpu"]
            usage = first_step([*flags, "--pair", f"{archive.name[:3]}-en"], stop=data is archive)
            tokens = sum(len(np.load(path, "r")) for path in out.glob("cache/*.ids.npy"))
            size = sum(path.stat().st_size for path in out.glob("cache/*.npy"))
            print(f"{data.name}: {usage}; {tokens:,} tokens, {size / tokens:.2f} bytes a token")


if __name__ == "__main__":
    main()

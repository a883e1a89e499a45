"""Training speed with the kernels that each of several compilers builds.

    python benchmarks/compilers.py g++ clang++ "python -m ziglang c++" [--arch transformer]

Each trains on the demo corpus at the sizes of `small`, on one thread, and they take turns. Time is
the processor's, so that other programs matter less.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click

TRAIN = """
import sys, time, scratchnmt
marks = []
scratchnmt.train(
    arch=sys.argv[1], out=sys.argv[2], overwrite=True, preset="best", consistency=0.0, device="cpu",
    kernels="compiled", max_steps=60, log_every=10, valid_every=1000, select_by="perplexity",
    progress=lambda row: "loss" in row and marks.append(time.process_time()),
)
print(10 / min(later - earlier for earlier, later in zip(marks, marks[1:])))
"""


@click.command(help=__doc__.partition("\n")[0])
@click.argument("compilers", nargs=-1, required=True)
@click.option("--arch", default="luong")
@click.option("--rounds", default=3)
def main(compilers: tuple[str, ...], arch: str, rounds: int) -> None:
    best = dict.fromkeys(compilers, 0.0)
    with tempfile.TemporaryDirectory() as scratch:
        for index, compiler in list(enumerate(compilers)) * rounds:
            cache, out = Path(scratch, str(index)), Path(scratch, "model")
            settings = {"CXX": compiler, "SCRATCHNMT_CACHE": str(cache)}
            settings |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
            command = [sys.executable, "-c", TRAIN, arch, out]
            rate = float(subprocess.check_output(command, env=os.environ | settings))
            best[compiler] = max(best[compiler], rate)
    for compiler, rate in best.items():
        print(f"{compiler}: {rate:.2f} steps a second, {rate / max(best.values()):.0%} of the best")


if __name__ == "__main__":
    main()

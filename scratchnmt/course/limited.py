"""Running students' code under a time limit that a busy machine does not eat into."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import psutil

from scratchnmt.backend.cores import MAX_CORES, blas_threads

T = TypeVar("T")
U = TypeVar("U")

TICK = 0.1  # seconds between two looks at the process
PATIENCE = 30  # times the limit, by the clock, for a loop that wakes only now and then
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}


def family(process: psutil.Process) -> list[psutil.Process]:
    """On Windows, the Python of a virtual environment is a launcher with a child."""
    with suppress(psutil.Error):
        return [process, *process.children(recursive=True)]
    return []


def processor_time(process: psutil.Process) -> float:
    total = 0.0
    for member in family(process):
        with suppress(psutil.Error):
            total += sum(member.cpu_times()[:4])
    return total


def run_limited(
    command: Sequence[Any], seconds: float | None, env: dict[str, str] | None = None, **options: Any
) -> int | None:
    """The exit status, or None if it computed for `seconds`, or slept for so long at a stretch.

    Time spent waiting for a core does not count. Idle threads of BLAS would, so it gets none.
    """
    with subprocess.Popen(command, env=os.environ | ONE_THREAD | (env or {}), **options) as child:
        process, used = psutil.Process(child.pid), 0.0
        began = progressed = time.monotonic()
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    return child.wait(TICK if seconds else None)
                now, used_before, used = time.monotonic(), used, processor_time(process)
                progressed = now if used != used_before else progressed
                if seconds and max(used, now - progressed, (now - began) / PATIENCE) > seconds:
                    return None
        finally:
            for member in family(process) if child.poll() is None else []:
                with suppress(psutil.Error):
                    member.kill()


def side_by_side(function: Callable[[T], U], items: Sequence[T]) -> Iterator[U]:
    """`map`, with one item on each core."""
    pool = ThreadPoolExecutor(min(blas_threads(default=1), MAX_CORES))
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)

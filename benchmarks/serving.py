"""Many clients use `scratchnmt serve` at once, on loopback. Each answer is held to `translate`'s.

python benchmarks/serving.py MODEL FILE

It needs libretranslatepy, and Linux for the server's memory.
"""

import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import click
from libretranslatepy import LibreTranslateAPI

from scratchnmt.text.lines import read_lines

PROGRAM = [sys.executable, "-m", "scratchnmt"]


def megabytes(process: subprocess.Popen[str]) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) // 1000


@click.command(help=__doc__)
@click.argument("model")
@click.argument("file")
@click.option("--clients", default=16)
@click.option("--seconds", default=60.0)
def main(model: str, file: str, clients: int, seconds: float) -> None:
    lines = list(read_lines(file))
    right = subprocess.check_output([*PROGRAM, "translate", model, "-i", file], encoding="utf-8")
    right = right.split("\n")
    words = [*PROGRAM, "serve", model, "--port", "0"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, encoding="utf-8") as server:
        try:
            api = LibreTranslateAPI(re.search(r"http://\S+", server.stderr.readline())[0])
            source = api.languages()[0]
            turns, end = count(), time.monotonic() + seconds

            def client() -> Counter[str]:
                tally = Counter()
                while time.monotonic() < end:
                    n = next(turns) % len(lines)
                    try:
                        found = api.translate(lines[n], source["code"], source["targets"][0], 60)
                        tally["the same" if found == right[n] else "different"] += 1
                    except OSError:
                        tally["errors"] += 1
                return tally

            with ThreadPoolExecutor(clients) as pool:
                running, memory = [pool.submit(client) for _ in range(clients)], []
                for _ in range(6):
                    time.sleep(seconds / 6)
                    memory.append(megabytes(server))
        finally:
            server.terminate()
    tally = sum((each.result() for each in running), Counter())
    print(*(f"{name}: {tally[name]:,}" for name in ("the same", "different", "errors")), sep=", ")
    print("The server's memory in MB, at each sixth of the time:", *memory)


if __name__ == "__main__":
    main()

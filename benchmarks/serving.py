"""`scratchnmt serve` on loopback: its rate for one client and for many, and what a heavy request
costs the others. Each answer is held to `translate`'s.

python benchmarks/serving.py MODEL FILE

It needs libretranslatepy.
"""

import random
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count, takewhile

import click
import psutil
import requests
from libretranslatepy import LibreTranslateAPI

from scratchnmt.serving.api import MOST_ALTERNATIVES
from scratchnmt.serving.app import MOST_BYTES
from scratchnmt.serving.fields import MOST_CHARS, MOST_TEXTS
from scratchnmt.serving.pages import PAGE_CHARS
from scratchnmt.text.lines import read_lines

PROGRAM = [sys.executable, "-m", "scratchnmt"]
ROUNDS = 5


def heavy_requests(lines: list[str], pair: dict[str, str]) -> dict[str, tuple[str, dict]]:
    """The route and the arguments of each, all at the limits."""
    endless = re.sub(r"[^\w ]|\d", "", "".join(lines * 20))[:MOST_CHARS]
    shuffled = "".join(random.Random(0).sample(endless, len(endless)))
    upload = "\n".join(lines * 100).encode()[: MOST_BYTES - 1000].rpartition(b"\n")[0]

    def texts(text: str, number: int) -> tuple[str, dict]:
        size = len(text) // number
        q = [text[n * size : (n + 1) * size] for n in range(number)]
        return "translate", {"json": pair | {"q": q, "alternatives": MOST_ALTERNATIVES}}

    return {
        "1,000 texts": texts(endless, MOST_TEXTS),
        "10 endless sentences": texts(endless, 10),
        "one line of nonsense": texts(re.sub("(.{999}).", "\\1。", shuffled), 1),
        "a file": ("translate_file", {"data": pair, "files": {"file": ("a.txt", upload)}}),
        "the page": ("attention", {"json": {"q": endless[0] * PAGE_CHARS}}),
        "an explanation": ("explain", {"data": {"q": endless[:240]}}),
    }


@click.command(help=__doc__)
@click.argument("model")
@click.argument("file")
@click.option("--clients", default=16)
@click.option("--seconds", default=15.0, help="For each of the two rates.")
@click.option("--heavy/--no-heavy", "with_heavy", default=True)
def main(model: str, file: str, clients: int, seconds: float, with_heavy: bool) -> None:
    lines = list(read_lines(file))
    random.Random(0).shuffle(lines)
    right = subprocess.check_output(
        [*PROGRAM, "translate", model], input="\n".join(lines), encoding="utf-8"
    )
    right, tally = right.split("\n"), Counter()
    words = [*PROGRAM, "serve", model, "--port", "0"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, encoding="utf-8") as server:
        try:
            url = re.search(r"http://\S+", server.stderr.readline())[0]
            api, pool = LibreTranslateAPI(url), ThreadPoolExecutor(clients + 1)
            pool.submit(server.stderr.read)
            first = api.languages()[0]
            pair = {"source": first["code"], "target": first["targets"][0]}

            def ask(n: int) -> float:
                """How long the answer took."""
                n, start = n % len(lines), time.perf_counter()
                found = api.translate(lines[n], *pair.values(), 600)
                tally["the same" if found == right[n] else "different"] += 1
                return time.perf_counter() - start

            def rate(clients: int, turns) -> float:
                start = time.monotonic()
                end = start + seconds / ROUNDS

                def client(_: int) -> int:
                    return len([ask(n) for n in takewhile(lambda _: time.monotonic() < end, turns)])

                return sum(pool.map(client, range(clients))) / (time.monotonic() - start)

            api.translate(lines[0], *pair.values())
            alone, together = count(), count()  # in turns, so that both meet the same machine
            rates = [(rate(1, alone), rate(clients, together)) for _ in range(ROUNDS)]
            one, many = map(statistics.mean, zip(*rates))
            print(f"Sentences a second: {one:.0f} for 1 client, {many:.0f} for {clients}.", end=" ")
            print(f"The ratio is {many / one:.2f}.")
            watched = psutil.Process(server.pid)

            def waits(n: int) -> tuple[float, float]:
                """For one answer, by the clock and by the processor time that the server got."""
                time.sleep(0.3)
                before = sum(watched.cpu_times()[:2])
                return ask(n), sum(watched.cpu_times()[:2]) - before

            for name, (route, arguments) in (
                heavy_requests(lines, pair).items() if with_heavy else ()
            ):
                heavy, seen = pool.submit(requests.post, url + route, **arguments), []
                while not heavy.done():
                    seen.append(waits(len(seen)))
                clock, processor = zip(*seen)
                answer = heavy.result()
                print(
                    f"{name}: status {answer.status_code}, {answer.elapsed.total_seconds():.0f} s.",
                    f"Others waited {statistics.median(clock):.2f} s, at most {max(clock):.2f} s,",
                    f"or {max(processor):.2f} s of the server's processor time.",
                    flush=True,
                )
            megabytes = watched.memory_info().rss / 1e6
        finally:
            server.terminate()
    print(f"The same as translate's: {tally['the same']:,}. Different: {tally['different']:,}.")
    print(f"The server's memory at the end: {megabytes:.0f} MB.")


if __name__ == "__main__":
    main()

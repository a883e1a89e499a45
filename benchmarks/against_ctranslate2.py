"""Translating with scratchnmt and with CTranslate2, from the same weights, as ratios in one run.

    python benchmarks/against_ctranslate2.py MODEL FILE [--threads 2] [--cold]

MODEL is a Transformer of ours or an imported one. Both sides go from text to text with the same
beam, and CTranslate2 gets the batch size at which it is fastest. They take turns, and the best
round of each is kept. Ours has traced its shapes by then; its first pass is given apart.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import click
import ctranslate2
from threadpoolctl import threadpool_limits

import scratchnmt

BATCHES = 16, 64, 256
COMPUTE_TYPES = {"fp32": "float32", "int8": "int8"}
COLD = """
import sys, ctranslate2, sentencepiece
source = sentencepiece.SentencePieceProcessor(sys.argv[1] + "/source.spm")
peer = ctranslate2.Translator(sys.argv[1], compute_type="int8")
print(peer.translate_batch([source.encode(sys.argv[2], out_type=str)], beam_size=int(sys.argv[3])))
"""


def ours_command(*arguments):
    return [sys.executable, "-m", "scratchnmt", *map(str, arguments)]


def cold_start(command):
    """The seconds and the peak megabytes of a process."""
    began, child = time.perf_counter(), subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    return time.perf_counter() - began, usage.ru_maxrss / 1000


def theirs(peer, ours, beam, batch, lines):
    ids = [ours.source.encode(line) for line in lines]
    pieces = [[piece for piece in ours.source.pieces(each) if piece != "</s>"] for each in ids]
    longest = max(ours.limit(each, ours.settings()) for each in ids) if batch == 1 else 256
    found = peer.translate_batch(
        pieces, max_batch_size=batch, beam_size=beam, max_decoding_length=longest
    )
    return ["".join(each.hypotheses[0]).replace("▁", " ").strip() for each in found]


def one_by_one(translate, lines):
    return [translate([line])[0] for line in lines]


@click.command()
@click.argument("model", type=click.Path(exists=True))
@click.argument("file", type=click.File(encoding="utf-8"))
@click.option("--lines", "count", default=2000, help="Of the file.")
@click.option("--singles", default=100, help="Lines that are translated one by one.")
@click.option("--beam", default=5)
@click.option(
    "--threads", default=1, help="With one, the time is the processor's, not the clock's."
)
@click.option("--rounds", default=3)
@click.option("--cold", is_flag=True, help="Also start a process for one line, in int8.")
def main(model, file, count, singles, beam, threads, rounds, cold):
    lines, clock = (
        file.read().splitlines()[:count],
        time.process_time if threads == 1 else time.perf_counter,
    )

    def seconds(task):
        began = clock()
        task()
        return clock() - began

    with tempfile.TemporaryDirectory() as folder, threadpool_limits(threads):
        exported = Path(folder, "exported")
        subprocess.run(
            ours_command("export", model, "--to", "ctranslate2", "--out", exported), check=True
        )
        print("| Precision | Work | Theirs, s | Ours, s | Ratio | On our first pass | Same lines |")
        for precision, kind in COMPUTE_TYPES.items():
            ours = scratchnmt.load(model, device="cpu", precision=precision, kernels="compiled")
            peer = ctranslate2.Translator(str(exported), compute_type=kind, intra_threads=threads)
            own = partial(ours.translate, beam_size=beam, split_sentences=False, warn=False)
            other = partial(theirs, peer, ours, beam)
            batch = min(BATCHES, key=lambda size: seconds(partial(other, size, lines[:256])))
            for work, some, pair in [
                ("a file", lines, (own, partial(other, batch))),
                (
                    "one by one",
                    lines[:singles],
                    [partial(one_by_one, f) for f in (own, partial(other, 1))],
                ),
            ]:
                results, times = [], []
                for _ in range(rounds):
                    times.append([seconds(lambda f=f: results.append(f(some))) for f in pair])  # noqa: B023
                mine, peers = map(min, zip(*times))
                same = sum(a == b for a, b in zip(*results[:2])) / len(some)
                figures = (
                    f"{peers:.2f} | {mine:.2f} | {peers / mine:.2f} | {peers / times[0][0]:.2f}"
                )
                print(f"| {precision} | {work} | {figures} | {same:.0%} |", flush=True)
        if cold:
            packed = Path(folder, "packed.zip")
            subprocess.run(
                ours_command("pack", model, "--int8", "--allow-rare-words", "-o", packed),
                check=True,
            )
            for name, command in {
                "ours": ours_command("translate", packed, "--beam-size", beam, "-t", lines[0]),
                "theirs": [sys.executable, "-c", COLD, exported, lines[0], str(beam)],
            }.items():
                print(
                    "Cold start, {}: {:.2f} s, {:.0f} MB".format(
                        name, *min(cold_start(command) for _ in range(rounds))
                    )
                )


if __name__ == "__main__":
    main()

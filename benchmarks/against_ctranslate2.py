"""Translating with scratchnmt and with CTranslate2, from the same weights, as ratios in one run.

    python benchmarks/against_ctranslate2.py MODEL FILE [--threads 2] [--cold]

MODEL is a Transformer of ours or an imported one. Both sides go from text to text with the same
beam, and CTranslate2 gets the batch size and the kind of threads with which it is fastest. They
take turns, and the best round of each is kept. Ours has traced its shapes by then, so its first
pass is given apart.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import click
import ctranslate2
import sentencepiece
from threadpoolctl import threadpool_limits

import scratchnmt

BATCHES = 8, 32, 128
COMPUTE_TYPES = {"fp32": "float32", "int8": "int8"}
COLD = """
import sys, ctranslate2, sentencepiece
source = sentencepiece.SentencePieceProcessor(sys.argv[1] + "/source.spm")
peer = ctranslate2.Translator(sys.argv[1], compute_type="int8")
print(peer.translate_batch([source.encode(sys.argv[2], out_type=str)], beam_size=int(sys.argv[3])))
"""
MEASURED = """
import os, subprocess, sys, time
began, child = time.perf_counter(), subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - began, usage.ru_maxrss / 1000)
sys.exit(status != 0)
"""
"""A small process in between, since a child's peak memory starts from that of its parent."""


def ours_command(*arguments):
    return [sys.executable, "-m", "scratchnmt", *map(str, arguments)]


def seconds(task, *arguments):
    began = time.perf_counter()
    task(*arguments)
    return time.perf_counter() - began


def one_by_one(translate, lines):
    return [translate([line])[0] for line in lines]


class Peer:
    """CTranslate2 with bare SentencePiece. It may write no more pieces than our search may."""

    def __init__(self, folder, kind, ours, beam, batch, intra_threads, inter_threads=1):
        threads = {"intra_threads": intra_threads, "inter_threads": inter_threads}
        self.translator = ctranslate2.Translator(str(folder), compute_type=kind, **threads)
        self.source = sentencepiece.SentencePieceProcessor(str(folder / "source.spm"))
        self.prefix = getattr(ours.source, "prefix", "")
        self.limit = partial(ours.limit, search=ours.settings())
        self.flags = {"beam_size": beam, "max_batch_size": batch}

    def __call__(self, lines):
        pieces = [self.source.encode(self.prefix + line, out_type=str) for line in lines]
        longest = self.limit(max(pieces, key=len))
        found = self.translator.translate_batch(pieces, max_decoding_length=longest, **self.flags)
        return ["".join(each.hypotheses[0]).replace("▁", " ").strip() for each in found]


def race(ours, own, other, lines, rounds):
    """The cells of one row of the table."""
    mine, theirs, results = [], [], []
    for _ in range(rounds):
        ours.processor.spans.cache_clear()  # so that no round is spared reading the text
        mine.append(seconds(lambda: results.append(own(lines))))
        theirs.append(seconds(lambda: results.append(other(lines))))
    same = sum(a == b for a, b in zip(*results[:2])) / len(lines)
    figures = min(theirs), min(mine), min(theirs) / min(mine), min(theirs) / mine[0]
    return " | ".join(f"{figure:.2f}" for figure in figures) + f" | {same:.0%}"


def cold_starts(model, exported, line, beam, rounds):
    packed, small = exported.with_name("packed.zip"), exported.with_name("small")
    subprocess.run(
        ours_command("pack", model, "--int8", "--allow-rare-words", "-o", packed), check=True
    )
    subprocess.run(
        ours_command("export", packed, "--to", "ctranslate2", "--out", small), check=True
    )
    text = getattr(scratchnmt.load(packed, device="cpu").source, "prefix", "") + line
    for name, command in {
        "ours, stored in int8": ours_command("translate", packed, "--beam-size", beam, "-t", line),
        "theirs, stored in float32": [sys.executable, "-c", COLD, exported, text, str(beam)],
        "theirs, stored in int8": [sys.executable, "-c", COLD, small, text, str(beam)],
    }.items():
        measure = [sys.executable, "-c", MEASURED, *command]
        runs = [[*map(float, subprocess.check_output(measure).split())] for _ in range(rounds + 1)]
        print("Cold start, {}: {:.2f} s, {:.0f} MB".format(name, *min(runs)))


@click.command(help=__doc__)
@click.argument("model", type=click.Path(exists=True))
@click.argument("file", type=click.File(encoding="utf-8"))
@click.option("--lines", "count", default=2000, help="The first so many of the file.")
@click.option("--singles", default=200, help="Lines that are translated one by one.")
@click.option("--beam", default=5)
@click.option("--threads", default=1)
@click.option("--rounds", default=3)
@click.option("--cold", is_flag=True, help="Also start a process for one line, in int8.")
@click.option(
    "--raw", is_flag=True, help="Keep no spans on our side either, and try nothing twice."
)
def main(model, file, count, singles, beam, threads, rounds, cold, raw):
    lines = file.read().splitlines()[:count]
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(threads)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(threads):
        exported = Path(folder, "exported")
        subprocess.run(
            ours_command("export", model, "--to", "ctranslate2", "--out", exported), check=True
        )
        print("| Precision | Work | Theirs, s | Ours, s | Ratio | On our first pass | Same lines |")
        for precision, kind in COMPUTE_TYPES.items():
            ours = scratchnmt.load(model, device="cpu", precision=precision, kernels="compiled")
            flags = {"beam_size": beam, "split_sentences": False, "warn": False, "raw": raw}
            own = partial(ours.translate, **flags)
            peer, trial = partial(Peer, exported, kind, ours, beam), lines[: len(lines) // 3]
            ways = itertools.product(BATCHES, {(threads, 1), (1, threads)})
            batch, split = min(ways, key=lambda way: seconds(peer(way[0], *way[1]), trial))
            cells = race(ours, own, peer(batch, *split), lines, rounds)
            print(f"| {precision} | a file | {cells} |", flush=True)
            few = lines[:singles]
            peers = (partial(one_by_one, peer(1, n)) for n in {1, threads})
            other = min(peers, key=lambda each: seconds(each, few[: singles // 3]))
            cells = race(ours, partial(one_by_one, own), other, few, rounds)
            print(f"| {precision} | one by one | {cells} |", flush=True)
        if cold:
            cold_starts(model, exported, lines[0], beam, rounds)


if __name__ == "__main__":
    main()

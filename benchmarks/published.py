"""Imported and exported models against transformers and CTranslate2, on one thread.

    python benchmarks/published.py agree NAME|DIR DATA [--pairs 100]
    python benchmarks/published.py search NAME|DIR DATA [--lines 500]
    python benchmarks/published.py step NAME|DIR DATA [--lora 16]
    python benchmarks/published.py export MODEL DATA [--lines 100]

DATA is a folder with test.en and test.de. Times are processor time, so other load matters little.
"""

import multiprocessing
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np
from threadpoolctl import threadpool_limits

import scratchnmt
from scratchnmt.decoding.metrics import bleu
from scratchnmt.exchange.exporting import export_model
from scratchnmt.exchange.importing import import_model
from scratchnmt.text.lines import read_lines

DATA = click.argument("data", type=click.Path(path_type=Path))


@click.group()
@click.pass_context
def main(context: click.Context) -> None:
    context.obj = Path(context.with_resource(tempfile.TemporaryDirectory()))
    context.with_resource(threadpool_limits(1))


def pairs_in(data: Path) -> list[list[str]]:
    return [list(read_lines(data / f"test.{language}")) for language in ("en", "de")]


def imported(name: str, scratch: Path):
    import_model(name, scratch / "model", "en-de")
    return scratchnmt.load(scratch / "model", kernels="compiled")


def theirs(name, **changes):
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    model = AutoModelForSeq2SeqLM.from_pretrained(name, **changes)
    return model.eval(), AutoTokenizer.from_pretrained(name)


def their_scores(model, tokenizer, sources, targets) -> np.ndarray:
    import torch

    scores = []
    for source, target in zip(sources, targets):
        batch = tokenizer([source], text_target=[target], return_tensors="pt")
        with torch.inference_mode():
            log_p = model(**batch).logits[0].double().log_softmax(-1)
        scores.append(log_p.gather(1, batch["labels"].T).sum().item())
    return np.array(scores)


def compare_scores(ours, name, sources, targets) -> None:
    prompted = [ours.source.prefix + line for line in sources]
    expected = their_scores(*theirs(name), prompted, targets)
    error = np.abs(np.array(ours.score(sources, targets)) / expected - 1).max()
    print(f"Largest relative error in {len(sources)} log-likelihoods: {error:.1e}")


@main.command()
@click.argument("name")
@DATA
@click.option("--pairs", default=100, help="How many are scored. All are cut into pieces.")
@click.pass_obj
def agree(scratch: Path, name: str, data: Path, pairs: int) -> None:
    """The pieces of every line, and log-likelihoods."""
    from transformers import AutoTokenizer

    ours, tokenizer = imported(name, scratch), AutoTokenizer.from_pretrained(name)
    for path in sorted(data.glob("test.*")):
        lines = list(read_lines(path))
        as_sources = tokenizer([ours.source.prefix + line for line in lines])["input_ids"]
        as_targets = [ids[:-1] for ids in tokenizer(text_target=lines)["input_ids"]]
        for side, own, expected in [
            ("sources", ours.source, as_sources),
            ("targets", ours.target, as_targets),
        ]:
            same = sum(
                own.pieces(own.encode(line)) == tokenizer.convert_ids_to_tokens(ids)
                for line, ids in zip(lines, expected)
            )
            print(f"{path.name} as {side}: the same pieces in {same} of {len(lines)} lines")
    sides = [side[:: -(-len(side) // pairs)] for side in pairs_in(data)]
    compare_scores(ours, name, *sides)


@main.command()
@click.argument("name")
@DATA
@click.option("--lines", default=500)
@click.option("--batch", default=16, help="Sentences at once for transformers, sorted by length.")
@click.pass_obj
def search(scratch: Path, name: str, data: Path, lines: int, batch: int) -> None:
    """BLEU and sentences a second, with beam 4."""
    ours, (sources, targets) = imported(name, scratch), (side[:lines] for side in pairs_in(data))
    model, tokenizer = theirs(name)

    def generate() -> list[str]:
        order, found = sorted(range(len(sources)), key=lambda n: len(sources[n])), {}
        for start in range(0, len(order), batch):
            rows = order[start : start + batch]
            texts = [ours.source.prefix + sources[n] for n in rows]
            inputs = tokenizer(texts, padding=True, return_tensors="pt")
            ids = model.generate(**inputs, num_beams=4, early_stopping=True, max_length=300)
            found |= zip(rows, tokenizer.batch_decode(ids, skip_special_tokens=True))
        return [found[n] for n in range(len(sources))]

    ours.translate(sources[:2], beam_size=4)  # which compiles the kernels
    for label, task in {
        "scratchnmt --raw": lambda: ours.translate(sources, beam_size=4, raw=True),
        "transformers": generate,
    }.items():
        start = time.process_time()
        found, seconds = task(), time.process_time() - start
        print(f"{label}: BLEU {bleu(found, targets):.2f}, {len(found) / seconds:.2f} lines/s")
    print("Steps that were not traced:", ours.device.untraced)


def our_step(name: str, folder: Path, sources, targets, rank: int):
    from scratchnmt.backend import get_device, make_key
    from scratchnmt.layers import Weights
    from scratchnmt.models import build_model
    from scratchnmt.options import Options
    from scratchnmt.storage.folder import read_metadata, read_weights
    from scratchnmt.text.batches import make_batch
    from scratchnmt.training.adapters import Adapters
    from scratchnmt.training.step import make_step

    metadata, device = read_metadata(folder), get_device("cpu", kernels="compiled")
    batch = make_batch(metadata.source.encode_all(sources), metadata.target.encode_all(targets))
    with device.active():
        model = build_model(metadata.model)
        adapters = Adapters(model, rank) if rank else None
        weights = Weights(model)
        weights.initialise(0)
        (adapters or weights).load(read_weights(folder))
        step = make_step(model, weights, Options(clip_norm=1.0))
        step.warm_up(batch, make_key(0, 0))
        for number in range(1, 1000):
            step.gradient(batch, make_key(0, number), 1 / batch.target.size)
            step.update(number, 1e-4)
            assert not device.untraced, device.untraced
            yield


def their_step(name: str, folder: Path, sources, targets, rank: int):
    """Without dropout, on both sides: PyTorch has more of it, and is slow at it on a CPU."""
    import torch

    from scratchnmt.storage.folder import read_metadata

    model, tokenizer = theirs(name)
    if rank:
        from peft import LoraConfig, get_peft_model

        model = get_peft_model(model, LoraConfig(r=rank, target_modules="all-linear")).eval()
    prompted = [read_metadata(folder).source.prefix + line for line in sources]
    batch = tokenizer(prompted, text_target=targets, padding=True, return_tensors="pt")
    batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, 1e-4, fused=True)
    while True:
        model(**batch, use_cache=False).loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        yield


def measure(stepper, *arguments) -> tuple[float, float]:
    """The median seconds of three steps after the first, and the process's peak memory in MB."""
    times = []
    with threadpool_limits(1):
        for _ in zip(range(4), stepper(*arguments)):
            times.append(time.process_time())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return statistics.median(np.diff(times)), peak


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@main.command()
@click.argument("name")
@DATA
@click.option("--lora", default=0)
@click.pass_obj
def step(scratch: Path, name: str, data: Path, lora: int) -> None:
    """A training step on the 24 pairs of median length: both passes, clipping and Adam."""
    in_new_process(import_model, name, scratch / "model", "en-de")
    pairs = sorted(zip(*pairs_in(data)), key=lambda pair: len(pair[1]))
    sources, targets = map(list, zip(*pairs[len(pairs) // 2 :][:24]))
    for label, stepper in ("scratchnmt", our_step), ("transformers", their_step):
        arguments = stepper, name, scratch / "model", sources, targets, lora
        print("{}: {:.2f} s a step, {:,.0f} MB".format(label, *in_new_process(measure, *arguments)))


@main.command()
@click.argument("folder", metavar="MODEL", type=click.Path(path_type=Path))
@DATA
@click.option("--lines", default=100)
@click.pass_obj
def export(scratch: Path, folder: Path, data: Path, lines: int) -> None:
    """An exported model's scores in transformers, and its greedy lines in CTranslate2."""
    from ctranslate2 import Translator
    from sentencepiece import SentencePieceProcessor

    ours, (sources, targets) = scratchnmt.load(folder), (side[:lines] for side in pairs_in(data))
    if ours.metadata.model.arch != "transformer":
        export_model(folder, "transformers", scratch / "transformers")
        compare_scores(ours, scratch / "transformers", sources, targets)
    export_model(folder, "ctranslate2", out := scratch / "ctranslate2")
    reader, writer = (SentencePieceProcessor(f"{out}/{side}.spm") for side in ("source", "target"))
    prefix = getattr(ours.source, "prefix", "")
    pieces = [reader.encode(prefix + line, out_type=str) for line in sources]
    found = Translator(str(out), intra_threads=1).translate_batch(
        pieces, beam_size=1, max_decoding_length=60, disable_unk=True
    )
    expected = ours.translate(sources, beam_size=1, max_length=60, raw=True)
    texts = [writer.decode_pieces(each.hypotheses[0]).replace("▁", " ").strip() for each in found]
    same = sum(text == line for text, line in zip(texts, expected))
    print(f"The same greedy line in CTranslate2: {same} of {len(sources)}")


if __name__ == "__main__":
    main()

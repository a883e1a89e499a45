"""What `speed.py` trains on: synthetic batches of one shape, or batches of a real epoch."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scratchnmt.models import ARCHITECTURES, ModelConfig
from scratchnmt.options import Options
from scratchnmt.storage.folder import read_metadata
from scratchnmt.text.batches import Batch, make_batch
from scratchnmt.text.ids import PAD, UNK
from scratchnmt.training.config import presets
from scratchnmt.training.config.settings import checked_layers
from scratchnmt.training.data.cache import read_cache
from scratchnmt.training.data.epochs import Epoch
from scratchnmt.training.data.prepare import begin_run
from scratchnmt.training.parallel import ProcessGroup


class Shape(NamedTuple):
    preset: str
    arch: str
    sentences: int
    length: int  # of each source, and of each target with its </s>
    cpu_steps: int  # in a round


SHAPES = {
    "course-32": Shape("course", "luong", 32, 32, cpu_steps=1),
    "course-256": Shape("course", "luong", 256, 32, cpu_steps=1),
    "small": Shape("small", "luong", 64, 16, cpu_steps=5),
    "small-plain": Shape("small", "plain", 64, 16, cpu_steps=5),
    "small-bahdanau": Shape("small", "bahdanau", 64, 16, cpu_steps=5),
    "small-transformer": Shape("small", "transformer", 64, 16, cpu_steps=5),
}


class Workload(NamedTuple):
    config: ModelConfig
    options: Options
    batches: list[Batch]  # one round, padded no further than each batch's longest sentence
    bucketed: list[Batch]  # the same, padded as our device asks
    padding: float | None = None  # the share of positions that we compute in a whole real epoch


def target_tokens(batch: Batch) -> int:
    """With </s> and without padding."""
    return int(np.count_nonzero(batch.target[1:] != PAD))


def synthetic(shape: Shape, steps: int, bucket: Callable[[int], int], **changes: Any) -> Workload:
    kind = ARCHITECTURES[shape.arch]
    base = presets.preset_options(shape.preset, False, kind)
    settings = presets.combine(base, [{"arch": shape.arch}, changes])
    options = presets.make_options(settings)
    sizes = options.source_vocab_size or options.vocab_size, options.vocab_size
    config = presets.make_config(settings, kind, *sizes)
    rng = np.random.default_rng(0)
    sources, targets = (
        rng.integers(UNK + 1, size, (steps, shape.sentences, length)).tolist()
        for size, length in zip(sizes, (shape.length, shape.length - 1))
    )
    batches, bucketed = (
        [make_batch(*pairs, pad) for pairs in zip(sources, targets)] for pad in (int, bucket)
    )
    return Workload(config, options, batches, bucketed)


def real(
    data: str, pair: str, steps: int | None, bucket: Callable[[int], int], **changes: Any
) -> Workload:
    """The first `steps` batches of the `small` preset's first epoch, which is in random order."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        flags = {"data": data, "pair": pair, "arch": "luong", "batch_tokens": 1000} | changes
        if flags["arch"] == "transformer":  # as its twin in PyTorch is
            flags |= {"rotary": False, "optimizer": "adam"}
        begin_run(folder, checked_layers(None, flags))
        metadata = read_metadata(folder)
        options = replace(Options(**metadata.training["options"]), accumulate=1)
        epoch = Epoch(read_cache(folder).train, metadata, options, 0)
        batches, bucketed = (
            [next(epoch.shares(index, ProcessGroup(), pad))[0] for index in range(len(epoch))]
            for pad in (int, bucket)
        )
    used = sum(int(batch.source_lengths.sum()) + target_tokens(batch) for batch in batches)
    computed = sum(batch.source.size + batch.target[1:].size for batch in bucketed)
    padding = 1 - used / computed
    return Workload(metadata.model, options, batches[:steps], bucketed[:steps], padding)

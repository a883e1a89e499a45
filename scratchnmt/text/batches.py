"""Sentences of similar length, padded into time-major arrays."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from scratchnmt.text.ids import BOS, EOS, PAD

Ids: TypeAlias = Sequence[int] | NDArray[Any]

POOL_PAIRS = 100_000
"""Pairs are sorted by length within random pools of at most this many."""


class Batch(NamedTuple):
    source: NDArray[Any]  # (S, B) int32
    source_lengths: NDArray[Any]  # (B,) int32
    target: NDArray[Any]  # (T + 1, B) int32: <s>, the pieces, </s>, then padding


def pad_sources(
    sources: Sequence[Ids], bucket: Callable[[int], int] = int, multiple: int = 1
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Ids (S, B) and lengths (B,). S is rounded up to a `multiple`, and both by `bucket`.

    The rows that this adds hold a sentence of one <pad>.
    """
    longest = -(-max(map(len, sources), default=1) // multiple) * multiple
    ids = np.full((bucket(longest), bucket(max(1, len(sources)))), PAD, np.int32)
    lengths = np.ones(ids.shape[1], np.int32)
    for row, source in enumerate(sources):
        ids[: len(source), row] = source
        lengths[row] = len(source)
    return ids, lengths


def make_batch(
    sources: Sequence[Ids], targets: Sequence[Ids], bucket: Callable[[int], int] = int
) -> Batch:
    """`bucket` rounds each axis up. The rows that it adds have no target, and so no loss."""
    source, lengths = pad_sources(sources, bucket)
    steps = bucket(max(map(len, targets), default=0) + 1)
    target = np.full((steps + 1, len(lengths)), PAD, np.int32)
    target[0] = BOS
    for row, ids in enumerate(targets):
        target[1 : len(ids) + 1, row] = ids
        target[len(ids) + 1, row] = EOS
    return Batch(source, lengths, target)


def cut(
    order: NDArray[Any], sizes: NDArray[Any], sentences: int, tokens: int
) -> list[NDArray[Any]]:
    """Cut `order` into runs of at most `sentences`, and of `tokens` once padded; 0 is no limit."""
    starts, longest = [0], 0
    for index, size in enumerate(sizes[order].tolist()):
        longest, count = max(longest, size), index - starts[-1] + 1
        if count > 1 and (0 < sentences < count or 0 < tokens < longest * count):
            starts.append(index)
            longest = size
    return np.split(order, starts[1:]) if len(order) else []


def epoch_batches(
    source_lengths: NDArray[Any],
    target_lengths: NDArray[Any],
    sentences: int,
    tokens: int,
    rng: np.random.Generator,
) -> list[NDArray[Any]]:
    """The indices of each batch of one pass over a corpus, in random order.

    Pairs are sorted by target length, and within one target length by source length, alternately
    up and down. A batch that spans two target lengths then still has sources of similar length.
    """
    source, target = source_lengths.astype(np.int64), target_lengths.astype(np.int64) + 1
    # A source several times longer than its target would let a batch outgrow the memory.
    sizes = np.maximum(target, source // 2)
    batches = []
    for pool in np.array_split(rng.permutation(len(source)), -(-len(source) // POOL_PAIRS)):
        zigzag = np.where(target[pool] % 2, source[pool], -source[pool])
        batches += cut(pool[np.lexsort((zigzag, target[pool]))], sizes, sentences, tokens)
    return [batches[index] for index in rng.permutation(len(batches))]

"""Aligned sentences, and what is done to them whatever files they came from."""

from __future__ import annotations

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scratchnmt.text.lines import MAX_LINE_CHARS

MAX_DEV_PAIRS = 1000
DEV_SHARE = 0.05


@dataclass(frozen=True)
class Pairs:
    """`target[i]` translates `source[i]`."""

    source: Sequence[str]
    target: Sequence[str]

    def __len__(self) -> int:
        return len(self.source)

    def __add__(self, other: Pairs) -> Pairs:
        return Pairs([*self.source, *other.source], [*self.target, *other.target])

    def rows(self) -> Iterator[tuple[str, str]]:
        return zip(self.source, self.target)

    def take(self, indices: Iterable[int]) -> Pairs:
        chosen = list(indices)
        return Pairs([self.source[i] for i in chosen], [self.target[i] for i in chosen])


def why_unusable(source: str, target: str) -> str | None:
    if len(source) >= MAX_LINE_CHARS or len(target) >= MAX_LINE_CHARS:
        return "overlong line"
    return None if source.strip() and target.strip() else "empty side"


def drop_unusable(pairs: Pairs, dropped: Counter[str]) -> Pairs:
    """Leave out, and count in `dropped`, each pair with an empty side or one that was cut."""
    source, target = [], []
    for s, t in pairs.rows():
        if reason := why_unusable(s, t):
            dropped[reason] += 1
        else:
            source.append(s.strip())
            target.append(t.strip())
    return Pairs(source, target)


def sentence_keys(lines: Sequence[str]) -> NDArray[np.int64]:
    """A hash of each line that ignores its case, its spacing and its Unicode form."""
    folded = (" ".join(unicodedata.normalize("NFKC", line).casefold().split()) for line in lines)
    return np.fromiter(map(hash, folded), np.int64, len(lines))


def share_a_sentence(pairs: Pairs, others: Pairs) -> NDArray[np.bool_]:
    """For each pair, whether its source is a source of the others, or its target a target."""
    if not others:
        return np.zeros(len(pairs), bool)
    source = np.isin(sentence_keys(pairs.source), sentence_keys(others.source))
    return source | np.isin(sentence_keys(pairs.target), sentence_keys(others.target))


def content_hash(lines: Sequence[str]) -> str:
    digest = hashlib.sha256()
    for start in range(0, len(lines), 10_000):
        digest.update(("\n".join(lines[start : start + 10_000]) + "\n").encode())
    return digest.hexdigest()[:16]


def dev_size(pairs: int) -> int:
    return min(MAX_DEV_PAIRS, max(1, round(DEV_SHARE * pairs)))


def hold_out(pairs: Pairs, seed: int, seen: Pairs | None = None) -> tuple[Pairs, Pairs]:
    """Split into training and dev pairs that share no sentence.

    Pairs linked by a common sentence move together. The dev part is empty if no group is small.
    It shares no sentence with `seen` either.
    """
    wanted = dev_size(len(pairs))
    group = linked_groups(pairs)
    names, sizes = np.unique(group, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(names))
    order = order[sizes[order] <= min(max(wanted // 10, 20), len(pairs) // 2)]
    if seen:
        order = order[~np.isin(names[order], group[share_a_sentence(pairs, seen)])]
    enough = np.searchsorted(np.cumsum(sizes[order]), wanted) + 1
    held = np.isin(group, names[order[:enough]])
    return pairs.take(np.flatnonzero(~held).tolist()), pairs.take(np.flatnonzero(held).tolist())


def linked_groups(pairs: Pairs) -> NDArray[np.int64]:
    """For each pair, the index of the first pair that a chain of shared sentences joins it to."""
    n = len(pairs)
    sentences = (line for both in pairs.rows() for line in both)
    keys = np.fromiter((hash(line.casefold()) for line in sentences), np.int64, 2 * n)
    order = np.argsort(keys)
    same = np.flatnonzero(np.diff(keys[order]) == 0)
    left, right = order[same] // 2, order[same + 1] // 2  # pairs that share a sentence

    # Union-find on whole arrays: hang each root under a smaller one, then flatten the trees.
    root = np.arange(n, dtype=np.int64)
    while not np.array_equal(a := root[left], b := root[right]):
        np.minimum.at(root, np.maximum(a, b), np.minimum(a, b))
        while not np.array_equal(above := root[root], root):
            root = above
    return root

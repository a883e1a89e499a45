"""Putting tags into a translation that was made without them, by where the model looked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scratchnmt.text.tokenizer_base import SPACE


class Mark(NamedTuple):
    """A tag or an emoji that was taken out of a source."""

    place: int  # how many of the source's pieces come before it
    text: str
    tag: str  # its name, after a / if it closes
    spaced: tuple[bool, bool]  # whether a space stood before it, and after it


def word_starts(pieces: Sequence[str]) -> list[int]:
    """Where a tag may go: at a space, at punctuation, and anywhere in a script without spaces."""

    def goes_on(before: str, piece: str) -> bool:
        edge = before[-1] + piece[0]
        is_cased = edge.lower() != edge.upper() or edge.isdigit()
        return before == SPACE or (edge.replace("-", "").isalnum() and (is_cased or has_spaces))

    has_spaces = sum(piece.startswith(SPACE) for piece in pieces) > len(pieces) / 5
    return [n for n, piece in enumerate(pieces) if not (n and goes_on(pieces[n - 1], piece))]


def partner(marks: Sequence[Mark], n: int) -> int | None:
    """Which mark closes mark n, if there is text between the two."""
    depth, tag = 0, marks[n].tag
    for later in range(n, len(marks) if tag else 0):
        depth += (marks[later].tag == tag) - (marks[later].tag == f"/{tag}")
        if not depth:
            return later if marks[later].place > marks[n].place else None
    return None


def best_run(gains: NDArray[Any], free: NDArray[Any]) -> tuple[int, int]:
    """The start and the end of the run of free words whose gains have the largest sum."""
    best, start, total = (-np.inf, 0, 0), 0, 0.0
    for n, gain in enumerate(gains):
        if total <= 0:
            start, total = n, 0.0
        total = total + gain if free[n] else -np.inf
        best = max(best, (total, start, n + 1), key=lambda run: run[0])
    return best[1:]


def with_marks(words: Sequence[str], weights: NDArray[Any], marks: Sequence[Mark]) -> str:
    """Join the words, each of which may begin with a space. `weights` are (words, source pieces).

    A pair of tags goes round the words that looked more between the two than elsewhere. Pairs
    nest as they did in the source. One for which no word is left is dropped.
    """
    before, after = [""] * len(words), [""] * len(words)
    owner, stack = np.full(len(words), -1), [-1]  # the pair that each word is in, by its last mark
    ends: dict[int, int] = {}
    for n, mark in enumerate(marks):
        free = owner == stack[-1]
        if n in ends:
            after[ends[n]] += mark.text
            stack.pop()
        elif not free.any():
            continue
        elif (last := partner(marks, n)) is not None:
            inside = weights[:, mark.place : marks[last].place].sum(axis=1)
            start, end = best_run(2 * inside - weights.sum(axis=1), free)
            before[start] += mark.text
            owner[start:end], ends[last] = last, end - 1
            stack.append(last)
        else:  # before the word that best parts what looked left of the mark from what looked right
            left = 2 * weights[:, : mark.place].sum(axis=1) - weights.sum(axis=1)
            k = int(np.where(free, left.cumsum() - left, -np.inf).argmax())
            needs_space = mark.spaced[0] and k and not (before[k] or words[k].startswith(" "))
            before[k] += " " * bool(needs_space) + mark.text + " " * mark.spaced[1]
    parts = zip(before, words, after)
    return "".join(" " * w.startswith(" ") + a + w.lstrip(" ") + b for a, w, b in parts).strip(" ")

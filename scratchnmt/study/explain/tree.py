"""The beam's tree for one sentence: what each step kept and pruned, and why each lost."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.decoding.frontier import Level
from scratchnmt.text.ids import EOS

PRUNED = 3
"""How many of a step's pruned candidates are listed."""


@dataclass
class Node:
    parent: int  # its place among the nodes that the previous step kept
    piece: int
    total: float  # the log-probability of the pieces up to and including this one
    chosen: bool = False  # whether it lies on the translation
    best_child: tuple[int, float] | None = None  # the rank and total of its best extension


class Column(NamedTuple):
    """A node's rank among the step's candidates is its place in `kept + pruned`, from 1."""

    kept: list[Node]
    pruned: list[Node]
    others: int  # further candidates that were scored and pruned


def beam_tree(levels: Sequence[Level], log_ps: Sequence[Array], ids: Sequence[int]) -> list[Column]:
    """A column for each level of a search for one sentence. Empty if it did not find `ids`.

    `log_ps` holds, for each level, the log-probabilities (K, V) of what may follow each slot.
    """
    columns: list[Column] = []
    path, slot_on_path, parents = iter([*ids, EOS]), 0, [Node(0, 0, 0.0)]
    for level, log_p in zip(levels, log_ps):
        wanted = slot_on_path, next(path, None)
        slots = zip(level.parents[0].tolist(), level.pieces[0].tolist(), level.totals[0].tolist())
        kept = [Node(*slot, chosen=slot[:2] == wanted) for slot in slots if slot[2] > -np.inf]
        if wanted[1] is not None and not any(node.chosen for node in kept):
            return []
        slot_on_path = next((slot for slot, node in enumerate(kept) if node.chosen), 0)

        totals = np.array([node.total for node in parents])[:, None] + log_p[: len(parents)]
        for parent, best in zip(parents, totals.max(axis=1).tolist()):
            parent.best_child = int((totals > best).sum()) + 1, best
        for node in kept:
            totals[node.parent, node.piece] = -np.inf
        lost, pruned = int(np.isfinite(totals).sum()), []
        for _ in range(min(PRUNED, lost)):
            slot, piece = divmod(int(totals.argmax()), totals.shape[1])
            pruned.append(Node(slot, piece, float(totals[slot, piece])))
            totals[slot, piece] = -np.inf
        columns.append(Column(kept, pruned, lost - len(pruned)))
        parents = kept
    return columns if next(path, None) is None else []


def reasons(tree: Sequence[Column], penalty: float, limit: int) -> list[list[str]]:
    """For each step's `kept + pruned`, what became of the hypothesis. `limit` is in pieces."""
    winner = max(
        node.total / length**penalty
        for length, column in enumerate(tree, 1)
        for node in column.kept
        if node.piece == EOS
    )

    def fate(node: Node, slot: int, length: int) -> str:
        if node.piece == EOS:
            score = node.total / length**penalty  # (10.3)
            ended = f"It ends here. After the length penalty its score is {score:.4f}"
            return ended + (", the best." if node.chosen else f", and the winner's {winner:.4f}.")
        if node.chosen:
            return "It is the beginning of the translation."
        if node.best_child is None:
            bound = node.total / (limit + 1) ** penalty  # (10.4)
            return (
                f"The search stopped here, since its score could reach {bound:.4f} at most, and "
                f"the winner had already ended with {winner:.4f}."
            )
        following = tree[length].kept
        if any(child.parent == slot for child in following):
            return "It goes on at the next step."
        rank, total = node.best_child
        return (
            f"At the next step all its extensions were pruned. The best ranked {rank:,} with "
            f"{total:.4f}, and the cut-off was {following[-1].total:.4f}."
        )

    found = []
    for length, (kept, pruned, others) in enumerate(tree, 1):
        among = f"of {len(kept) + len(pruned) + others:,} candidates, with room for {len(kept)}."
        fates = [fate(node, slot, length) for slot, node in enumerate(kept)] + [
            f"It fell {kept[-1].total - node.total:.4f} short of the cut-off, {kept[-1].total:.4f}."
            for node in pruned
        ]
        found.append(
            [
                f"{'Kept' if rank <= len(kept) else 'Pruned'} at rank {rank} {among} {text}"
                for rank, text in enumerate(fates, 1)
            ]
        )
    return found

"""An explanation as the JSON that the page's scripts draw."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.study.explain.backward import norms
from scratchnmt.study.explain.explanation import Explanation
from scratchnmt.study.explain.tree import Node
from scratchnmt.text.ids import BOS, EOS

UNITS = 32
"""How many of a vector's elements the page holds. Its norm is that of all of them."""

LIKELIEST = 5


def numbers(array: Array) -> Any:
    """Nested lists, with all the digits of float32, so that the page rounds each number once."""
    return array.astype(np.float32).astype(str).astype(np.float64).tolist()


def vectors(rows: Array) -> list[dict[str, Any]]:
    return [
        {"first": first, "norm": norm}
        for first, norm in zip(numbers(rows[:, :UNITS]), numbers(norms(rows)))
    ]


def value_data(found: Explanation, name: str) -> dict[str, Any]:
    """One row for each step, for each source piece, or in all."""
    kind = found.values.kinds()[name]
    array = getattr(found.values, kind)[name]
    rows: list[Any]
    if kind == "vocabulary":
        rows = [
            [
                {"piece": piece, "value": value, "followed": i == followed}
                for i, piece, value in zip(ids, target_pieces(found, ids), numbers(row[ids]))
            ]
            for row, ids, followed in zip(array, candidates(found), [*found.followed, EOS])
        ]
    elif kind == "once":
        rows = vectors(array.reshape(1, -1))
    else:
        rows = numbers(array) if kind == "source" or array.ndim == 1 else vectors(array)
    return {"kind": kind, "rows": rows}


def candidates(found: Explanation) -> list[list[int]]:
    """At each step the likeliest ids, and then the one that is followed if it is not among them."""
    best = np.argsort(-found.values.vocabulary["logits"], axis=1, kind="stable")[:, :LIKELIEST]
    return [list(dict.fromkeys([*ids, i])) for ids, i in zip(best.tolist(), [*found.followed, EOS])]


def target_pieces(found: Explanation, ids: Iterable[int]) -> list[str]:
    return found.description.target.pieces(ids)


def page_data(found: Explanation, names: Iterable[str]) -> dict[str, Any]:
    """`names` are the values that the equations show."""

    def nodes(group: list[Node]) -> list[dict[str, Any]]:
        pieces = target_pieces(found, [node.piece for node in group])
        return [
            node._asdict() | {"piece": piece, "total": round(node.total, 6), "ends": ends}
            for node, piece, ends in zip(group, pieces, (node.piece == EOS for node in group))
        ]

    source_ids, ids = found.translation.source_ids, [BOS, *found.followed, EOS]
    return {
        "source": {"ids": source_ids, "pieces": found.description.source.pieces(source_ids)},
        "target": {"ids": ids, "pieces": target_pieces(found, ids)},
        "tree": [
            {"kept": nodes(kept), "pruned": nodes(pruned), "others": others}
            for kept, pruned, others in found.tree
        ],
        "values": {name: value_data(found, name) for name in names},
        "reach": found.reach and {name: numbers(a) for name, a in found.reach._asdict().items()},
    }

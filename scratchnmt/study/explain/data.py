"""An explanation as the JSON that the page's scripts draw."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.study.explain.backward import norms
from scratchnmt.study.explain.explanation import Explanation, map_sides
from scratchnmt.study.explain.tree import Node, reasons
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
    elif kind == "source" or array.ndim == 1:
        rows = numbers(array)
    else:
        rows = vectors(array.reshape(len(array), -1))
    return {"kind": kind, "rows": rows}


def candidates(found: Explanation) -> list[list[int]]:
    """At each step the likeliest ids, and then the one that is followed if it is not among them."""
    best = np.argsort(-found.values.vocabulary["logits"], axis=1, kind="stable")[:, :LIKELIEST]
    return [list(dict.fromkeys([*ids, i])) for ids, i in zip(best.tolist(), [*found.followed, EOS])]


def target_pieces(found: Explanation, ids: Iterable[int]) -> list[str]:
    """A reserved piece of the translation is labelled with the text that it stands for."""
    ids, written = list(ids), dict(zip(found.translation.ids, found.translation.pieces))
    return [written.get(i, piece) for i, piece in zip(ids, found.metadata.target.pieces(ids))]


def tree_data(found: Explanation) -> list[dict[str, Any]]:
    def node_data(node: Node, why: str) -> dict[str, Any]:
        return {
            "parent": node.parent,
            "piece": target_pieces(found, [node.piece])[0],
            "total": node.total,
            "chosen": node.chosen,
            "ends": node.piece == EOS,
            "why": why.replace(" -", " −"),
        }

    whys = reasons(found.tree, found.search.length_penalty, found.limit)
    return [
        {
            "kept": list(map(node_data, kept, why)),
            "pruned": list(map(node_data, pruned, why[len(kept) :])),
            "others": others,
        }
        for (kept, pruned, others), why in zip(found.tree, whys)
    ]


def maps_data(found: Explanation) -> list[dict[str, Any]]:
    """The attention maps on offer: the one that --alignments reads, and then each layer's heads."""
    alpha = found.values.source.get("alpha")
    layers = {} if alpha is None else {"as in --alignments": alpha[None]}
    return [
        {"title": title.replace("_", " "), "sides": map_sides(title), "heads": numbers(heads)}
        for title, heads in (layers | found.values.heads).items()
    ]


def page_data(found: Explanation, names: Iterable[str]) -> dict[str, Any]:
    """`names` are the values that the page shows."""
    translation, ids = found.translation, [BOS, *found.followed, EOS]
    reach = {} if found.reach is None else found.reach._asdict()
    return {
        "source": {"ids": translation.source_ids, "pieces": translation.source_pieces},
        "target": {"ids": ids, "pieces": target_pieces(found, ids)},
        "maps": maps_data(found),
        "tree": tree_data(found),
        "values": {name: value_data(found, name) for name in names},
        "reach": {name: numbers(array) for name, array in reach.items() if array is not None},
    }

"""Arrays within nested tuples, lists and dicts, as in a cache or a decoder's state."""

from collections.abc import Callable
from typing import Any

import numpy as np

SEQUENCES = tuple, list


def is_array(thing: Any) -> bool:
    return hasattr(thing, "shape") and not isinstance(thing, np.generic)


def each_array(function: Callable[..., Any], tree: Any) -> Any:
    """A tree like `tree`, with `function` applied to each array in it."""
    if isinstance(tree, SEQUENCES):
        parts = [each_array(function, part) for part in tree]
        return getattr(tree, "_make", type(tree))(parts)
    if isinstance(tree, dict):
        return {key: each_array(function, part) for key, part in tree.items()}
    return function(tree) if is_array(tree) else tree


def leaves(tree: Any) -> list[Any]:
    """The arrays, in order."""
    if not isinstance(tree, (*SEQUENCES, dict)):
        return [tree] if is_array(tree) else []
    found: list[Any] = []
    for part in tree.values() if isinstance(tree, dict) else tree:
        found += [part] if type(part) is np.ndarray else leaves(part)
    return found


def outline(tree: Any, strides: bool = True) -> Any:
    """All about a tree but the values in its arrays. Other objects count by their identity."""
    if type(tree) is np.ndarray:  # the usual case, which is worth asking first
        return tree.shape, tree.dtype, strides and tree.strides
    if isinstance(tree, SEQUENCES):
        return type(tree), *[outline(part, strides) for part in tree]
    if isinstance(tree, dict):
        return dict, *[(key, outline(part, strides)) for key, part in tree.items()]
    if is_array(tree):
        return tree.shape, tree.dtype, strides and tree.strides
    return (type(tree), tree) if isinstance(tree, int | float | str | np.generic) else id(tree)

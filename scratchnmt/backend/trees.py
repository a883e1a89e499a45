"""Arrays within nested tuples, lists and dicts, as in a cache or a decoder's state."""

from collections.abc import Callable
from typing import Any

import numpy as np


def is_array(thing: Any) -> bool:
    return hasattr(thing, "shape") and not isinstance(thing, np.generic)


def each_array(function: Callable[..., Any], tree: Any) -> Any:
    """A tree like `tree`, with `function` applied to each array in it."""
    if isinstance(tree, tuple | list):
        parts = [each_array(function, part) for part in tree]
        return getattr(tree, "_make", type(tree))(parts)
    if isinstance(tree, dict):
        return {key: each_array(function, part) for key, part in tree.items()}
    return function(tree) if is_array(tree) else tree


def leaves(tree: Any) -> list[Any]:
    """The arrays, in order."""
    if isinstance(tree, tuple | list | dict):
        parts = tree.values() if isinstance(tree, dict) else tree
        return [leaf for part in parts for leaf in leaves(part)]
    return [tree] if is_array(tree) else []


def outline(tree: Any, strides: bool = True) -> Any:
    """All about a tree but the values in its arrays. Other objects count by their identity."""
    if isinstance(tree, tuple | list):
        return type(tree), *[outline(part, strides) for part in tree]
    if isinstance(tree, dict):
        return dict, *[(key, outline(part, strides)) for key, part in tree.items()]
    if is_array(tree):
        return tree.shape, tree.dtype, strides and tree.strides
    return (type(tree), tree) if isinstance(tree, int | float | str | np.generic) else id(tree)

"""How much a score owes to the luck of training: runs that differ only in their seed.

Derivation: derivations/18-bleu.md.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scratchnmt.backend import Array
from scratchnmt.storage.folder import Metadata

_NO_PART_OF_THE_RECIPE = "seed", "log_every", "save_every"


def group_by_seed(models: Sequence[Metadata]) -> list[list[int]]:
    """The indices of each recipe's runs. One that repeats an earlier run's seed is in no group."""
    recipes: list[object] = []
    groups: list[dict[int | None, int]] = []
    for index, model in enumerate(models):
        seed = model.training.get("options", {}).get("seed")
        recipe = index if seed is None else _recipe(model)  # one from elsewhere stands alone
        if recipe not in recipes:
            recipes.append(recipe)
            groups.append({})
        groups[recipes.index(recipe)].setdefault(seed, index)
    return [list(group.values()) for group in groups]


def _recipe(model: Metadata) -> object:
    """The seed also chooses the held-out pairs, and so changes the hashes and the tuned search."""
    record = {k: v for k, v in model.training.items() if k not in ("fingerprint", "tuned_at")}
    options = {k: v for k, v in record.pop("options").items() if k not in _NO_PART_OF_THE_RECIPE}
    search = None if options.get("tune_search") else replace(model.search, length_ratio=0)
    vocabularies = model.source.to_bytes(), model.target.to_bytes()
    return model.model, model.code, record, options, search, vocabularies


def t_test(first: Array, second: Array) -> float:
    """Student's two-sided p-value for the difference between the means of two samples."""
    freedom = len(first) + len(second) - 2
    variance = (len(first) * first.var() + len(second) * second.var()) / freedom
    error = math.sqrt(variance * (1 / len(first) + 1 / len(second)))
    # With t = sqrt(freedom) tan(angle), the density of t becomes cos(angle) ** (freedom - 1).
    angle = math.atan2(abs(first.mean() - second.mean()), error * math.sqrt(freedom))
    tail, half = (np.linspace(start, math.pi / 2, 2001) for start in (angle, 0))
    areas = [np.trapezoid(np.cos(angles) ** (freedom - 1), angles) for angles in (tail, half)]
    return float(areas[0] / areas[1])

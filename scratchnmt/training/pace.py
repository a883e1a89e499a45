"""When to validate."""

import time
from collections.abc import Callable
from typing import TypeVar

from scratchnmt.decoding.translator import Translator
from scratchnmt.options import Options
from scratchnmt.training.cache import TrainingData
from scratchnmt.training.state import Progress
from scratchnmt.training.validation import validate

T = TypeVar("T")

VALIDATION_SHARE = 0.1  # of a budget in minutes
TRIAL_PAIRS = 64


class Pace:
    """Every --valid-every steps, or else at each tenth of the budget that can afford it.

    Only a budget in minutes lets the clock decide, so that any other run repeats exactly.
    """

    def __init__(self, options: Options, share: float) -> None:
        self.options = options
        self.cost = 0.0  # the seconds that the next validation is expected to take
        self.last = share  # of the budget, spent when the last one began

    def due(self, progress: Progress, share: float) -> bool:
        if self.options.valid_every:
            return progress.step % self.options.valid_every == 0
        earned = VALIDATION_SHARE * (share - self.last) * 60 * self.options.max_minutes
        affordable = not self.options.max_minutes or self.cost <= earned
        return affordable and int(10 * share) > progress.validated_tenths

    def rehearse(self, translator: Translator, data: TrainingData) -> float:
        """Compile what a validation needs, and estimate its cost if the clock will decide."""
        by_clock = self.options.max_minutes and not self.options.valid_every
        for count in (1, TRIAL_PAIRS) if by_clock else (1,):
            rows = slice(None, None, -(-len(data.dev_sources) // count))
            part = TrainingData(data.train, data.dev_sources[rows], data.dev_targets[rows])
            _, seconds = timed(validate, translator, part, self.options.select_by)
        return seconds * len(data.dev_sources) / len(part.dev_sources)


def timed(task: Callable[..., T], *arguments: object) -> tuple[T, float]:
    """The task's result, and the seconds that it took."""
    began = time.perf_counter()
    return task(*arguments), time.perf_counter() - began
